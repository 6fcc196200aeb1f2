"""What every exported form of a model has in common."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np

# What an exported model takes. Embeddings are the input only where nothing is known of how they were made.
Takes = Literal["text", "images", "columns", "embeddings"]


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
