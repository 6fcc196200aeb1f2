"""Cross-validation of pruned or resolved data. Both steps are redone in each fold, without its held-out rows."""

from typing import Any

import numpy as np
from datasets import Dataset

from hf_clsp.api.prune import prune
from hf_clsp.core.columns import CANDIDATES, LABEL, ORIGINAL_CANDIDATES, TRAIN, UNKNOWN_LABEL
from hf_clsp.core.errors import InputError, option
from hf_clsp.core.plugins import names_a_class
from hf_clsp.core.seeds import random_stream
from hf_clsp.dataset.label_tables import is_resolved
from hf_clsp.dataset.provenance import provenance_of
from hf_clsp.dataset.tables import (
    Splits,
    class_names,
    read_labels,
    read_sets,
    sets_column,
    with_columns,
    without_columns,
)
from hf_clsp.experiments.label_kinds import is_pruned
from hf_clsp.resolving.resolve import resolve_again
from hf_clsp.runtime.progress import progress

HELD_OUT = "held out"
_PRUNING_SETTINGS = ("method", "k", "tau", "ties", "index", "seed", "coverage")


class Folds:
    """Every row is held out in one fold. The rows with a true label are shared evenly between the folds."""

    def __init__(self, train: Dataset, count: int, seed: int) -> None:
        if len(train) < 2 * count:
            raise InputError(
                f"{count} folds need at least {2 * count} rows, and there are {len(train)}. Use fewer folds."
            )
        if provenance_of({TRAIN: train}).get("embedding", {}).get("trained", {}).get("reads_true_labels"):
            raise InputError(
                "The encoder of these embeddings was trained on the true labels of all rows, so no row can be held "
                f"out. Leave out {option('folds')}, or use another encoder."
            )
        self._train, self._pruning = train, _pruning_settings(train) if is_pruned(train) else None
        is_labelled = read_labels(train) != UNKNOWN_LABEL
        self.has_true_labels = bool(is_labelled.sum() >= count)
        order = random_stream(seed, "comparison folds").permutation(len(train))
        self._fold_of = np.empty(len(train), dtype=np.int64)
        self._fold_of[order[np.argsort(is_labelled[order], kind="stable")]] = np.arange(len(train)) % count

    def splits(self, fold: int, *, with_true_labels: bool) -> Splits:
        is_held = self._fold_of == fold
        with progress("Dividing the rows", len(is_held)):
            train, held = (_unpruned(self._train, np.flatnonzero(rows)) for rows in (~is_held, is_held))
        if self._pruning is not None:
            settings: dict[str, Any] = self._pruning | {"k": min(self._pruning["k"], len(train) - 1)}
            train = prune(train, **settings).dataset
        if is_resolved(self._train):
            train = resolve_again({TRAIN: train}, keep_min_accuracy=False).splits[TRAIN]
        return {TRAIN: train, HELD_OUT: held if with_true_labels else without_columns(held, LABEL)}


def _unpruned(train: Dataset, numbers: np.ndarray) -> Dataset:
    rows = train.select(numbers, keep_in_memory=True).flatten_indices(keep_in_memory=True)
    original = read_sets(rows, ORIGINAL_CANDIDATES)
    return with_columns(rows, sets_column(CANDIDATES, original, class_names(rows, CANDIDATES) or []))


def _pruning_settings(train: Dataset) -> dict[str, Any]:
    stored = provenance_of({TRAIN: train}).get("pruning", {}).get("settings")
    # A stored folder must never make us import code that it names.
    if not stored or names_a_class(stored.get("method")):
        reason = "was pruned with a score of your own" if stored else "does not record how it was pruned"
        raise InputError(
            f"Pruning must be redone in each fold, but the data {reason}. Leave out {option('folds')}, or prune it "
            "again with one of our methods."
        )
    settings = {name: stored[name] for name in _PRUNING_SETTINGS if stored.get(name) is not None}
    if "coverage" in settings:
        settings.pop("tau", None)
    elif stored.get("max_error") is not None and "tau" not in settings:
        # An error budget reads true labels. The folds remove the share of labels that it allowed.
        before, after = (read_sets(train, column).sizes - 1 for column in (ORIGINAL_CANDIDATES, CANDIDATES))
        settings["coverage"] = float(1 - after.sum() / before.sum())
    return settings
