"""Two real processes on the CPU."""

import json
from pathlib import Path

import pytest
import torch
from accelerate.commands.config.config_args import load_config_from_file
from safetensors.torch import load_file

import hf_clsp
from tests.support.data import TESTS, blob_splits, blobs
from tests.support.launch import CONFIGS, launch, launch_on_two_machines
from tests.support.training import TRAINERS, make, tiny_model


def only_json(finished):
    (printed,) = [line for line in finished.stdout.splitlines() if line.startswith('{"')]
    return json.loads(printed)


def test_every_method_keeps_equal_state_and_resumes_on_two_processes():
    hf_clsp.save(blob_splits(rows=61, rate=0.3), "data")
    tiny_model("bert")
    finished = launch(TESTS / "training/two_processes.py")
    assert finished.returncode == 0, finished.stderr

    results, others = (json.loads(Path(f"results-{rank}.json").read_text()) for rank in (0, 1))
    assert results == others
    assert len(results) == len(TRAINERS) + 3
    for name, result in results.items():
        assert result["world_size"] == 2
        first, *rest = (
            load_file(f"{name}-{kind}-{rank}.safetensors") for kind in ("unbroken", "resumed") for rank in "01"
        )
        # An auxiliary network's batch-norm statistics are each process's own, and are never read.
        shared = [key for key in first if not (key.startswith("auxiliary.") and ".running_" in key)]
        assert [key for key in shared for other in rest if not first[key].equal(other[key])] == [], name

    search, others = (json.loads(Path(f"search-{rank}.json").read_text()) for rank in (0, 1))
    assert search == others
    assert len({trial["score"] for trial in search["trials"]}) == 3

    # Rows that the other process visited have moved too.
    weights = load_file("ProdenTrainer-unbroken-0.safetensors")["weights"]
    start = make(data=blobs(61, rate=0.3), choose_by="covering_rate").method_state["weights"]
    assert not (torch.isclose(weights, start).all(dim=1) & (start.max(dim=1).values < 1)).any()

    report = only_json(finished)
    assert (report["world_size"], report["rows"], report["settings"]["per_device_train_batch_size"]) == (2, 61, 64)
    assert report["test_accuracy"] > 0.9


def test_the_module_runs_on_two_machines_and_one_of_them_reports():
    hf_clsp.save(blob_splits(rows=61, rate=0.3), "data")
    first, second = launch_on_two_machines("-m", "hf_clsp", "train", "data", "--epochs", 40, "--out", "model", "--json")
    assert (first.returncode, second.returncode, second.stdout) == (0, 0, ""), first.stderr + second.stderr
    report = json.loads(first.stdout)
    assert (report["world_size"], report["settings"]["mixed_precision"]) == (2, "bf16")
    assert report["test_accuracy"] == pytest.approx(
        hf_clsp.train(blob_splits(rows=61, rate=0.3), "one", epochs=40)["test_accuracy"], abs=0.026
    )
    assert not Path("model.checkpoints").exists()


def test_the_config_for_one_gpu_is_valid():
    config = load_config_from_file(str(CONFIGS / "one_gpu.yaml"))
    assert (config.distributed_type, config.num_processes) == ("NO", 1)
