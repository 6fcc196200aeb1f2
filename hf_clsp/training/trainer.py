"""The trainer that every partial-label method extends: it takes the data in, and describes and saves the result."""

import copy
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from datasets import Dataset
from torch import nn
from transformers import EarlyStoppingCallback, set_seed
from transformers.utils import IMAGE_PROCESSOR_NAME

from hf_clsp.core.columns import CANDIDATES, CHECKED_LABEL, UNKNOWN_LABEL, unpruned_column
from hf_clsp.core.digests import digest
from hf_clsp.core.errors import InputError
from hf_clsp.core.manifest import CARD_NAME
from hf_clsp.core.methods import ACCURACIES, AUTO
from hf_clsp.dataset.label_tables import is_resolved
from hf_clsp.hub.model_folder import write_record
from hf_clsp.runtime.devices import repeatable_on
from hf_clsp.runtime.messages import logger
from hf_clsp.training.callbacks import MethodEvents
from hf_clsp.training.card import write_model_card
from hf_clsp.training.checkpoints import Tensors, snapshot
from hf_clsp.training.columns import as_dataset, read_classes
from hf_clsp.training.config import PartialLabelConfig
from hf_clsp.training.data import Examples, batch_device
from hf_clsp.training.fitting import as_classifier, fit_to_data
from hf_clsp.training.internals import compiling_with_hooks, use_one_gpu_per_process
from hf_clsp.training.loop import DivergenceWatch
from hf_clsp.training.measuring import accuracy_metric
from hf_clsp.training.model_choice import choose_model
from hf_clsp.training.models.embedding import EmbeddingClassifier
from hf_clsp.training.models.pretrained import note_processor_in_config
from hf_clsp.training.record import (
    Fingerprint,
    deciding_settings,
    describe_data,
    method_name,
    model_name,
    recorded_settings,
)
from hf_clsp.training.scoring import hold_out
from hf_clsp.training.targets import Targets, set_targets
from hf_clsp.training.trials import TrialLoop


class PartialLabelTrainer(TrialLoop):
    """A `Trainer` for candidate sets. Each method is a subclass that gives `batch_loss`, and state if it has any.

    Args:
        model: `"linear"`, `"mlp"` or `"auto"` on embeddings; `"convnet"`, `"resnet18"`, `"resnet32"`, `"wrn-28-2"` or
            `"wrn-34-10"` on images; the Hub id or folder of an image or text model; or any `nn.Module` that takes
            embeddings, pixels or token ids, and gives a score for each class.
        args: The method's config. It is copied, not changed.
        train_dataset: A split with `candidates` and what the model reads. A `checked_label` decides its row. `label`
            serves for measuring only.
        eval_dataset: A split, or a dict of them, on which `evaluate` gives `eval_accuracy`.
        **kwargs: As in `Trainer`. A `data_collator` gets the model's inputs, in a dict for each row.
            A `compute_loss_func` gets the candidate mask as its labels, and suits only a method without state.
    """

    def __init__(
        self,
        model: str | nn.Module | None = None,
        args: PartialLabelConfig | None = None,
        train_dataset: Dataset | None = None,
        eval_dataset: Dataset | Mapping[str, Dataset] | None = None,
        **kwargs: Any,
    ) -> None:
        args = self.config_class() if args is None else copy.copy(args)
        if not isinstance(args, self.config_class):
            raise InputError(f"{type(self).__name__} needs a {self.config_class.__name__}, not {type(args).__name__}.")
        model_init = kwargs.pop("model_init", None)
        if (model is None) == (model_init is None):
            raise InputError("Give the trainer exactly one of model= and model_init=.")
        if model is None:
            set_seed(args.seed)
            self.model_init = model_init
            if not isinstance(model := super().call_model_init(), nn.Module):
                raise InputError(f"model_init must return a torch.nn.Module, not {model!r}. Give a name as model=.")

        self._given_data = rows = as_dataset(train_dataset, "train_dataset", args.candidates_column)
        self._classes = read_classes(rows, args.candidates_column)
        self._targets, kept = self._read_targets(rows, args), np.arange(len(rows))
        if args.choose_by:
            kept, held = hold_out(len(rows), args.held_out_share, args.seed)
            unpruned = set_targets(rows, unpruned_column(rows.column_names, args.candidates_column), self._classes)
            self._targets, rows = self._targets.take(kept), rows.select(kept, keep_in_memory=True)
        kernel, self._model_choice = None, None
        if model_name(model) == AUTO:
            model, kernel, self._model_choice = choose_model(rows, self._targets, args)

        self._model_name, collator = model_name(model), kwargs.pop("data_collator", None)
        processor = kwargs.pop("processing_class", None)
        network, reader, stored = fit_to_data(model, processor, self._given_data, self._classes, args)
        if kernel is not None:
            network.join(kernel)
        device = batch_device(args, collator)
        self._examples = Examples(reader, stored, self._targets.sets, places=kept, collator=collator, device=device)
        self._held_out = None
        if args.choose_by:
            unknown = np.full(len(held), UNKNOWN_LABEL)
            self._held_out = self._examples.alike(stored[held], unpruned.sets.take(held), unknown)
        _suit_to_several_passes(args, network)
        self._suit_settings(args, network)

        # Ours needs the logits of all rows at once.
        if not args.batch_eval_metrics and kwargs.get("preprocess_logits_for_metrics") is None:
            kwargs.setdefault("compute_metrics", accuracy_metric)
        self._loss_function = kwargs.pop("compute_loss_func", None)
        evaluated = self._held_out if eval_dataset is None else eval_dataset
        super().__init__(network, args, collator, rows, evaluated, reader.processor, **kwargs)
        self.model_init = model_init
        self._set_up_evaluation(eval_dataset)
        self._measured: dict[str, float | None] = {}
        self.add_callback(MethodEvents(self._finish_step, self._finish_epoch))
        self._set_up_method()

    def _read_targets(self, rows: Dataset, args: PartialLabelConfig) -> Targets:
        with_beliefs = args.start_from_beliefs
        if with_beliefs is None:
            with_beliefs = is_resolved(rows) and args.candidates_column == CANDIDATES
        return set_targets(rows, args.candidates_column, self._classes, with_beliefs=with_beliefs)

    def call_model_init(self, trial: Any = None) -> nn.Module:
        """As in `Trainer`. The method's state and further networks are made anew with the model."""
        self.model = as_classifier(super().call_model_init(trial), self._classes).to(self.args.device)
        note_processor_in_config(self.model.config, self.processing_class)
        self._drop_earlier_kernel()
        self.optimizer: Any = None
        self._set_up_method()
        return self.model

    def train(
        self, resume_from_checkpoint: str | bool | None = None, trial: Any = None, *args: Any, **kwargs: Any
    ) -> Any:
        """As in `Trainer`. The model ends as it was in the chosen epoch, if `choose_by` is set.

        A second call, unless it resumes, starts from the trained weights and a fresh `method_state`.
        """
        stops_early = any(isinstance(each, EarlyStoppingCallback) for each in self.callback_handler.callbacks)
        if stops_early and not self.args.metric_for_best_model:
            raise InputError("EarlyStoppingCallback needs evaluations. Set load_best_model_at_end=True in the config.")
        if trial is None:
            self._say_what_is_learned_from()
            if self.state.global_step and not resume_from_checkpoint:
                self._start_afresh()
        with nullcontext() if trial is None else self._in_trial(trial):
            self._drop_earlier_kernel()
            self._measured, self._watch = {}, DivergenceWatch(self.args.learning_rate)
            with compiling_with_hooks(self.args), repeatable_on(self.args.device):
                output = super().train(resume_from_checkpoint, trial, *args, **kwargs)
            if not float(self.state.epoch or 0).is_integer() and not self._is_final:
                self._measure_epoch()
            self._finalise_model()
            return output

    def _drop_earlier_kernel(self) -> None:
        """Training cannot move a kernel, so one that was solved for other rows would keep teaching their labels."""
        if isinstance(self.model, EmbeddingClassifier) and self.model.kernel is not None and not self._model_choice:
            logger.info("The model's kernel was solved for its earlier data. Training goes on without it.")
            self.model.join(None)

    def _finish_epoch(self, epoch: int) -> None:
        self._measure_epoch()
        self.after_epoch(epoch)

    def _say_what_is_learned_from(self) -> None:
        if (source := self._targets.learned_from) != CANDIDATES:
            logger.info(f"Learning from the column {source!r}.")
        elif self._used_beliefs:
            logger.info("Learning from the candidate sets. The label weights start from the resolved beliefs.")
        elif is_resolved(self._given_data):
            logger.info("Learning from the candidate sets. The resolved labels are not used.")
        if self._held_out is not None:
            logger.info(f"Holding out {len(self._held_out):,} training rows, to measure {self.args.choose_by}.")
        if count := self._targets.is_checked.sum():
            logger.info(f"Rows that train on a person's answer, from the column {CHECKED_LABEL!r}: {count:,}.")

    # Describing the run.

    def results(self) -> dict[str, Any]:
        """Measure the model, and return that with the run's settings and its measures `by_epoch`.

        Every process must call it. Test accuracy is on the first split of `eval_dataset`.
        """
        epoch = self._chosen_epoch() or self.state.epoch
        known = next((entry for entry in self._by_epoch() if entry["epoch"] == epoch and "test_accuracy" in entry), {})
        self._measured = {name: known[name] for name in ACCURACIES} if known else self._accuracies()
        return self._results()

    def record(self) -> dict[str, Any]:
        """What `training.json` holds: the last `results`, and what the model was trained on."""
        return self._results() | self._data_facts

    def fingerprint(self) -> Fingerprint:
        """Digests that tell this run from any other. Take them before training, since they include the weights."""
        examples, weights = self._examples, (tensor.float().numpy() for tensor in snapshot(self.model).values())
        run: tuple[Any, ...] = (*self._identity(), deciding_settings(self.args), self.args.world_size)
        if (name := method_name(type(self))) != run[0].lower():
            # A subclass that shares its parent's config is still another method.
            run += (name,)
        measured: list[object] = [self._unseen_true_labels(), self._targets.is_checked]
        for _, each in self._evaluated:
            measured += [each.labels, *each.reader.content(each.stored)]
        if (held_out := self._held_out_sets()) is not None and held_out.sets is not None:
            measured += [held_out.sets.offsets, held_out.sets.values]
        training = digest(*run, *examples.reader.content(examples.stored), *map(digest, weights))
        return Fingerprint(*self._identity(), training, digest(*measured))

    def _results(self) -> dict[str, Any]:
        has_test = self._measured.get("test_accuracy") is not None
        return {
            "method": method_name(type(self)),
            "model": self._model_name,
            "rows": len(self._examples),
            **dict.fromkeys(ACCURACIES) | self._measured,
            "test_split": str(self._test_split or "evaluation") if has_test else None,
            "world_size": self.args.world_size,
            "settings": recorded_settings(self.args),
            "by_epoch": self._by_epoch(),
            "chosen_epoch": self._chosen_epoch() if self._is_final else None,
            "learned_from": self._targets.learned_from,
            "started_from_beliefs": self._used_beliefs and self._targets.learned_from == CANDIDATES,
            "checked_rows": int(self._targets.is_checked.sum()),
            "model_choice": self._model_choice and asdict(self._model_choice),
        }

    @cached_property
    def _data_facts(self) -> dict[str, Any]:
        return describe_data(self._given_data, self._examples, self.args.candidates_column, self.model)

    # Saving.

    def _write_model(self, folder: Path, write: Callable[[Tensors | None], None], weights: Tensors | None) -> None:
        if self.args.should_save and self._examples.reader.kind == "images":
            # timm's processor writes no file, so one left by an earlier model would be taken for this model's.
            (folder / IMAGE_PROCESSOR_NAME).unlink(missing_ok=True)
        super()._write_model(folder, write, weights)
        if self.args.should_save:
            write_record(folder, self.record(), "model")

    def create_model_card(self, *args: Any, model_name: str | None = None, **kwargs: Any) -> None:
        """Write README.md in `output_dir`, with the measures that `results` took. Your own text there stays."""
        if self.is_world_process_zero():
            folder = Path(self.args.output_dir)
            write_model_card(folder / CARD_NAME, folder, self.record(), self.hub_model_id)

    def push_to_hub(self, *args: Any, **kwargs: Any) -> Any:
        """As in `Trainer`, after measuring the model for its card. Every process must call it."""
        self.results()
        return super().push_to_hub(*args, **kwargs)


def _suit_to_several_passes(args: PartialLabelConfig, model: nn.Module) -> None:
    # `DataParallel` would hide the last layer's features.
    use_one_gpu_per_process(args)
    # Sharing batch-norm statistics before each pass would overwrite what the last one needs for its gradient.
    args.ddp_broadcast_buffers = bool(args.ddp_broadcast_buffers)
    if args.ddp_find_unused_parameters is None and getattr(model, "returns_features", False):
        args.ddp_find_unused_parameters = False
