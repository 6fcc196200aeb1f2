"""Images, held as bytes at the size that the model takes."""

import math
from typing import Any

import numpy as np
import PIL.Image
import torch
from datasets import Dataset
from torch import Tensor

from hf_clsp.core.columns import TRAIN
from hf_clsp.core.errors import InputError
from hf_clsp.dataset.images import decoded_images, decoded_pixels
from hf_clsp.runtime.devices import HOST, Table, constant_on, take_rows
from hf_clsp.training.inputs.image_views import IMAGE_VIEWS
from hf_clsp.training.inputs.reader import Inputs, Reader

_SAMPLED_IMAGES = 1000


class ImageReader(Reader):
    """It learns a processor's normalisation from a black and a white image, so any processor will do."""

    kind = "images"

    def __init__(self, column: str, processor: Any) -> None:
        self.column, self.processor = column, processor
        black, white = (self._process(PIL.Image.new("RGB", (64, 48), colour)) for colour in ("black", "white"))
        if black.ndim != 3 or len(black) != 3 or black.shape != self._process(PIL.Image.new("RGB", (40, 90))).shape:
            raise InputError(
                f"{type(processor).__name__} does not give RGB images of one size, which training needs. "
                "Give --image-size, or choose another model."
            )
        centre = (slice(None), black.shape[1] // 2, black.shape[2] // 2, None, None)
        self._black, self._range = black[centre], white[centre] - black[centre]

    @property
    def normalisation(self) -> tuple[list[float], list[float]]:
        """Each channel's mean and standard deviation."""
        return (-self._black / self._range).flatten().tolist(), (1 / self._range).flatten().tolist()

    def read(self, dataset: Dataset, split: str) -> np.ndarray:
        if self.column not in dataset.column_names:
            raise InputError(
                f"Split {split!r} has no column {self.column!r} of images. Add it, or leave that split out."
            )
        return decoded_pixels(dataset, self.column, self._as_bytes, split)

    def batch(self, stored: Table, rows: np.ndarray, device: torch.device = HOST) -> Inputs:
        return self._normalised(take_rows(stored, rows, device).permute(0, 3, 1, 2).contiguous() / 255)

    def augment(self, inputs: Inputs, view: str) -> Inputs:
        pixels = inputs["pixel_values"]
        images = (pixels - constant_on(self._black, pixels.device)) / constant_on(self._range, pixels.device)
        return self._normalised(IMAGE_VIEWS[view](images.clamp(0, 1)))

    def _normalised(self, images: Tensor) -> Inputs:
        black, span = constant_on(self._black, images.device), constant_on(self._range, images.device)
        return {"pixel_values": torch.addcmul(black, images, span)}

    def _process(self, image: PIL.Image.Image) -> Tensor:
        return self.processor([image], return_tensors="pt")["pixel_values"][0].float()

    def _as_bytes(self, image: PIL.Image.Image) -> np.ndarray:
        scaled = (self._process(image) - self._black) / self._range * 255
        return scaled.round().clamp(0, 255).byte().permute(1, 2, 0).numpy()


def describe_images(dataset: Dataset, column: str) -> tuple[int, list[float], list[float]]:
    """The usual longer side, and each channel's mean and standard deviation, on rows from all over the dataset."""
    sides, pixels = [], []
    for image in decoded_images(dataset, column, TRAIN, every=math.ceil(len(dataset) / _SAMPLED_IMAGES)):
        sides.append(max(image.size))
        pixels.append(np.asarray(image.resize((16, 16), PIL.Image.Resampling.NEAREST)).reshape(-1, 3))
    values = np.concatenate(pixels) / 255
    return int(np.median(sides)), values.mean(axis=0).round(4).tolist(), values.std(axis=0).clip(0.05).round(4).tolist()
