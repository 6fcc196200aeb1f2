"""The training split, as those who look for roles see it."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from datasets import Dataset

from hf_clsp.core.arrow_types import is_list_type, is_text
from hf_clsp.core.columns import (
    AUDIT_DRAWN,
    CANDIDATE_VOTES,
    CANDIDATES,
    CHECKED_LABEL,
    EMBEDDING,
    FEATURES,
    ORIGINAL_CANDIDATES,
    RESOLVED_COLUMNS,
    SPLIT,
    TRAIN,
    find_column,
    first_column,
    plain_name,
)
from hf_clsp.core.errors import PLACE
from hf_clsp.core.names import fold, is_placeholder, tidy, without_zero_decimal
from hf_clsp.core.numbers import as_numbers, decimal_mark
from hf_clsp.dataset.provenance import label_columns, provenance_of
from hf_clsp.dataset.tables import arrow_column, class_names, column_type, holds_fractions, is_id_column
from hf_clsp.sources.labels import can_spell_classes
from hf_clsp.sources.options import RoleOptions
from hf_clsp.sources.ways.nested import cells_of

_ROWS_TO_SAMPLE = 2000
_RESERVED = (
    *(PLACE, SPLIT, EMBEDDING, FEATURES, CANDIDATES, ORIGINAL_CANDIDATES, CANDIDATE_VOTES),
    *(CHECKED_LABEL, AUDIT_DRAWN, *RESOLVED_COLUMNS, "source_label", "source_candidates"),
    *(f"source_{name}" for name in RESOLVED_COLUMNS),
)


@dataclass(frozen=True)
class Table:
    dataset: Dataset
    options: RoleOptions
    listed: list[str] | None
    # The column that holds the true labels, unless it turns out to hold the answers.
    truth: str | None
    decimal: str | None = None
    _samples: dict[str, list[Any]] = field(default_factory=dict)

    @cached_property
    def names(self) -> list[str]:
        return [name for name in self.dataset.column_names if name != PLACE]

    @cached_property
    def open_columns(self) -> list[str]:
        """Those that are not known to be something else."""
        names = [name for name in self.names if name != self.truth and plain_name(name) not in _RESERVED]
        # `category` stays beside the `label` that was read from it.
        if self.truth and "candidates" not in provenance_of({TRAIN: self.dataset}):
            names = [name for name in names if name not in label_columns({TRAIN: self.dataset})]
        return [name for name in names if not is_id_column(self.dataset, name)]

    @cached_property
    def classes(self) -> list[str]:
        """The user's list, or else the classes that occur as true labels."""
        if self.listed or self.truth is None or not self.is_simple(self.truth):
            return self.listed or []
        values = self.column(self.truth).drop_null().unique().to_pylist()
        names = class_names(self.dataset, self.truth) or [without_zero_decimal(tidy(str(each))) for each in values]
        return [name for name in names if not is_placeholder(name) and name != "-1"]

    def find(self, *usual: str) -> str | None:
        return first_column(usual, self.names)

    def has(self, *names: str) -> bool:
        return all(find_column(name, self.names) for name in names)

    def matching(self, pattern: str) -> list[str]:
        matches = re.compile(pattern, re.IGNORECASE).fullmatch
        return [name for name in self.names if matches(name) or matches(name.replace(" ", "_"))]

    def column(self, name: str) -> pa.ChunkedArray:
        return arrow_column(self.dataset, name)

    def sample(self, name: str) -> list[Any]:
        """The first cells that are not empty, with JSON text parsed."""
        if name not in self._samples:
            cells = cells_of(self.column(name).drop_null()[:_ROWS_TO_SAMPLE])
            self._samples[name] = [value for value in cells if value not in ([], {}, "")]
        return self._samples[name]

    def words(self, name: str) -> list[str]:
        """The sample as labels that can be compared."""
        words = [without_zero_decimal(tidy(str(value))) for value in self.sample(name)]
        return [fold(word) for word in words if not is_placeholder(word)]

    def numbers(self, names: Sequence[str]) -> np.ndarray:
        """The first rows of these columns, with NaN where there is no number."""
        columns = [self.column(name)[:_ROWS_TO_SAMPLE] for name in names]
        mark = decimal_mark(columns, self.decimal)
        numbers = np.stack([np.asarray(as_numbers(column, mark).fill_null(np.nan)) for column in columns], axis=1)
        return np.where(np.isinf(numbers), np.nan, numbers)

    def is_simple(self, name: str) -> bool:
        return can_spell_classes(column_type(self.dataset, name))

    def without_measurements(self, names: Iterable[str]) -> list[str]:
        """A wide table has thousands of those, and they are quick to tell."""
        return [name for name in names if name not in self._measurements]

    @cached_property
    def _measurements(self) -> set[str]:
        return {name for name in self.names if holds_fractions(self.dataset, name)}

    def holds_lists(self, name: str) -> bool:
        return not self.is_simple(name) or any(isinstance(value, list | dict) for value in self.sample(name))

    def is_nested(self, name: str) -> bool:
        """Whether it holds objects, or lists inside lists."""
        kind = column_type(self.dataset, name)
        if not is_text(kind):
            return pa.types.is_nested(kind.value_type if is_list_type(kind) else kind)
        is_code = pc.match_substring_regex(
            self.column(name), r"""^\s*(\[\s*)?\{\s*('[^']*'|"[^"]*"|-?\d+)\s*:|^\s*\[\s*[\[(]['"\d]"""
        )
        return bool(pc.any(is_code).as_py())

    def is_prose(self, name: str) -> bool:
        """Whether it holds sentences that seldom repeat, as a text does and labels do not."""
        if not is_text(column_type(self.dataset, name)) or name in self._measurements:
            return False
        texts = [value for value in self.sample(name) if isinstance(value, str)]
        long = {text for text in texts if text.count(" ") > 3 and not re.search(r"[|;]|(,.*){2}[^.!?]$", text)}
        return 2 * sum(text in long for text in texts) > len(texts) and len(long) > min(len(texts) // 10, 100)

    def varies(self, name: str, *, within: str) -> bool:
        """Whether two rows of one item differ in this column."""
        if (item := self.find(within)) is None or not self.is_simple(name):
            return False
        pairs = pa.table({"item": self.column(item), "value": self.column(name)}).drop_null()
        return len(pairs.group_by(["item", "value"]).aggregate([])) > len(pc.unique(pairs["item"]))

    def aligns(self, first: str, second: str) -> bool:
        """Whether both hold lists, of the same length in each row."""
        pairs = list(zip(self.sample(first), self.sample(second), strict=False))
        return bool(pairs) and all(isinstance(a, list) and isinstance(b, list) and len(a) == len(b) for a, b in pairs)

    def count_distinct(self, *names: str, where: str | None = None) -> int:
        """Of the rows, or those with a value in `where`."""
        columns = {name: self.column(name) for name in names}
        rows = pa.table(columns).filter(self.column(where).is_valid()) if where else pa.table(columns)
        return len(rows.group_by(list(columns), use_threads=False).aggregate([]))

    def without_named_answers(self) -> Self:
        """For a user who named the column that holds all of a tool's questions."""
        return replace(self, options=replace(self.options, candidates_column=None))

    def repeats(self, name: str) -> bool:
        return len(pc.unique(self.column(name))) < len(self.dataset)


def objects_in(values: Iterable[Any]) -> list[dict[Any, Any]]:
    """The objects that these cells are, or list."""
    items = (item for value in values for item in (value if isinstance(value, list) else [value]))
    return [item for item in items if isinstance(item, dict)]
