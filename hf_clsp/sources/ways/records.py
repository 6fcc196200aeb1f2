"""Votes that a function finds in each row's cells, for all that is too nested for whole columns to be read at once."""

import ast
import json
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from datasets import ClassLabel, Dataset

from hf_clsp.core.arrow_types import is_text
from hf_clsp.core.errors import InputError, cell
from hf_clsp.core.vectors import chunks
from hf_clsp.plumbing.progress import progress
from hf_clsp.plumbing.tables import arrow_column
from hf_clsp.sources.labels import Labels, Spelling, spell
from hf_clsp.sources.ways.way import Context, Way

_ROWS_PER_BATCH = 1000
# NumPy prints `['cat' 'dog']` and `[7 3 0]`.
_NO_COMMAS = re.compile(r"(?<=')\s+(?=')|(?<=[\d.])\s+(?=-?\d)(?=[^'\"]*$)")
_NUMPY_SCALAR = re.compile(r"np\.\w+\(([^()]*)\)")


class Vote(NamedTuple):
    label: Spelling
    voter: object = None
    # A model's score or, without a voter, a count.
    score: float | None = None


class NotUnderstood(Exception):
    """Its text completes "Column c, row r holds X, ..."."""


@dataclass(frozen=True)
class Records(Way):
    # Takes one cell of each column, with JSON text parsed.
    parse: Callable[..., Iterable[Vote]]
    is_ordered: bool = False

    def read(self, dataset: Dataset, context: Context) -> Labels:
        name, split = self.columns[0], context.split
        rows: list[int] = []
        votes: list[Vote] = []
        with progress(f"Reading {name}", len(dataset)) as bar:
            for row, cells in enumerate(
                zip(*(cells_of(arrow_column(dataset, each)) for each in self.columns), strict=True)
            ):
                try:
                    votes += [vote for vote in self.parse(*cells) if _is_given(vote)]
                except NotUnderstood as problem:
                    raise InputError(f"{cell(name, split, row)} holds {cells[0]!r:.80}, {problem}") from None
                except (AttributeError, KeyError, TypeError, RecursionError) as error:
                    raise InputError(
                        f"{cell(name, split, row)} holds {cells[0]!r:.80}, which does not have the layout of "
                        f"{self.role} that was expected. Correct that value, or name another column."
                    ) from error
                rows += [row] * (len(votes) - len(rows))
                bar.update()
        values = _as_array([vote.label for vote in votes])
        declared = _declared_classes(dataset.info.features[name]) if pa.types.is_integer(values.type) else None
        labels = spell(values, np.arange(len(votes)), name, split, context.classes or (), declared)
        scores = np.array([vote.score for vote in votes], dtype=np.float64)[labels.rows]
        labels = labels.by_each(_as_array([vote.voter for vote in votes]), labels.rows)
        return replace(
            labels, rows=np.array(rows, dtype=np.int64)[labels.rows], scores=scores, is_ordered=self.is_ordered
        )


def cells_of(column: pa.ChunkedArray) -> Iterator[Any]:
    """Python values, with a list or an object in place of a text that spells one."""
    for rows in chunks(len(column), _ROWS_PER_BATCH):
        values = column[rows].to_pylist()
        yield from map(_parsed, values) if is_text(column.type) else values


def _parsed(text: str | None) -> Any:
    if text is None or not (bare := text.strip()).startswith(("[", "{")):
        return text
    try:
        return json.loads(bare)
    except (ValueError, RecursionError):
        pass
    try:
        with warnings.catch_warnings(action="ignore"):
            value = ast.literal_eval(_NO_COMMAS.sub(", ", _NUMPY_SCALAR.sub(r"\1", bare)))
    except (SyntaxError, TypeError, ValueError, RecursionError, MemoryError):
        return text
    return sorted(value, key=str) if isinstance(value, set) else value


def _is_given(vote: Vote) -> bool:
    if not isinstance(vote.label, str | int | float | None):
        raise NotUnderstood("in which a label is not one class name or number. Correct that value.")
    if vote.score is not None and not (isinstance(vote.score, int | float) and np.isfinite(vote.score)):
        raise NotUnderstood(f"in which the score {vote.score!r:.20} is not a finite number. Correct that value.")
    return vote.label is not None


def _as_array(values: list[Any]) -> pa.Array:
    try:
        return pa.array(values) if len(set(map(type, values)) - {type(None)}) < 2 else _as_texts(values)
    except (pa.ArrowException, OverflowError):
        return _as_texts(values)


def _as_texts(values: list[Any]) -> pa.Array:
    return pa.array([None if value is None else str(value) for value in values], pa.string())


def _declared_classes(feature: Any) -> list[str] | None:
    """Those of a `ClassLabel` at any depth."""
    if isinstance(feature, ClassLabel):
        return list(feature.names)
    inner = feature.values() if isinstance(feature, dict) else [feature.feature] if hasattr(feature, "feature") else []
    return next(filter(None, map(_declared_classes, inner)), None)
