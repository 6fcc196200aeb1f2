"""A run is killed at each of its changes to the folder, and two runs write at once."""

import itertools
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import datasets
import pytest
from datasets import get_dataset_config_names, load_dataset

import hf_clsp
from hf_clsp.embedding import shards
from hf_clsp.publishing import folder
from tests.support.data import blob_splits, blobs, pictures, snapshot


def states_while(write, monkeypatch):
    """Copies of `out` from just before each change to it. A kill there would leave exactly that."""
    states, is_copying = [], False

    def copying_first(change):
        def changed(*args, **kwargs):
            nonlocal is_copying
            if not is_copying and (kwargs.get("dir_fd") or "out" in Path(args[0]).parts):
                is_copying = True
                states.append(shutil.copytree("out", f"state-{len(states)}"))
                is_copying = False
            return change(*args, **kwargs)

        return changed

    with monkeypatch.context() as patch:
        for name in ("rename", "replace", "unlink", "rmdir"):
            patch.setattr(os, name, copying_first(getattr(os, name)))
        write()
    return list(map(Path, states))


def test_a_kill_at_any_moment_leaves_the_old_or_the_new_and_the_next_run_tidies_up(monkeypatch):
    old, new = hf_clsp.prune(blob_splits(rows=20), k=3), hf_clsp.prune(blob_splits(rows=21), k=3)
    old.save("out")
    for name, result in (("20", old), ("21", new)):
        result.save(name)
        hf_clsp.save(blobs(5), name, "other")
    seen = []
    for state in states_while(lambda: new.save("out"), monkeypatch):
        loaded = load_dataset(str(state))
        assert hf_clsp.load(state)["train"][:] == loaded["train"][:]
        seen.append(rows := len(loaded["train"]))
        for holder in state.glob(".*.partial"):
            os.utime(holder, (0, 0))
        hf_clsp.save(blobs(5), state, "other")
        public = [{k: v for k, v in snapshot(each).items() if ".cache" not in k} for each in (state, str(rows))]
        assert public[0] == public[1]
        assert {path.name for path in state.rglob(".*")} <= {".cache", ".gitignore"}
    assert [rows for rows, _ in itertools.groupby(seen)] == [20, 21]
    assert len(seen) > 10


def test_a_really_killed_runs_files_go_and_a_live_ones_stay():
    hold = "with staging_folder(Path('out')) as s: (s / 'half').touch(); print(flush=True); input()"
    code = f"from pathlib import Path\nfrom hf_clsp.runtime.staging import staging_folder\n{hold}"
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        hf_clsp.save(blobs(5), "out")
        assert len(list(Path().rglob("half"))) == 1
        process.kill()
    hf_clsp.save(blobs(6), "out")
    assert not list(Path().rglob(".hf_clsp*"))


@pytest.mark.parametrize("start", ["no folder", "a folder"])
def test_two_runs_that_write_at_once_both_end_up_there(start, monkeypatch):
    if start == "a folder":
        hf_clsp.save(blobs(4), "out", "c")
    both_ready, stage = threading.Barrier(2, timeout=60), folder._stage_card
    become = folder.become

    def become_together(staging, target):
        if target.name == "out":
            both_ready.wait()
        return become(staging, target)

    monkeypatch.setattr(folder, "become", become_together)
    # Without a lock, each would now merge its config into a card that lacks the other's.
    monkeypatch.setattr(folder, "_stage_card", lambda *args: (stage(*args), time.sleep(0.2)))
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda name, data: hf_clsp.save(data, "out", name), "ab", (blobs(5), blobs(6))))
    assert [len(load_dataset("out", name)["train"]) for name in "ab"] == [5, 6]
    assert len(get_dataset_config_names("out")) == 2 + (start == "a folder")


STOPPED_WHILE_EMBEDDING = """
import os, sys
from hf_clsp.cli.main import main
from hf_clsp.embedding import shards
shards.ROWS_PER_SHARD, convert, batches = 10, shards._as_vectors, []
def stop_at_the_third(*args):
    batches.append(args)
    if len(batches) == 3:
        os.kill(os.getpid(), int(sys.argv[1]))
    return convert(*args)
shards._as_vectors = stop_at_the_third
sys.exit(main(sys.argv[2:]))
"""


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGKILL, -signal.SIGKILL), (signal.SIGINT, 130)])
def test_a_stopped_embedding_is_quiet_and_goes_on_from_its_last_shard(stop, status, cli, monkeypatch):
    hf_clsp.save(pictures(24), "data")
    words = ["embed", "data", "--encoder", "pixels", "--out", "out"]
    environment = os.environ | {"HF_DATASETS_CACHE": str(datasets.config.HF_DATASETS_CACHE)}
    command = [sys.executable, "-c", STOPPED_WHILE_EMBEDDING, str(stop.value), *words]
    stopped = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert (stopped.returncode, stopped.stdout, Path("out").exists()) == (status, "", False), stopped.stderr
    assert "Traceback" not in stopped.stderr
    monkeypatch.setattr(shards, "ROWS_PER_SHARD", 10)
    cli(*words)
    assert "Reusing cached embeddings for 20 of 24" in cli.err
    assert load_dataset("out")["train"]["embedding"][:] == hf_clsp.embed(pictures(24), "pixels")["embedding"][:]
