"""Sets from a model's scores: the top k, or those above a threshold."""

import re

import numpy as np
import pyarrow as pa
from datasets import Dataset

from hf_clsp.core.candidates import CandidateSets
from hf_clsp.core.columns import CANDIDATES, TRAIN, choose_column, plain_name
from hf_clsp.core.errors import InputError, listing, option
from hf_clsp.core.vectors import read_numbers, read_vectors
from hf_clsp.plumbing.progress import notify
from hf_clsp.plumbing.tables import Splits, arrow_column, class_names, holds_numbers, sets_column
from hf_clsp.sources.options import SourceOptions
from hf_clsp.sources.sets.columns import (
    classes_of_columns,
    columns_of_classes,
    find_all,
    open_columns,
    truth_column,
    with_sets,
)

_LIST_NAMES = ("scores", "probabilities", "probs", "logits")
_SCORE_NAME = re.compile(r"(^|_)(score|prob|proba|probability|logit|p)(_|\d|$)")


def best_scores(scores: np.ndarray, top_k: int | None, threshold: float | None) -> CandidateSets:
    """Classes among the `top_k` and above the `threshold`. A row's best always stays; ties go to the lower class."""
    kept = np.ones(scores.shape, dtype=bool) if threshold is None else scores > threshold
    if top_k is not None:
        np.put_along_axis(kept, np.argsort(-scores, axis=1, kind="stable")[:, top_k:], False, axis=1)
    kept[np.arange(len(scores)), scores.argmax(axis=1)] = True
    return CandidateSets.from_mask(kept)


def sets_from_scores(splits: Splits, options: SourceOptions, classes: list[str] | None) -> tuple[Splits, list[str]]:
    """Also returns the columns that held the scores."""
    train = splits[TRAIN]
    whole = choose_column(options.scores_column, _LIST_NAMES, train.column_names, "scores_column")
    class_of = {} if whole else _score_columns(train, options, classes)
    truth = truth_column(train, options)
    classes = classes or (class_names(train, truth) if truth else None)

    def convert(split: str, dataset: Dataset) -> Dataset:
        if (columns := find_all([whole] if whole else list(class_of), dataset, split)) is None:
            return dataset
        if whole:
            scores, names = _from_one_column(arrow_column(dataset, columns[0]), columns[0], split, classes)
        else:
            scores = np.stack([read_numbers(arrow_column(dataset, name), name, split) for name in columns], axis=1)
            names = list(class_of.values())
        return with_sets(dataset, sets_column(CANDIDATES, best_scores(scores, options.top_k, options.threshold), names))

    return {split: convert(split, dataset) for split, dataset in splits.items()}, [whole] if whole else list(class_of)


def _score_columns(dataset: Dataset, options: SourceOptions, classes: list[str] | None) -> dict[str, str]:
    """Each score column and its class. Only columns that are merely numbered are matched to classes by position."""
    if classes and (found := columns_of_classes(classes, dataset.column_names)):
        return found
    numeric = [name for name in open_columns(dataset, options) if holds_numbers(dataset, name)]
    columns = [name for name in numeric if _SCORE_NAME.search(plain_name(name))]
    columns = columns if len(columns) > 1 else _alike_columns(dataset, numeric)
    class_of = classes_of_columns(columns)
    is_numbered = all(re.fullmatch(r"[a-z]{0,6}\d+", name) for name in class_of.values())
    if not columns or (classes and not (is_numbered and len(classes) == len(columns))):
        raise InputError(
            f"Cannot tell which of the columns {listing(numeric or dataset.column_names)} are scores. Name a column of "
            f"lists with {option('scores_column')}, or list the classes, as their columns are called, with --classes."
        )
    notify(f"The scores are read from {listing(columns)}. --classes chooses other columns.")
    return dict(zip(columns, classes, strict=True)) if classes else class_of


def _alike_columns(dataset: Dataset, numeric: list[str]) -> list[str]:
    """The first or last columns that add up to one; or else all, if they could be one model's scores."""
    if len(numeric) < 2:
        return []
    sample = np.stack(
        [read_numbers(arrow_column(dataset, name).slice(0, 1000), name, TRAIN) for name in numeric], axis=1
    )
    for step in (1, -1):
        totals = sample[:, ::step].cumsum(axis=1)
        if (complete := np.flatnonzero((np.abs(totals - 1) < 0.05).all(axis=0))).size and complete[-1] > 0:
            count = complete[-1] + 1
            # Columns that add next to nothing are rare classes, or else features.
            if count == len(numeric) or (np.abs(totals[:, count - 1] - 1) < 0.011).all():
                return numeric[::step][:count][::step]
    is_share, is_whole = ((sample >= 0) & (sample <= 1)).all(axis=0), (sample % 1 == 0).all(axis=0) & sample.any(axis=0)
    differ = (is_share.sum() > 1 and not is_share.all()) or (is_whole.any() and not is_whole.all() and len(sample) > 1)
    return [] if differ else numeric


def _from_one_column(
    column: pa.ChunkedArray, name: str, split: str, classes: list[str] | None
) -> tuple[np.ndarray, list[str]]:
    """Lists in class order, or objects such as {"cat": 0.7, "dog": 0.3}, where a class left out has no chance."""
    if pa.types.is_struct(column.type):
        parts = [read_numbers(part.cast(pa.float64()).fill_null(-1e300), name, split) for part in column.flatten()]
        return np.stack(parts, axis=1), [field.name for field in column.type]
    scores = read_vectors(column, name, split, np.float64)
    if classes and len(classes) != scores.shape[1]:
        raise InputError(f"Column {name!r} has {scores.shape[1]} scores a row, but there are {len(classes)} classes.")
    return scores, classes or [str(number) for number in range(scores.shape[1])]
