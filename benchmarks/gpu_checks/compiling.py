"""`torch_compile=true` trains to about the same loss as without it."""

import math

from torch._dynamo.utils import counters
from toy_training import coloured_rows, toy_trainer

from gpu_checks.jobs import check, require


def mean_loss(compiled: bool) -> float:
    trainer = toy_trainer("proden", "convnet", coloured_rows(128), 32, num_train_epochs=3, torch_compile=compiled)
    return trainer.train().training_loss


def compiles() -> str:
    plain, compiled = mean_loss(False), mean_loss(True)
    require(counters["stats"]["unique_graphs"], "Nothing was compiled.")
    finding = f"the mean loss is {compiled:.4f}, and {plain:.4f} without compiling"
    require(math.isclose(compiled, plain, rel_tol=0.05), finding)
    return finding


if __name__ == "__main__":
    check("proden with torch_compile", compiles)
