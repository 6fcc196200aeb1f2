"""What every exported form of a model has in common: its head, and the made-up inputs on which it is checked.

A model keeps none of its data, so there are no real inputs to check it on.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np
import PIL.Image
import torch
from torch import Tensor, nn

from hf_clsp.training.models.embedding import Kernel

# What an exported model takes. Embeddings are the input only where nothing is known of how they were made.
Takes = Literal["text", "images", "columns", "embeddings"]
# Libraries round resized pixels differently, and a GPU embeds in half precision.
_MOST_DIFFERENCE = 0.02
# A sure model hides an error in probabilities near 0 and 1, so small ones are also compared by their ratio.
_MOST_RATIO, _SMALLEST_COMPARED = 1.5, 1e-4
_PICTURE_SIZES = ((32, 32), (75, 50), (224, 224), (201, 333), (640, 480), (97, 128))
_NUMBER_ROWS = 32


class CannotExportError(Exception):
    """One form cannot hold this model. Its text says why, and another form may still work."""


class Form(ABC):
    # The package that runs it, by its name on PyPI.
    runtime: ClassVar[str]

    @abstractmethod
    def write(self, folder: Path) -> None:
        """Save the whole model into an empty folder."""

    @abstractmethod
    def run(self, folder: Path, inputs: Any) -> np.ndarray:
        """Rows × classes probabilities from the saved files alone, got as the example in the card gets them."""


@dataclass(frozen=True, eq=False)
class Head:
    """It scales an embedding to length 1 if `unit_length`, standardises it, and passes it through the layers."""

    unit_length: bool
    mean: Tensor
    spread: Tensor
    # The first and the last are linear, and may be the same one.
    layers: list[nn.Linear | nn.LayerNorm | nn.ReLU]
    # It reads the embedding too, and the logits are the mean of its own and the layers'.
    kernel: Kernel | None = None

    @property
    def is_linear(self) -> bool:
        return len(self.layers) == 1 and not self.unit_length and self.kernel is None

    @torch.no_grad()
    def standardising_layer(self) -> nn.Linear:
        """The first layer with the standardising in its weights, for libraries that have no step for that."""
        first = self.layers[0]
        assert isinstance(first, nn.Linear)
        weight = first.weight.double() / self.spread
        return linear_layer(weight, first.bias - weight @ self.mean.double())


def linear_layer(weight: Tensor, bias: Tensor) -> nn.Linear:
    layer = nn.Linear(weight.shape[1], len(weight), device="meta")
    layer.weight, layer.bias = nn.Parameter(weight.float()), nn.Parameter(bias.float())
    return layer


def trial_texts(classes: list[str]) -> list[str]:
    """The last is longer than most models can read, so that they must cut it at the same place."""
    names = [f"{name.replace('_', ' ')}?" for name in classes[:4]]
    return [*names, "Hello", "Where is my order? It's 3 days late.", "Größe, naïve, 北京", "A very long text. " * 200]


def trial_pictures() -> list[PIL.Image.Image]:
    """Patches of colour, in pictures that are smaller and larger than models take them."""
    patches = np.random.default_rng(0).integers(256, size=(len(_PICTURE_SIZES), 6, 6, 3), dtype=np.uint8)
    return [
        PIL.Image.fromarray(colours).resize(size, PIL.Image.Resampling.BICUBIC)
        for colours, size in zip(patches, _PICTURE_SIZES, strict=True)
    ]


def trial_numbers(mean: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """Rows from the training rows' mean outwards."""
    distances = np.linspace(0, 1.5, _NUMBER_ROWS)[:, None]
    offsets = distances * np.random.default_rng(0).normal(size=(_NUMBER_ROWS, len(mean)))
    return (mean + spread * offsets).astype(mean.dtype)


def largest_difference(ours: np.ndarray, exported: np.ndarray) -> float:
    """Between two matrices of probabilities, which must be close."""
    difference = float(np.abs(ours - exported).max())
    ratio = float(np.exp(np.abs(np.log((ours + _SMALLEST_COMPARED) / (exported + _SMALLEST_COMPARED))).max()))
    if not (difference <= _MOST_DIFFERENCE and ratio <= _MOST_RATIO):
        raise CannotExportError(
            f"its probabilities differ from ours, by as much as {difference:.3f} and by a factor of {ratio:.1f}"
        )
    return difference
