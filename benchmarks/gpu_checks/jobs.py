"""Run each job in a process of its own, since an error on a GPU can ruin a process, and faiss may abort it."""

import subprocess
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

_PASSED, _SKIPPED, _FAILED = "ok      ", "skipped ", "FAILED  "


class Skipped(Exception):
    """This machine cannot do what the check is about."""


@dataclass(frozen=True)
class Job:
    name: str
    command: list[str]
    seconds: float


def require(condition: object, problem: str) -> None:
    if not condition:
        raise AssertionError(problem)


def check(name: str, function: Callable[..., str], *arguments: Any) -> None:
    """Within a job: print one line, with what the function found or with why it failed."""
    try:
        verdict, finding = _PASSED, function(*arguments)
    except Skipped as reason:
        verdict, finding = _SKIPPED, str(reason)
    except Exception as error:
        traceback.print_exc()
        verdict, finding = _FAILED, f"{type(error).__name__}: {' '.join(str(error).split()):.300}"
    print(f"\n{verdict}{name}: {finding}", flush=True)


def run_jobs(jobs: list[Job], folder: Path, spare_seconds: float = 0) -> int:
    """Print every job's lines, and return the exit status."""
    began, allowed, lines = time.monotonic(), spare_seconds, []
    for job in jobs:
        allowed += job.seconds
        lines += _run(job, folder, allowed - (time.monotonic() - began))
    passed, skipped, failed = (
        [line for line in lines if line.startswith(verdict)] for verdict in (_PASSED, _SKIPPED, _FAILED)
    )
    print(
        f"\n{len(passed)} passed, {len(skipped)} skipped and {len(failed)} failed in {time.monotonic() - began:.0f} s."
    )
    for line in failed:
        print(line)
    return int(bool(failed))


def _run(job: Job, folder: Path, seconds: float) -> list[str]:
    print(f"\n{job.name}", flush=True)
    # With a pipe, a process that the job left behind could keep this one waiting.
    with (log := folder / f"{job.name}.log").open("w") as file:
        try:
            ended = subprocess.run(job.command, cwd=folder, stdout=file, stderr=file, timeout=seconds, check=False)
            problem = f"its process ended with status {ended.returncode}" if ended.returncode else None
        except subprocess.TimeoutExpired:
            problem = f"it was stopped after {seconds:.0f} s"
    output = log.read_text(errors="replace").splitlines()
    lines = [line for line in output if line.startswith((_PASSED, _SKIPPED, _FAILED))]
    if problem or not lines:
        lines.append(f"{_FAILED}{job.name}: {problem or 'it checked nothing'}")
    print("\n".join(lines), flush=True)
    if any(line.startswith(_FAILED) for line in lines):
        start = next((number for number, line in enumerate(output) if line.startswith("Traceback")), -20)
        print("\n".join(f"    | {line:.200}" for line in output[start:][:40]), flush=True)
    return lines
