"""How `make gpu-check` runs its jobs. The jobs themselves take minutes, and are not run here."""

import sys
from pathlib import Path

import pytest

from benchmarks.gpu_checks.jobs import Job, run_jobs
from tests.support.data import TESTS

PASSING = "check('sum', lambda: 'is right')"


def job(name, code, seconds=60):
    start = f"import sys; sys.path.append({str(TESTS.parent)!r}); from benchmarks.gpu_checks.jobs import *; "
    return Job(name, [sys.executable, "-c", start + code], seconds)


def test_the_status_is_zero_if_all_pass(capsys):
    assert run_jobs([job("first", PASSING)], Path.cwd()) == 0
    assert "1 passed, 0 skipped and 0 failed" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("failing", "passed", "line"),
    [
        (job("first", f"check('a', require, False, 'too slow'); {PASSING}"), 2, "a: AssertionError: too slow"),
        (job("first", f"{PASSING}; import os; os._exit(3)"), 2, "first: its process ended with status 3"),
        (job("first", "import time; time.sleep(60)", seconds=0.1), 1, "first: it was stopped after 0 s"),
        (job("first", "pass"), 1, "first: it checked nothing"),
    ],
)
def test_a_failure_is_listed_and_stops_nothing_else(failing, passed, line, capsys):
    assert run_jobs([failing, job("second", PASSING)], Path.cwd()) == 1
    summary, listed = capsys.readouterr().out.splitlines()[-2:]
    assert summary.startswith(f"{passed} passed, 0 skipped and 1 failed")
    assert listed == f"FAILED  {line}"
