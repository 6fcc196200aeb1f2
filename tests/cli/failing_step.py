"""Run under `accelerate launch`: a command whose second training step fails, on each rank as the first word says."""

import atexit
import json
import os
import signal
import sys
from pathlib import Path

from hf_clsp import InputError
from hf_clsp.cli.main import main
from hf_clsp.training import PartialLabelTrainer
from tests.support.launch import gloo_workers

RANK, step = int(os.environ["RANK"]), PartialLabelTrainer.training_step
failures, *words = sys.argv[1:]
seen = {}


def failing_step(trainer, *args):
    seen["in training"], failure = gloo_workers(), trainer.state.global_step and failures.split(",")[RANK]
    if failure == "interrupt":
        signal.raise_signal(signal.SIGINT)
    elif failure:
        raise {"input": InputError, "bug": ZeroDivisionError}[failure]("The step failed.")
    return step(trainer, *args)


def write_what_was_seen():
    Path(f"exit-{RANK}.json").write_text(json.dumps(seen | {"at exit": gloo_workers()}))


# What is registered first runs last.
atexit.register(write_what_was_seen)
PartialLabelTrainer.training_step = failing_step
seen["status"] = main(words)
raise SystemExit(seen["status"])
