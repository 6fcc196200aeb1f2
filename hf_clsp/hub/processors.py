"""Image processors, for encoders and classifiers alike."""

from collections.abc import Iterable
from typing import Any

import PIL.Image
import transformers


def square_processor(size: int, mean: Iterable[float], std: Iterable[float]) -> Any:
    """Resizes whole images, and normalises them."""
    return transformers.ViTImageProcessorPil(
        size={"height": size, "width": size},
        resample=PIL.Image.Resampling.BICUBIC,
        image_mean=list(mean),
        image_std=list(std),
    )


def load_image_processor(name: str, revision: str | None = None, **options: Any) -> Any:
    # The other backend gives slightly different pixels, and is picked by what happens to be installed.
    return transformers.AutoImageProcessor.from_pretrained(
        name, backend="pil", revision=revision, trust_remote_code=False, **options
    )
