"""The encoders that hf_clsp knows by name, and the precision that one computes in. `--help` imports this."""

from contextlib import nullcontext
from functools import cache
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
AUTO, FULL, FLOAT16, BFLOAT16 = PRECISIONS = ("auto", "float32", "float16", "bfloat16")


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


@cache
def cuda_bytes() -> int:
    """The card's whole memory, or 0. It is remembered, because a forked process cannot ask."""
    if not has_cuda():
        return 0
    import torch
    from accelerate import PartialState

    return torch.cuda.get_device_properties(PartialState().device).total_memory


def has_bfloat16() -> bool:
    """Whether models run on a CPU with instructions for bfloat16. Without them it is slower than float32."""
    if libraries_clash():
        return False
    import torch
    from accelerate import PartialState

    # oneDNN's answer alone would include CPUs on which it only imitates them, and ARM's, which we have not measured.
    return (
        PartialState().device.type == "cpu"
        and torch.cpu._is_avx512_bf16_supported()
        and torch.backends.mkldnn.is_available()
        and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    )


def default_precision() -> str:
    """What `auto` means unless a trial finds that bfloat16 will do. float16 has three bits more than that."""
    return FLOAT16 if has_cuda() else FULL


def computing_in(precision: str, device: Any) -> Any:
    """A context in which products take this precision, while the weights and normalisations stay in float32."""
    import torch

    return nullcontext() if precision == FULL else torch.autocast(device.type, getattr(torch, precision))
