"""The device that is checked, and speeds on it."""

import time
from collections.abc import Callable

import torch

from gpu_checks.jobs import require

HAS_GPU = torch.cuda.is_available()
DEVICE = torch.device("cuda" if HAS_GPU else "cpu")
# Cards from before Ampere only emulate it.
HAS_BFLOAT16 = not HAS_GPU or torch.cuda.is_bf16_supported(including_emulation=False)


def clock() -> float:
    """The time at which the device has done all its work."""
    if HAS_GPU:
        torch.cuda.synchronize()
    return time.perf_counter()


def seconds_of(work: Callable[[], object]) -> float:
    began = clock()
    work()
    return clock() - began


def speed_beside_bare(ours: float, bare: float, target: float | None = None) -> str:
    """From rows a second. A target holds only on a GPU."""
    finding = f"{ours:,.0f} rows a second, {ours / bare:.2f} of the bare loop's {bare:,.0f}"
    if target is not None:
        finding += f" (the target on a GPU is {target})"
        require(not HAS_GPU or ours / bare >= target, finding)
    return finding
