"""Embeddings, and their views: some features are hidden, and the rest get noise."""

import numpy as np
import torch
from datasets import Dataset
from torch import Tensor

from hf_clsp.core.columns import EMBEDDING
from hf_clsp.core.errors import InputError, listing
from hf_clsp.core.vectors import read_vectors
from hf_clsp.dataset.tables import arrow_column
from hf_clsp.runtime.devices import HOST, constant_on, take_rows
from hf_clsp.training.inputs.reader import STRONG_VIEWS, Inputs, Reader

# Noise is in units of each feature's spread.
_WEAK_NOISE, _STRONG_NOISE, _STRONG_HIDDEN = 0.1, 0.2, 0.2


class EmbeddingReader(Reader):
    kind, column = "embeddings", EMBEDDING

    def __init__(self, width: int | None = None) -> None:
        self.width = width
        self.mean, self.spread = torch.zeros(()), torch.ones(())

    def read(self, dataset: Dataset, split: str) -> Tensor:
        if EMBEDDING not in dataset.column_names:
            raise InputError(
                f"The model reads the column {EMBEDDING!r}, but split {split!r} has only "
                f"{listing(dataset.column_names)}. Add it with hf_clsp.embed."
            )
        vectors = torch.tensor(read_vectors(arrow_column(dataset, EMBEDDING), EMBEDDING, split))
        if self.width not in (None, vectors.shape[1]):
            raise InputError(
                f"The model takes embeddings of {self.width} numbers, but those of split {split!r} have "
                f"{vectors.shape[1]}. Embed with the encoder that the model was made for."
            )
        return vectors

    def fit(self, vectors: Tensor) -> None:
        """Take the training rows' width, mean and spread."""
        spread, self.mean = torch.std_mean(vectors, dim=0, correction=0)
        # A feature that is constant, to within rounding, is left unscaled.
        self.width, self.spread = vectors.shape[1], torch.where(spread > 1e-6 * self.mean.abs(), spread, 1)

    def batch(self, stored: Tensor, rows: np.ndarray, device: torch.device = HOST) -> Inputs:
        return {EMBEDDING: take_rows(stored, rows, device)}

    def with_noise(self, inputs: Inputs, strength: float) -> Inputs:
        vectors = inputs[EMBEDDING]
        return {EMBEDDING: vectors + strength * (torch.randn_like(vectors) * constant_on(self.spread, vectors.device))}

    def augment(self, inputs: Inputs, view: str) -> Inputs:
        if view not in STRONG_VIEWS:
            return self.with_noise(inputs, _WEAK_NOISE)
        noisy = self.with_noise(inputs, _STRONG_NOISE)[EMBEDDING]
        hidden = torch.rand_like(noisy) < _STRONG_HIDDEN
        return {EMBEDDING: torch.where(hidden, constant_on(self.mean, noisy.device), noisy)}


def has_unit_length(vectors: Tensor) -> bool:
    return torch.allclose(vectors.norm(dim=1), torch.ones(()), atol=1e-3)
