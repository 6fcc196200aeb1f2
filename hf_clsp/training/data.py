"""Dataset rows as batches of tensors."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, NotRequired, TypedDict

import numpy as np
import torch
from torch import Tensor
from transformers import TrainingArguments

from hf_clsp.core.candidates import CandidateSets
from hf_clsp.core.errors import InputError, listing
from hf_clsp.runtime.devices import HOST, kept_on, send, take_rows
from hf_clsp.training.inputs.reader import Inputs, Reader

# Up to here a mask of all rows is kept, since slicing it is quicker than building a batch's own.
_MOST_MASK_CELLS = 2**26

# A user's `data_collator`, from the model's inputs for each row to those for the batch.
Collator = Callable[[list[Inputs]], Mapping[str, Tensor]]


class Batch(TypedDict):
    """What a method's loss gets. True labels are never part of it."""

    # Each example's place among the rows that are trained on, which addresses per-example state.
    rows: Tensor
    # A boolean mask, batch × classes.
    candidates: Tensor
    # The model's keyword arguments, without augmentation.
    inputs: Inputs
    # The weak view that was drawn, for a second pass.
    weak: NotRequired[Inputs]


class Examples(torch.utils.data.Dataset):
    """Inputs and sets prepared once, since fetching rows from Arrow costs more than a step on them.

    Rows to predict may lack sets, and only rows to evaluate have labels. `places` are the rows of `stored` that
    these examples are, if not all. Batches are made on `device`, which keeps all rows if it has room.
    """

    def __init__(
        self,
        reader: Reader,
        stored: Any,
        sets: CandidateSets | None = None,
        labels: np.ndarray | None = None,
        places: np.ndarray | None = None,
        collator: Collator | None = None,
        device: torch.device = HOST,
    ) -> None:
        self.reader, self.stored, self.sets, self.labels, self.collator = reader, stored, sets, labels, collator
        self.places = np.arange(len(stored)) if places is None else places
        self.device = device
        is_small = sets is not None and len(sets) * sets.num_classes <= _MOST_MASK_CELLS
        self._mask = kept_on(sets.to_mask(), device) if sets is not None and is_small else None

    def alike(self, stored: Any, sets: CandidateSets | None, labels: np.ndarray | None = None) -> "Examples":
        """Other rows, whose batches are made in the same way."""
        return Examples(self.reader, stored, sets, labels, collator=self.collator, device=self.device)

    @cached_property
    def _kept(self) -> Any:
        """Not before the first batch, so that the model and the method's state have taken their memory."""
        return self.reader.keep(self.stored, self.device)

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, row: int) -> dict[str, Any]:
        return self.__getitems__([row])

    def __getitems__(self, rows: list[int] | np.ndarray) -> dict[str, Any]:
        """A whole batch at once, which `DataLoader` prefers to single rows."""
        index = np.array(rows)
        inputs = self.reader.batch(self._kept, self.places[index], self.device)
        if self.collator is not None:
            inputs = _collated(self.collator, inputs, len(index))
        batch = {"rows": send(torch.from_numpy(index), self.device), "inputs": inputs}
        if self._mask is not None:
            batch["candidates"] = take_rows(self._mask, index, self.device)
        elif self.sets is not None:
            batch["candidates"] = send(torch.from_numpy(self.sets.take(index).to_mask()), self.device)
        if self.labels is not None:
            batch["true_labels"] = take_rows(self.labels, index, self.device)
        return batch


def batch_device(args: TrainingArguments, collator: Collator | None) -> torch.device:
    """A collator, a loader's workers and its pinning all expect tensors on the host."""
    return HOST if collator is not None or args.dataloader_num_workers or args.dataloader_pin_memory else args.device


def _collated(collator: Collator, inputs: Inputs, count: int) -> Inputs:
    batch = collator([{name: values[row] for name, values in inputs.items()} for row in range(count)])
    if not isinstance(batch, Mapping) or not all(name in batch and len(batch[name]) == count for name in inputs):
        raise InputError(f"data_collator must return a dict with {listing(inputs)}, with one entry for each row.")
    return dict(batch)


def already_collated(batch: dict[str, Any]) -> dict[str, Any]:
    return batch
