"""Measure a model during and after training. This is the only part of a trainer that reads true labels."""

from typing import Any

import numpy as np
import torch
from accelerate.utils import gather_object, send_to_device
from torch import Tensor, nn
from transformers import EvalPrediction

from hf_clsp.core.columns import TRAIN, UNKNOWN_LABEL
from hf_clsp.core.errors import InputError
from hf_clsp.core.methods import ACCURACIES, HELD_OUT_MEASURES
from hf_clsp.training.checkpoints import snapshot
from hf_clsp.training.columns import as_dataset, holds_splits, read_checked_sets, read_true_labels
from hf_clsp.training.data import Examples
from hf_clsp.training.functional import best_candidate, set_likelihood_loss
from hf_clsp.training.loop import MethodLoop
from hf_clsp.training.scoring import Summary, held_out_scores, score_rows, share_correct


class MeasuredLoop(MethodLoop):
    """The side of `PartialLabelTrainer` that evaluates."""

    _classes: list[str]
    # The training rows on which an epoch, a checkpoint or settings are chosen.
    _held_out: Examples | None

    def _set_up_evaluation(self, given: Any) -> None:
        splits = given if holds_splits(given) else {None: given}
        self._test_split = next((name or getattr(rows, "split", None) for name, rows in splits.items()), None)
        self._evaluated = [(rows, self._read_to_evaluate(rows)) for rows in splits.values() if rows is not None]

    def transductive_accuracy(self) -> float | None:
        """The share of labelled training rows whose best candidate, by the model as it is, is the true label.

        Rows with a `checked_label` do not count, because training was given their answer.
        """
        return self._transductive_accuracy(together=False)

    def _measure_epoch(self) -> None:
        if self.state.is_hyper_param_search:
            # A trial is judged by its evaluations, as in `Trainer`.
            return
        self._share_buffers()
        measures = self._accuracies() if self.args.measure_epochs else {}
        if (held_out := self._held_out_sets()) is not None:
            measures |= {name: float(scores.mean()) for name, scores in self._set_scores(held_out).items()}
        if measures:
            epoch = int(self.state.epoch) if float(self.state.epoch).is_integer() else self.state.epoch
            self.state.log_history.append({"epoch": epoch, "step": self.state.global_step, "measures": measures})
            if self._chosen_epoch() == epoch and not self.args.load_best_model_at_end:
                with self._adjusted():
                    self._chosen = snapshot(self.model)

    def held_out_scores(self) -> dict[str, np.ndarray]:
        """Each held-out row's part in the two measures that `choose_by` can name. Every process must call it."""
        if self._held_out is None:
            raise InputError("No rows are held out. Set choose_by in the config, for example to 'covering_rate'.")
        return self._set_scores(self._held_out)

    def _set_scores(self, examples: Examples) -> dict[str, np.ndarray]:
        scores = self._score(examples, lambda logits, batch: held_out_scores(logits, batch["candidates"]))
        return dict(zip(HELD_OUT_MEASURES, scores.T.astype(float), strict=True))

    def _held_out_sets(self) -> Examples | None:
        """The held-out tenth, or else test rows that have sets and no true labels."""
        if self._held_out is not None or not (self.args.measure_epochs and self._evaluated):
            return self._held_out
        test = self._evaluated[0][1]
        return test if test.sets is not None and (test.labels == UNKNOWN_LABEL).all() else None

    def _by_epoch(self) -> list[dict[str, Any]]:
        return [{"epoch": each["epoch"]} | each["measures"] for each in self.state.log_history if "measures" in each]

    def _chosen_epoch(self) -> float | None:
        """Among equals the latest, since the covering rate of large sets is soon at its top."""
        if self.args.load_best_model_at_end:
            step = int(str(self.state.best_model_checkpoint or 0).rpartition("-")[2])
            return next((entry["epoch"] for entry in self.state.log_history if entry["step"] == step), None)
        entries = [entry for entry in reversed(self._by_epoch()) if self.args.choose_by in entry]
        return max(entries, key=lambda entry: entry[self.args.choose_by])["epoch"] if entries else None

    def _accuracies(self) -> dict[str, float | None]:
        test = None
        if self._evaluated and ((examples := self._evaluated[0][1]).labels != UNKNOWN_LABEL).any():
            test = share_correct(self._score(examples, lambda logits, _: logits.argmax(dim=-1)), examples.labels)
        return dict(zip(ACCURACIES, (test, self._transductive_accuracy(together=True)), strict=True))

    def _unseen_true_labels(self) -> np.ndarray:
        """Of the rows that are trained on."""
        return np.where(
            self._targets.is_checked, UNKNOWN_LABEL, read_true_labels(self.train_dataset, TRAIN, self._classes)
        )

    def _transductive_accuracy(self, *, together: bool) -> float | None:
        labels = self._unseen_true_labels()
        return None if (labels == UNKNOWN_LABEL).all() else share_correct(self._best_candidates(together), labels)

    def _best_candidates(self, together: bool = True) -> np.ndarray:
        if len((sets := self._targets.sets).values) == len(sets):
            return sets.values
        return self._score(self._examples, lambda logits, batch: best_candidate(logits, batch["candidates"]), together)

    def _score(self, examples: Examples, summary: Summary, together: bool = True) -> np.ndarray:
        """`together`, each process takes its share of the rows, and all get the whole result."""
        self._watch.require_finite_losses()
        rows, together = np.arange(len(examples)), together and self.args.world_size > 1
        rows = np.array_split(rows, self.args.world_size)[self.args.process_index] if together else rows
        with self._adjusted():
            parts = score_rows(self.model, examples, rows, self.args.eval_batch_size, summary)
        return np.concatenate(gather_object(parts) if together else parts)

    # Trainer's evaluation.

    def evaluation_loop(self, dataloader: Any, *args: Any, **kwargs: Any) -> Any:
        """As in `Trainer`, on the model as it would be saved, and without disturbing training's random numbers."""
        self._watch.require_finite_losses()
        self._share_buffers()
        # A DataLoader draws a random number, which a run resumed from just before it would not.
        with torch.random.fork_rng(devices=[]), self._adjusted():
            output = super().evaluation_loop(dataloader, *args, **kwargs)
        # Once in each evaluation, under one name however many splits it has: callbacks look for them there.
        is_first = dataloader.dataset is (self._evaluated[0][1] if self._evaluated else self._held_out)
        if self._held_out is not None and is_first and kwargs.get("metric_key_prefix", "eval").startswith("eval"):
            output.metrics.update({f"eval_{name}": float(each.mean()) for name, each in self.held_out_scores().items()})
        return output

    @torch.no_grad()
    def prediction_step(
        self, model: nn.Module, inputs: dict[str, Any], prediction_loss_only: bool, ignore_keys: Any = None
    ) -> tuple[Tensor | None, Tensor | None, Tensor | None]:
        """The loss here is the same for every method: that of the sets' likelihood, which needs no state."""
        batch = send_to_device(inputs, self.args.device)
        logits = model(**batch["inputs"]).logits
        loss = set_likelihood_loss(logits, batch["candidates"]).mean() if "candidates" in batch else None
        # For `include_for_metrics`, Trainer looks for the model's input at the top of the batch.
        inputs.update(batch["inputs"])
        return (loss, None, None) if prediction_loss_only else (loss, logits, batch["true_labels"])

    def _examples_of(self, dataset: Any, is_training: bool) -> Examples:
        if is_training:
            return self._examples
        if isinstance(dataset, Examples):
            return dataset
        known = next((examples for rows, examples in self._evaluated if rows is dataset), None)
        return self._read_to_evaluate(dataset) if known is None else known

    def _read_to_evaluate(self, given: Any) -> Any:
        column, reader = self.args.candidates_column, self._examples.reader
        dataset = as_dataset(given, "The data to evaluate", column, self._classes)
        split = str(dataset.split or "evaluation")
        sets = read_checked_sets(dataset, column, split, self._classes) if column in dataset.column_names else None
        labels = read_true_labels(dataset, split, self._classes)
        return self._examples.alike(reader.read(dataset, split), sets, labels)


def accuracy_metric(prediction: EvalPrediction) -> dict[str, float]:
    accuracy = share_correct(prediction.predictions.argmax(axis=-1), prediction.label_ids)
    return {} if accuracy is None else {"accuracy": accuracy}
