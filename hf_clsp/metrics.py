"""What pruning removed and what that cost (Definition 1 of the CLSP paper).

`before` and `after` hold one candidate set per row, as lists of class numbers, dataset columns or boolean
rows × classes matrices. `labels` holds each row's true class, with None or -1 where it is unknown.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from hf_clsp.core.candidates import CandidateSets, unpack_lists
from hf_clsp.core.columns import UNKNOWN_LABEL
from hf_clsp.core.errors import InputError, cause

__all__ = ["alpha", "beta", "f_score", "loss_by_class", "pruning_metrics", "set_sizes"]

_Sets = CandidateSets | np.ndarray | Iterable[Iterable[int]]
_Labels = np.ndarray | Iterable[int | None]


def alpha(before: _Sets, after: _Sets, labels: _Labels) -> float | None:
    """The share of labelled rows whose true label was removed, or None if no row is labelled.

    A row whose set never held its true label counts as labelled, but not as a loss.
    """
    return pruning_metrics(before, after, labels)["alpha"]


def beta(before: _Sets, after: _Sets) -> float:
    """All removed labels over Σ (|S| − 1), the most that could be removed. It is 0 if every set is a singleton."""
    return pruning_metrics(before, after)["beta"]


def f_score(alpha: float, beta: float, weight: float = 1.0) -> float:
    """The F-score of precision 1 − α and recall β. The paper's "F1" figures have `weight=0.5`."""
    precision = 1 - alpha
    denominator = weight**2 * precision + beta
    return (1 + weight**2) * precision * beta / denominator if denominator else 0.0


def set_sizes(sets: _Sets) -> dict[str, Any]:
    """The `mean`, `min` and `max` size, the share of `singletons`, and `counts`: the number of rows by size."""
    sizes = _as_sets(sets).sizes
    return {
        "mean": float(sizes.mean()),
        "min": int(sizes.min()),
        "max": int(sizes.max()),
        "singletons": float(np.mean(sizes == 1)),
        "counts": np.bincount(sizes).tolist(),
    }


def loss_by_class(
    before: _Sets, after: _Sets, labels: _Labels, class_names: Sequence[str] | None = None
) -> list[dict[str, Any]]:
    """For each true `class` that occurs: its `rows`, how many `lost` their true label, and that share, `alpha`."""
    return pruning_metrics(before, after, labels, class_names)["loss_by_class"] or []


def pruning_metrics(
    before: _Sets, after: _Sets, labels: _Labels | None = None, class_names: Sequence[str] | None = None
) -> dict[str, Any]:
    """Every measure at once, ready for JSON. Those that need true labels are None without them."""
    before, after = _as_sets(before), _as_sets(after)
    truth = np.full(len(before), UNKNOWN_LABEL) if labels is None else _as_labels(labels)
    if not len(before) == len(after) == len(truth):
        raise InputError(
            f"There are {len(before)} sets before pruning, {len(after)} after it and {len(truth)} labels. "
            "Give one of each per row."
        )
    if (grown := after.rows_not_within(before)).size:
        raise InputError(f"Row {grown[0]} has a candidate after pruning that it lacked before. Check their order.")

    removed, removable = len(before.values) - len(after.values), len(before.values) - len(before)
    coverage = removed / removable if removable else 0.0
    labelled = int(np.sum(truth != UNKNOWN_LABEL))
    held = before.holds(truth)
    lost = held & ~after.holds(truth)
    error = int(lost.sum()) / labelled if labelled else None
    sizes_before, sizes_after = set_sizes(before), set_sizes(after)
    return {
        "rows": len(before),
        "labelled_rows": labelled,
        "mean_candidates_before": sizes_before["mean"],
        "mean_candidates_after": sizes_after["mean"],
        "labels_removed": removed,
        "true_labels_removed": int(lost.sum()) if labelled else None,
        "beta": coverage,
        "alpha": error,
        "missing_before": (labelled - int(held.sum())) / labelled if labelled else None,
        "f1": None if error is None else f_score(error, coverage),
        "f_half": None if error is None else f_score(error, coverage, weight=0.5),
        "set_sizes_before": sizes_before,
        "set_sizes_after": sizes_after,
        "loss_by_class": _tally_losses(truth, lost, class_names) if labelled else None,
    }


def hardest_hit(metrics: dict[str, Any], most: int) -> list[dict[str, Any]]:
    """The classes that lost the largest share of their true labels."""
    losers = [entry for entry in metrics["loss_by_class"] or [] if entry["lost"]]
    return sorted(losers, key=lambda entry: -entry["alpha"])[:most]


def _tally_losses(truth: np.ndarray, lost: np.ndarray, names: Sequence[str] | None) -> list[dict[str, Any]]:
    known = truth != UNKNOWN_LABEL
    classes, position, totals = np.unique(truth[known], return_inverse=True, return_counts=True)
    if names is not None and classes[-1] >= len(names):
        raise InputError(f"There is a label {classes[-1]}, but only {len(names)} class names.")
    losses = np.bincount(position[lost[known]], minlength=len(classes))
    return [
        {"class": label if names is None else names[label], "rows": rows, "lost": loss, "alpha": loss / rows}
        for label, rows, loss in zip(classes.tolist(), totals.tolist(), losses.tolist(), strict=True)
    ]


def _as_sets(sets: _Sets) -> CandidateSets:
    if isinstance(sets, np.ndarray) and sets.ndim == 2 and sets.size:
        if sets.dtype == bool:
            sets = CandidateSets.from_mask(sets)
        elif sets.shape[1] > 2 and np.isin(sets, (0, 1)).all():
            raise InputError("A 0/1 matrix could be a mask or class numbers. Pass a mask as `matrix.astype(bool)`.")
    if not isinstance(sets, CandidateSets):
        try:
            lists = pa.array([list(row) for row in sets], pa.list_(pa.int32()))
        except (pa.ArrowException, TypeError) as error:
            raise InputError(f"Candidate sets must be lists of class numbers: {cause(error)}.") from error
        values = np.asarray(unpack_lists(lists)[1].fill_null(-1))
        if (values < 0).any():
            raise InputError("Candidate sets must be lists of class numbers, but one holds None or a negative number.")
        sets = CandidateSets.from_arrow(lists, int(values.max(initial=0)) + 1)
    if len(sets) == 0:
        raise InputError("There are no rows to measure.")
    if not sets.sizes.all():
        raise InputError(f"Row {sets.sizes.argmin()} has an empty candidate set. Every row needs a candidate.")
    return sets


def _as_labels(labels: _Labels) -> np.ndarray:
    try:
        column = pa.array(labels if isinstance(labels, np.ndarray) else list(labels), pa.int64(), from_pandas=True)
    except (pa.ArrowException, TypeError) as error:
        raise InputError(f"True labels must be class numbers: {cause(error)}.") from error
    return np.maximum(np.asarray(column.fill_null(UNKNOWN_LABEL)), UNKNOWN_LABEL)
