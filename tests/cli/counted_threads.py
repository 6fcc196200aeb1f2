"""Run under `accelerate launch`: a command that trains, then shared work, with counts of gloo's worker threads."""

import atexit
import json
import os
import sys
from pathlib import Path

from hf_clsp.cli.main import main
from hf_clsp.runtime.sharing import together
from tests.support.launch import gloo_workers


def write_counts():
    Path(f"threads-{os.environ['RANK']}.json").write_text(json.dumps(counts | {"at exit": gloo_workers()}))


counts = {}
# What is registered first runs last.
atexit.register(write_counts)
status = main(sys.argv[1:])
with together() as team:
    team.gather(None)
    counts["together"] = gloo_workers()
counts["afterwards"] = gloo_workers()
raise SystemExit(status)
