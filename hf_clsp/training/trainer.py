"""The plumbing that every partial-label method shares."""

import copy
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from datasets import Dataset
from torch import Tensor, nn
from torch.utils.data import DataLoader
from transformers import EvalPrediction, PreTrainedModel, Trainer, set_seed

from hf_clsp.core.columns import TRAIN, UNKNOWN_LABEL
from hf_clsp.core.errors import InputError, listing
from hf_clsp.plumbing.digests import digest
from hf_clsp.training.callbacks import MethodEvents
from hf_clsp.training.columns import read_checked_labels, read_checked_sets, read_classes, require_dataset
from hf_clsp.training.config import PartialLabelConfig
from hf_clsp.training.defaults import fill_in_defaults
from hf_clsp.training.examples import Batch, Examples, already_collated
from hf_clsp.training.functional import restrict, set_likelihood_loss
from hf_clsp.training.models import build_model
from hf_clsp.training.state import check_state, first_occurrences, load_state, save_state

MOST_TABLE_CELLS = 2**31


class PartialLabelTrainer(Trainer):
    """A `Trainer` for candidate sets. Each method is a subclass that gives `batch_loss`, and state if it has any.

    Args:
        model: `"linear"`, `"mlp"`, or a model whose `forward(embedding=...)` gives `logits`.
        args: The method's config. It is copied, not changed.
        train_dataset: A split with `candidates` and `embedding`. Its `label` serves `transductive_accuracy` only.
        eval_dataset: A split, or a dict of them, on which `evaluate` gives `eval_accuracy`.
        **kwargs: Passed to `Trainer`.
    """

    config_class: ClassVar[type[PartialLabelConfig]] = PartialLabelConfig
    # A loss is a batch mean, which Trainer must divide by the accumulation steps.
    loss_is_scaled_for_ga = False

    def __init__(
        self,
        model: str | PreTrainedModel,
        args: PartialLabelConfig | None = None,
        train_dataset: Dataset | None = None,
        eval_dataset: Dataset | Mapping[str, Dataset] | None = None,
        **kwargs: Any,
    ) -> None:
        args = self.config_class() if args is None else copy.copy(args)
        if not isinstance(args, self.config_class):
            raise InputError(f"{type(self).__name__} needs a {self.config_class.__name__}, not {type(args).__name__}.")
        train_dataset = require_dataset(train_dataset, "train_dataset")
        self._classes = read_classes(train_dataset, args.candidates_column)
        self._sets = read_checked_sets(train_dataset, args.candidates_column, TRAIN, self._classes)
        self._examples = Examples(train_dataset, TRAIN, self._sets)
        if isinstance(model, str):
            set_seed(args.seed)
            model = build_model(model, self._examples.embeddings, self._classes)
        fill_in_defaults(args, model, len(train_dataset))

        kwargs.setdefault("compute_metrics", _accuracy)
        super().__init__(
            model, args, already_collated, train_dataset=train_dataset, eval_dataset=eval_dataset, **kwargs
        )
        self._check_fit(self._examples, TRAIN)
        for split in eval_dataset.values() if isinstance(eval_dataset, Mapping) else filter(None, [eval_dataset]):
            self._held_out(split)
        self.add_callback(MethodEvents(self._finish_step, self.after_epoch))
        self._unfinished_batches: list[Batch] = []
        self.method_state: dict[str, Tensor] = self._fresh_state()

    # What a method gives.

    def batch_loss(self, model: nn.Module, batch: Batch) -> Tensor:
        """The mean loss of a training batch. It may update the method's state; evaluation never calls it."""
        raise NotImplementedError

    def initial_state(self) -> dict[str, Tensor]:
        """The tensors that become `method_state`, of any shape. They are saved with each checkpoint."""
        return {}

    def after_step(self, batch: Batch) -> None:
        """Called without gradients for each batch of an optimiser step, once the weights have moved."""

    def after_epoch(self, epoch: int) -> None:
        """Called after the last step of each epoch, counted from 0, before any checkpoint of that step."""

    # What a method may use.

    def candidate_table(self) -> Tensor:
        """Every training row's mask, rows × classes."""
        if (cells := len(self._sets) * len(self._classes)) > MOST_TABLE_CELLS:
            raise InputError(
                f"This method keeps a table of rows × classes, here {cells:,} cells, and the limit is "
                f"{MOST_TABLE_CELLS:,}. Train with CC, which keeps none."
            )
        return torch.from_numpy(self._sets.to_mask())

    def write_rows(self, rows: Tensor, **values: Tensor) -> None:
        """Set these rows of the named tables in `method_state`, together with those of every other process."""
        rows, values = self.accelerator.gather((rows, {name: new.detach() for name, new in values.items()}))
        first = first_occurrences(rows)
        for name, new in values.items():
            table = self.method_state[name]
            table[rows[first]] = new[first].to(table.dtype)

    # Measuring.

    def transductive_accuracy(self) -> float | None:
        """The share of labelled training rows whose best candidate, by the model as it is, is the true label."""
        labels = read_checked_labels(self.train_dataset, TRAIN, self._classes)
        if (labels == UNKNOWN_LABEL).all():
            return None
        was_training, guesses = self.model.training, []
        self.model.eval()
        for rows in np.array_split(np.arange(len(labels)), math.ceil(len(labels) / self.args.eval_batch_size)):
            batch = self._prepare_inputs(self._examples.__getitems__(rows.tolist()))
            with torch.no_grad():
                guesses.append(restrict(self.model(**batch["inputs"]).logits, batch["candidates"]).argmax(dim=-1).cpu())
        self.model.train(was_training)
        return _share_correct(torch.cat(guesses).numpy(), labels)

    # Trainer's own methods.

    def train(self, resume_from_checkpoint: str | bool | None = None, *args: Any, **kwargs: Any) -> Any:
        if self.state.global_step and not resume_from_checkpoint:
            self.method_state = self._fresh_state()
        return super().train(resume_from_checkpoint, *args, **kwargs)

    def compute_loss(
        self, model: nn.Module, inputs: Batch, return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Tensor:
        loss = self.batch_loss(model, inputs)
        if not loss.isfinite():
            raise InputError(
                f"The loss became {loss.item()} at step {self.state.global_step + 1}. "
                f"Try a learning rate below {self.args.learning_rate:g}."
            )
        self._unfinished_batches.append(inputs)
        return loss

    @torch.no_grad()
    def prediction_step(
        self, model: nn.Module, inputs: dict[str, Any], prediction_loss_only: bool, ignore_keys: Any = None
    ) -> tuple[Tensor | None, Tensor, Tensor]:
        """The loss here is the same for every method: that of the sets' likelihood, which needs no state."""
        batch = self._prepare_inputs(inputs)
        logits = model(**batch["inputs"]).logits
        loss = set_likelihood_loss(logits, batch["candidates"]).mean() if "candidates" in batch else None
        return loss, logits, batch["true_labels"]

    def _get_dataloader(self, dataset: Dataset, *args: Any, is_training: bool = False, **kwargs: Any) -> DataLoader:
        examples = self._examples if is_training else self._held_out(dataset)
        return super()._get_dataloader(examples, *args, is_training=is_training, **kwargs)

    def _get_collator_with_removed_columns(self, data_collator: Any, description: str | None = None) -> Any:
        return data_collator

    def _save_optimizer_and_scheduler(self, output_dir: str) -> None:
        super()._save_optimizer_and_scheduler(output_dir)
        if self.args.should_save:
            save_state(Path(output_dir), self.method_state, *self._identity())

    def _load_from_checkpoint(self, resume_from_checkpoint: str, model: nn.Module | None = None) -> None:
        check_state(Path(resume_from_checkpoint), *self._identity())
        super()._load_from_checkpoint(resume_from_checkpoint, model)
        self.method_state = load_state(Path(resume_from_checkpoint), self.args.device)

    def _identity(self) -> tuple[str, str]:
        return self.config_class.__name__.removesuffix("Config"), digest(self._sets.offsets, self._sets.values)

    def _fresh_state(self) -> dict[str, Tensor]:
        return {name: tensor.to(self.args.device) for name, tensor in self.initial_state().items()}

    @torch.no_grad()
    def _finish_step(self) -> None:
        batches, self._unfinished_batches = self._unfinished_batches, []
        for batch in batches:
            self.after_step(batch)

    def _held_out(self, dataset: Dataset) -> Examples:
        dataset, column = require_dataset(dataset, "The data to evaluate"), self.args.candidates_column
        split = str(dataset.split or "evaluation")
        sets = read_checked_sets(dataset, column, split, self._classes) if column in dataset.column_names else None
        examples = Examples(dataset, split, sets, read_checked_labels(dataset, split, self._classes))
        self._check_fit(examples, split)
        return examples

    def _check_fit(self, examples: Examples, split: str) -> None:
        config, width = self.model.config, examples.embeddings.shape[1]
        if getattr(config, "embedding_size", width) != width:
            raise InputError(
                f"The model takes embeddings of {config.embedding_size} numbers, but those of split {split!r} have "
                f"{width}. Embed with the encoder that the model was made for."
            )
        known = [config.id2label[number] for number in range(config.num_labels)]
        is_unnamed = known == [f"LABEL_{number}" for number in range(len(self._classes))]
        if known != self._classes and not is_unnamed:
            raise InputError(
                f"The model has the classes {listing(known, most=4)}, but the data has "
                f"{listing(self._classes, most=4)}. Pass 'linear' or 'mlp' to make a model that fits."
            )


def _accuracy(prediction: EvalPrediction) -> dict[str, float]:
    accuracy = _share_correct(prediction.predictions.argmax(axis=-1), prediction.label_ids)
    return {} if accuracy is None else {"accuracy": accuracy}


def _share_correct(guesses: np.ndarray, labels: np.ndarray) -> float | None:
    known = labels != UNKNOWN_LABEL
    return float(np.mean(guesses[known] == labels[known])) if known.any() else None
