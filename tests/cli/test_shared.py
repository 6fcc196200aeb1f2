"""Commands on two real processes."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import hf_clsp
from tests.cli.shared_commands import COUNTED, count_calls
from tests.neighbours.test_search import clustered
from tests.support.data import TESTS, blob_splits, blobs, pictures, snapshot
from tests.support.launch import launch, launch_on_two_machines
from tests.support.training import tiny_model

COMMANDS = """\
embed images --encoder vit --encoder-batch-size 8 --config embedded --out {0} --json
prune images --encoder pixels --encoder-batch-size 8 --k 5 --config flat --out {0} --json
prune vectors --embeddings vectors.npy --k 10 --tau 0.5 --config tiles --out {0} --json
prune vectors --embeddings vectors.npy --k 10 --tau 0.9 --config again --out {0} --json
prune vectors --embeddings vectors.npy --index auto --config cells --out {0} --json
prune vectors --embeddings vectors.npy --index IVF16,Flat --k 10 --config lists --out {0} --json
"""


def test_two_processes_share_the_work_and_write_what_one_writes(cli, monkeypatch):
    hf_clsp.save(hf_clsp.simulate(pictures(61), "uniform:0.5"), "images")
    hf_clsp.save(blobs(2001), "vectors")
    np.save("vectors.npy", clustered(2001))
    tiny_model("vit")
    Path("commands").write_text(COMMANDS.format("two"))
    finished = launch(TESTS / "cli/shared_commands.py", "commands")
    assert finished.returncode == 0, finished.stderr
    assert [json.loads(line)["world_size"] for line in finished.stdout.splitlines() if line.startswith("{")] == [2] * 6

    calls = count_calls(monkeypatch.setattr)
    for line in COMMANDS.format("one").splitlines():
        cli.run(0, *line.split())
    assert snapshot("two") == snapshot("one")
    (statuses, first), (other_statuses, second) = (json.loads(Path(f"work-{n}.json").read_text()) for n in (0, 1))
    assert statuses == other_statuses == [0] * 6
    for kind in range(len(COUNTED)):
        assert first[kind] + second[kind] == calls.count(kind) > 0
        assert min(first[kind], second[kind]) >= 0.3 * calls.count(kind)


def test_two_machines_prune_and_the_first_reports(cli):
    words = ["prune", hf_clsp.save(hf_clsp.simulate(pictures(61), "uniform:0.5"), "data"), "--encoder", "pixels"]
    first, second = launch_on_two_machines("-m", "hf_clsp", *words, "--out", "two", "--json")
    assert (first.returncode, second.returncode, second.stdout) == (0, 0, ""), first.stderr + second.stderr
    assert json.loads(first.stdout)["world_size"] == 2
    cli(*words, "--out", "one")
    assert snapshot("two") == snapshot("one")


@pytest.mark.skipif(sys.platform != "linux", reason="reads the names of threads from /proc")
def test_no_gloo_thread_is_left_to_abort_the_exit(cli):
    cli("prune", hf_clsp.save(blob_splits(rows=61, rate=0.3), "data"), "--k", 5, "--tau", 0.6, "--out", "pruned")
    words = ["compare", "pruned", "--seeds", 1, "--epochs", 2, "--skip-true-labels"]
    finished = launch(TESTS / "cli/counted_threads.py", *words)
    assert finished.returncode == 0, finished.stderr
    for rank in (0, 1):
        threads = json.loads(Path(f"threads-{rank}.json").read_text())
        # Those that remain afterwards serve the group that training opened.
        assert threads["together"] > threads["afterwards"] > 0
        assert threads["at exit"] == 0


@pytest.mark.skipif(sys.platform != "linux", reason="reads the names of threads from /proc")
def test_processes_that_fail_close_their_group_and_keep_their_status():
    hf_clsp.save(blob_splits(rows=61, rate=0.3), "data")
    finished = launch(TESTS / "cli/failing_step.py", "bug,input", "train", "data", "--batch-size", 8, "--out", "m")
    assert "ZeroDivisionError: The step failed." in finished.stderr
    assert dict(re.findall(r"rank +: (\d).*\n +exitcode +: (\S+)", finished.stderr)) == {"0": "1", "1": "2"}
    for rank in (0, 1):
        threads = json.loads(Path(f"exit-{rank}.json").read_text())
        assert threads["in training"] > threads["at exit"] == 0


INTERRUPTED_IN_AN_EXCHANGE = """
import sys, threading, types
from hf_clsp.cli import main, train
from hf_clsp.runtime import processes

def never_closes():
    print("closing", flush=True)
    threading.Event().wait()

def run(args):
    calls = {"is_available": lambda: True, "is_initialized": lambda: True, "destroy_process_group": never_closes}
    sys.modules["torch.distributed"] = types.SimpleNamespace(**calls)
    raise KeyboardInterrupt

train.run, processes._SECONDS_TO_DISCONNECT = run, 0.5
raise SystemExit(main.main(["train", "data", "--out", "m"]))
"""


def test_a_group_that_does_not_close_cannot_hold_up_the_exit():
    words = [sys.executable, "-c", INTERRUPTED_IN_AN_EXCHANGE]
    finished = subprocess.run(words, cwd=TESTS.parent, capture_output=True, text=True, timeout=60, check=False)
    assert (finished.returncode, finished.stdout, finished.stderr) == (130, "closing\n", "")
