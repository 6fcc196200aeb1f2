"""What an image processor does to a picture, as numbers that an ONNX graph can follow."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import PIL.Image

from hf_clsp.exporting.portable.form import CannotExportError

_BICUBIC, _BILINEAR = PIL.Image.Resampling.BICUBIC, PIL.Image.Resampling.BILINEAR
_TIMM_FILTERS = {"bicubic": _BICUBIC, "bilinear": _BILINEAR}
# From this size on, ConvNeXt's processor resizes the whole picture and does not crop.
_CONVNEXT_UNCROPPED = 384


@dataclass(frozen=True)
class Resizing:
    # A height and a width, or the length of the shorter side.
    size: tuple[int, int] | int
    # The height and width of the centre that is kept.
    crop: tuple[int, int] | None = None
    is_bicubic: bool = True
    # A margin of an odd number of pixels is halved by rounding to even in torchvision, and down in transformers.
    rounds_margin: bool = False

    @property
    def final_size(self) -> tuple[int, int]:
        if final := self.crop or (not isinstance(self.size, int) and self.size):
            return final
        raise CannotExportError("its image processor does not give all pictures the same size")


def resizing_of(processor: Any) -> Resizing:
    if hasattr(processor, "data_config"):
        return _timm_resizing(processor.data_config)
    size, is_bicubic = dict(getattr(processor, "size", None) or {}), _is_bicubic(getattr(processor, "resample", None))
    if (side := size.get("shortest_edge")) and getattr(processor, "crop_pct", None):
        if side >= _CONVNEXT_UNCROPPED:
            return Resizing((side, side), None, is_bicubic)
        return Resizing(int(side / processor.crop_pct), (side, side), is_bicubic)
    if not side and not size.get("height"):
        raise CannotExportError("its image processor does not resize to a fixed size")
    crop = None
    if getattr(processor, "do_center_crop", False):
        crop = processor.crop_size["height"], processor.crop_size["width"]
    return Resizing(side or (size["height"], size["width"]), crop, is_bicubic)


def colour_scale(processor: Any) -> tuple[np.ndarray, np.ndarray]:
    """For each channel, the value that the processor gives to black, and its distance to that of white."""
    plain = [PIL.Image.new("RGB", (64, 64), colour) for colour in ("black", "white")]
    pixels = np.asarray(processor(plain, return_tensors="pt")["pixel_values"], dtype=np.float32)
    if pixels.ndim != 4 or pixels.shape[1] != 3:
        raise CannotExportError("its image processor does not give RGB pictures")
    black, white = pixels[:, :, pixels.shape[2] // 2, pixels.shape[3] // 2]
    return black, white - black


def _timm_resizing(config: dict[str, Any]) -> Resizing:
    _, height, width = config["input_size"]
    larger = math.floor(height / config["crop_pct"]), math.floor(width / config["crop_pct"])
    size = larger if config["crop_mode"] == "squash" else larger[0]
    return Resizing(size, (height, width), _is_bicubic(_TIMM_FILTERS.get(config["interpolation"])), rounds_margin=True)


def _is_bicubic(resample: int | None) -> bool:
    if resample not in (_BICUBIC, _BILINEAR):
        raise CannotExportError("its image processor resizes with a filter that is neither bicubic nor bilinear")
    return resample == _BICUBIC
