"""How often a training step makes the host wait for the GPU.

Usage: python benchmarks/host_waits.py [METHOD ...]. Without a CUDA GPU the waits are counted on a simulated one.
A run has two epochs of 100 steps, and measures both accuracies after each, as `hf-clsp train` does. All its waits
count, also those of its start and its end.
"""

import sys
import tempfile
import warnings

import torch
from simulated_gpu import simulated_gpu
from toy_training import coloured_rows, toy_trainer

from hf_clsp.core.methods import TRAINING_METHODS
from hf_clsp.training import PartialLabelTrainer

EPOCHS, STEPS_PER_EPOCH, BATCH_SIZE = 2, 100, 16


def waits_per_step(method: str, model: str) -> float:
    rows = coloured_rows(STEPS_PER_EPOCH * BATCH_SIZE, side=8)
    with tempfile.TemporaryDirectory() as out:

        def trainer() -> PartialLabelTrainer:
            settings = {"output_dir": out, "num_train_epochs": EPOCHS, "measure_epochs": True, "image_size": 8}
            return toy_trainer(method, model, rows, BATCH_SIZE, **settings)

        if torch.cuda.is_available():
            return _waits_on_cuda(trainer()) / (EPOCHS * STEPS_PER_EPOCH)
        with simulated_gpu() as waits:
            made = trainer()
            waits.clear()
            made.train()
        return waits.total() / (EPOCHS * STEPS_PER_EPOCH)


def _waits_on_cuda(trainer: PartialLabelTrainer) -> int:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        torch.cuda.set_sync_debug_mode("warn")
        try:
            trainer.train()
        finally:
            torch.cuda.set_sync_debug_mode("default")
    return sum("synchronizing CUDA operation" in str(each.message) for each in caught)


def main(methods: list[str]) -> None:
    print(f"Waits in a step, on {torch.cuda.get_device_name() if torch.cuda.is_available() else 'a simulated GPU'}.")
    print("| Method | `mlp` | `convnet` |\n|---|---:|---:|")
    for method in methods or TRAINING_METHODS:
        found = [f"{waits_per_step(method, model):.2f}" for model in ("mlp", "convnet")]
        print(f"| `{method}` | {' | '.join(found)} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
