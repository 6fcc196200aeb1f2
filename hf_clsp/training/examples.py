"""Dataset rows as batches of tensors."""

from typing import Any, TypedDict

import numpy as np
import torch
from datasets import Dataset
from torch import Tensor

from hf_clsp.core.candidates import CandidateSets
from hf_clsp.training.columns import read_embeddings


class Batch(TypedDict):
    """What a method's loss gets. True labels are never part of it."""

    # Each example's row in the training dataset, which addresses per-example state.
    rows: Tensor
    # A boolean mask, batch × classes.
    candidates: Tensor
    # The model's keyword arguments, without augmentation.
    inputs: dict[str, Tensor]


class Examples(torch.utils.data.Dataset):
    """Embeddings and sets held in memory, since fetching rows from Arrow costs more than a step on them.

    Rows to predict may lack sets, and only rows to evaluate have labels.
    """

    def __init__(
        self, dataset: Dataset, split: str, sets: CandidateSets | None, labels: np.ndarray | None = None
    ) -> None:
        self.embeddings = torch.tensor(read_embeddings(dataset, split))
        self.sets, self.labels = sets, labels

    def __len__(self) -> int:
        return len(self.embeddings)

    def __getitem__(self, row: int) -> dict[str, Any]:
        return self.__getitems__([row])

    def __getitems__(self, rows: list[int]) -> dict[str, Any]:
        """A whole batch at once, which `DataLoader` prefers to single rows."""
        index = np.array(rows)
        batch = {"rows": torch.from_numpy(index), "inputs": {"embedding": self.embeddings[index]}}
        if self.sets is not None:
            batch["candidates"] = torch.from_numpy(self.sets.take(index).to_mask())
        if self.labels is not None:
            batch["true_labels"] = torch.from_numpy(self.labels[index])
        return batch


def already_collated(batch: dict[str, Any]) -> dict[str, Any]:
    return batch
