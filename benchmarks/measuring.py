"""The time and peak memory of a whole process. Linux only."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Run:
    seconds: float
    gigabytes: float
    # Without the pages of mapped files, which processes share and the system can take back.
    private_gigabytes: float
    output: str

    @property
    def facts(self) -> dict[str, Any]:
        return json.loads(self.output)


def peak_private_gigabytes(pid: int) -> float:
    """Sampled until the process has ended, when its status has no such line."""
    peak = 0
    while found := re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text()):
        peak = max(peak, int(found[1]))
        time.sleep(0.01)
    return peak * 1024 / 1e9


def python(*words: object) -> Run:
    """Run with an empty cache, so that nothing is reused."""
    with tempfile.TemporaryDirectory() as cache, tempfile.TemporaryFile("w+") as output:
        quiet = {"HF_DATASETS_CACHE": cache, "HF_DATASETS_DISABLE_PROGRESS_BARS": "1"}
        start = time.perf_counter()
        process = subprocess.Popen([sys.executable, *map(str, words)], stdout=output, env=os.environ | quiet)
        private, seconds = peak_private_gigabytes(process.pid), time.perf_counter() - start
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = status
        if status:
            raise SystemExit(f"Failed: {words}")
        output.seek(0)
        return Run(seconds, usage.ru_maxrss * 1024 / 1e9, private, output.read())


def command(*words: object) -> Run:
    """An `hf-clsp` command that writes a new folder."""
    with tempfile.TemporaryDirectory() as out:
        return python("-m", "hf_clsp", *words, "--out", out, "--json")


def hf_clsp_facts(*words: object) -> dict[str, Any]:
    """What an `hf-clsp` command prints with `--json`. Nothing is timed, and the cache is the usual one."""
    call = [sys.executable, "-m", "hf_clsp", *map(str, words), "--json"]
    return json.loads(subprocess.run(call, stdout=subprocess.PIPE, check=True).stdout)
