"""The encoders that hf_clsp knows by name, and the precision that one computes in. `--help` imports this."""

from contextlib import nullcontext
from typing import Any

from hf_clsp.core.errors import InputError, listing
from hf_clsp.runtime.apart import libraries_clash

BLIP2 = "Salesforce/blip2-itm-vit-g"
DINOV2_SMALL = "facebook/dinov2-small"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
SIGLIP = "google/siglip-base-patch16-224"
PIXELS = "pixels"
RESNET_I = "resnet-i"
SUPERVISED, SELF_SUPERVISED = TRAINED_ENCODERS = ("resnet-s", "resnet-ssl")

SHORT_NAMES = {
    "blip2": BLIP2,
    "blip-2": BLIP2,
    # The paper does not say which CLIP it used.
    "clip": "openai/clip-vit-base-patch32",
    "siglip": SIGLIP,
    # torchvision's IMAGENET1K_V1 weights.
    RESNET_I: "timm/resnet18.tv_in1k",
}
# Embeddings are stored as float32, whichever they were computed in.
FULL = "float32"
PRECISIONS = (FULL, "float16", "bfloat16")


def full_name(choice: object) -> str:
    return SHORT_NAMES.get(str(choice).lower(), str(choice))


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
