"""The number format in which a pretrained encoder computes. Embeddings are stored as float32 whichever it is."""

from contextlib import nullcontext
from typing import Any

from hf_clsp.core.errors import InputError, listing
from hf_clsp.plumbing.apart import libraries_clash

FULL = "float32"
PRECISIONS = (FULL, "float16", "bfloat16")


def check_precision(precision: str | None) -> None:
    if precision not in (None, *PRECISIONS):
        raise InputError(f"Unknown precision {precision!r}. Choose from {listing(PRECISIONS)}.")


def has_cuda() -> bool:
    # A Mac has none, and asking would load torch.
    if libraries_clash():
        return False
    from accelerate import PartialState

    return PartialState().device.type == "cuda"


def default_precision() -> str:
    return "float16" if has_cuda() else FULL


def computing_in(precision: str, device: Any) -> Any:
    """A context in which products take this precision, while the weights and normalisations stay in float32."""
    import torch

    return nullcontext() if precision == FULL else torch.autocast(device.type, getattr(torch, precision))
