"""Votes inside lists and objects, read cell by cell: `[{"annotator": 1, "label": "cat"}]`, `{"ann": "cat"}`."""

import ast
import json
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from datasets import ClassLabel, Dataset

from hf_clsp.core.arrow_types import is_text
from hf_clsp.core.columns import plain_name
from hf_clsp.core.errors import InputError, cell
from hf_clsp.core.vectors import chunks
from hf_clsp.dataset.tables import arrow_column
from hf_clsp.runtime.progress import progress
from hf_clsp.sources.labels import Labels, Spelling, spell
from hf_clsp.sources.names import (
    ANSWER_NAMES,
    MODEL_NAMES,
    NO_VOTE_FLAGS,
    NO_VOTE_STATUSES,
    SCORE_NAMES,
    SCORES_NAMES,
    VOTER_NAMES,
    VOTERS_NAMES,
)
from hf_clsp.sources.ways.way import Context, Role, Way

_ROWS_PER_BATCH = 1000
# NumPy prints `['cat' 'dog']` and `[7 3 0]`.
_NO_COMMAS = re.compile(r"(?<=')\s+(?=')|(?<=[\d.])\s+(?=-?\d)(?=[^'\"]*$)")
_NUMPY_SCALAR = re.compile(r"np\.\w+\(([^()]*)\)")
_LABEL_KEYS = ("label", "labels", *ANSWER_NAMES, *(f"{name}s" for name in ANSWER_NAMES), "value", "prediction")
_VOTER_KEYS = (*VOTER_NAMES, *VOTERS_NAMES, "completed_by", "author", "by", *MODEL_NAMES)
_NO_LABEL = 'in which no key names the label. Call that key "label".'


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
    are_denials: bool = False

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
        labels = spell(values, np.arange(len(votes)), name, split, context.classes or (), declared, are_votes=True)
        scores = np.array([vote.score for vote in votes], dtype=np.float64)[labels.rows]
        labels = labels.by_each(_as_array([vote.voter for vote in votes]), labels.rows)
        return replace(
            labels,
            rows=np.array(rows, dtype=np.int64)[labels.rows],
            scores=scores,
            is_ordered=self.is_ordered,
            are_denials=self.are_denials,
        )


def cells_of(column: pa.ChunkedArray) -> Iterator[Any]:
    """Python values, with a list or an object in place of a text that spells one."""
    for rows in chunks(len(column), _ROWS_PER_BATCH):
        values = column[rows].to_pylist()
        yield from map(parsed, values) if is_text(column.type) else values


def parsed(text: str | None) -> Any:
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


class Keys(NamedTuple):
    """The keys of an object that has a vote's parts."""

    label: str | None
    voter: str | None
    score: str | None
    tally: str | None
    status: str | None
    cancelled: str | None
    # A score that may be a person's confidence, which is not kept.
    confidence: str | None


@lru_cache(maxsize=1024)
def _keys(names: tuple[Any, ...]) -> Keys:
    key_of = {plain_name(str(name)): name for name in names}

    def first(*usual: str) -> str | None:
        return next((key_of[name] for name in usual if name in key_of), None)

    label, voter = first(*_LABEL_KEYS), first(*_VOTER_KEYS)
    if label is None and voter and len(rest := [name for name in names if name != voter]) == 1:
        label = rest[0]
    # A person's confidence is no model's score.
    is_person = voter is not None and plain_name(voter) not in ("voter", *MODEL_NAMES)
    score = None if is_person else first(*SCORE_NAMES, *SCORES_NAMES, *["confidence"] * (voter is None))
    tally = first("count", "votes", "n") if voter is None else None
    confidence = first(*SCORE_NAMES, *SCORES_NAMES, "confidence")
    return Keys(
        label, voter, score, tally if tally != label else None, first("status"), first(*NO_VOTE_FLAGS), confidence
    )


def keys_of(record: dict[Any, Any]) -> Keys | None:
    """None for an object whose keys are classes or voters. A class may be called `answer` or `user_name` too."""
    keys = _keys(tuple(record))
    if _has_only_classes(record, keys):
        return None
    if keys.voter or (keys.label and (keys.score or keys.tally or not is_plain_number(record[keys.label]))):
        return keys
    return keys if keys.label and len(record) == 1 else None


def _has_only_classes(record: dict[Any, Any], keys: Keys) -> bool:
    """Neither a voter nor a label is a fraction, a voter's object has a label, and only shares add up to 1."""
    if isinstance(record.get(keys.voter or keys.label), str) or len(record) < 2:
        return False
    numbers = [value for value in record.values() if value is not None]
    if not all(map(is_plain_number, numbers)):
        return False
    are_shares = len(numbers) > 2 and all(isinstance(each, float) for each in numbers) and abs(sum(numbers) - 1) < 0.01
    has_fraction = any((record.get(key) or 0) % 1 for key in (keys.voter, keys.label))
    return are_shares or has_fraction or (keys.voter is not None and keys.label is None)


@dataclass(frozen=True)
class Nested:
    """Finds the votes in one cell."""

    # The voter of scores that name none.
    model: str
    # What the numbers in `{"a": 2, "b": 0}` are: class numbers of voters, counts of classes, or their scores.
    numbers: Role = Role.VOTES

    def __call__(self, value: Any, voter: Any = None, score: Any = None, status: Any = None) -> Iterator[Vote]:
        """Further arguments may be lists with a place for each item of `value`."""
        if isinstance(value, list | tuple):
            yield from self._in_list(value, voter, score, status)
        elif str(status).lower() in NO_VOTE_STATUSES:
            return
        elif isinstance(value, dict):
            yield from self._in_object(value, voter)
        else:
            score = score[0] if isinstance(score, list) and len(score) == 1 else score
            yield Vote(value, self.model if voter is None and score is not None else voter, score)

    def side_by_side(self, labels: Any, voters: Any) -> Iterator[Vote]:
        """For two columns, which may both be texts such as `cat,dog` and `ann,bo`."""
        return self(
            *(re.split(r"\s*[,|;]\s*", cell.strip()) if isinstance(cell, str) else cell for cell in (labels, voters))
        )

    def _in_list(self, items: Any, *beside: Any) -> Iterator[Vote]:
        if len(items) == 2 and isinstance(items[0], str | int) and isinstance(items[1], float):
            yield from self(items[0], beside[0], items[1])
            return
        if any(map(is_plain_number, items)) and any(isinstance(item, str) for item in items):
            raise NotUnderstood("in which a list has both names and numbers. Only labels of whole rows can be read.")
        if odd := next((each for each in beside if isinstance(each, list) and len(each) != len(items)), None):
            raise NotUnderstood(f"and beside it stands {odd!r:.60}. The two lists need the same length.")
        for place, item in enumerate(items):
            if isinstance(item, dict) and not keys_of(item) and sum(isinstance(v, str) for v in item.values()) > 1:
                raise NotUnderstood(_NO_LABEL)
            yield from self(item, *(each[place] if isinstance(each, list) and each else each for each in beside))

    def _in_object(self, record: dict[Any, Any], voter: Any) -> Iterator[Vote]:
        if (keys := keys_of(record)) is None and isinstance(record.get("name"), str):
            yield Vote(record["name"], voter)
        elif keys is None and voter is not None and any(isinstance(value, str) for value in record.values()):
            raise NotUnderstood(_NO_LABEL)
        elif keys is None:
            for key, value in record.items():
                yield from self._under_key(key, value, voter) if value is not None else ()
        elif record.get("start") is not None and record.get("end") is not None:
            raise NotUnderstood("which labels a span. Only labels of whole rows can be read.")
        elif keys.label is None:
            raise NotUnderstood(_NO_LABEL)
        elif keys.tally:
            yield from self._counted(record[keys.label], record[keys.tally])
        elif not record.get(keys.cancelled):
            score = record.get(keys.confidence if self.numbers == Role.SCORES else keys.score)
            yield from self(
                record[keys.label],
                voter if record.get(keys.voter) is None else record[keys.voter],
                score,
                record.get(keys.status),
            )

    def _under_key(self, key: Any, value: Any, voter: Any) -> Iterator[Vote]:
        if isinstance(value, bool):
            yield from self(key if value else None, voter)
        elif not is_plain_number(value) or self.numbers == Role.VOTES:
            yield from self(value, key)
        else:
            yield from self._counted(key, value) if self.numbers == Role.COUNTS else self(key, voter, value)

    def _counted(self, label: Any, count: Any) -> Iterator[Vote]:
        if not is_plain_number(count) or count < 0 or count % 1:
            raise NotUnderstood(f"in which {count!r:.20} is not a count of votes. For scores, give --scores-column.")
        if count:
            yield Vote(label, None, count)


def is_plain_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)
