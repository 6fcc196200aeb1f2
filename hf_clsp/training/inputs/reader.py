"""What the three kinds of input have in common."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np
import torch
from datasets import Dataset
from torch import Tensor

from hf_clsp.runtime.devices import HOST, kept_on
from hf_clsp.training.models.common import Kind

Inputs = dict[str, Tensor]

PLAIN = "plain"
# The names describe images. Embeddings and text have one weak view and one strong one.
WEAK_VIEWS = ("crop-flip", "reflect-crop-flip", "colour")
STRONG_VIEWS = ("randaugment", "randaugment-crop-flip", "autoaugment", "autoaugment-cutout")
VIEWS = (PLAIN, *WEAK_VIEWS, *STRONG_VIEWS)


class Reader(ABC):
    """Views are drawn from torch's generators, so a checkpoint holds all their randomness."""

    kind: ClassVar[Kind]
    column: str
    # The image processor or tokenizer, which is saved with the model.
    processor: Any = None

    @abstractmethod
    def read(self, dataset: Dataset, split: str) -> Any:
        """Every row, checked and prepared once. The result has a length, and takes an array of rows as its index."""

    @abstractmethod
    def batch(self, stored: Any, rows: np.ndarray, device: torch.device = HOST) -> Inputs:
        """Some rows of what `read` or `keep` gave, without augmentation."""

    @abstractmethod
    def augment(self, inputs: Inputs, view: str) -> Inputs:
        """A fresh draw of a view other than the plain one."""

    def keep(self, stored: Any, device: torch.device) -> Any:
        """What `read` gave, on the device if it fits there."""
        return kept_on(stored, device)

    def view(self, inputs: Inputs, name: str) -> Inputs:
        return inputs if name == PLAIN else self.augment(inputs, name)

    def with_noise(self, inputs: Inputs, strength: float) -> Inputs:
        """Only embeddings can have noise."""
        raise NotImplementedError

    def mix(self, own: Inputs, other: Inputs, share: float) -> Inputs:
        """Mixup, with this share of `own`."""
        return {name: share * values + (1 - share) * other[name] for name, values in own.items()}

    def content(self, stored: Any) -> tuple[np.ndarray, ...]:
        """What tells these rows from any others."""
        return (np.asarray(stored),)
