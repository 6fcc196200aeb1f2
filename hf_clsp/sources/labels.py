"""The labels that some columns give, as they are spelled there."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from datasets import Dataset

from hf_clsp.core.arrow_types import is_number, is_text
from hf_clsp.core.errors import InputError, cell
from hf_clsp.core.names import is_placeholder, tidy
from hf_clsp.core.votes import NO_VOTER
from hf_clsp.dataset.tables import arrow_column, class_names
from hf_clsp.runtime.messages import logger

Spelling = str | int | float
# What programs and spreadsheets write in place of an answer.
_NO_LABEL = re.compile(
    r"[\[<(_]*(no[ _-]?(label|vote|prediction)|unlabell?ed|abstain(ed)?|n/a|n\.a\.?|pars(e|ing)[ _-]?(error|failed)|"
    r"#(value!|ref!|name\?|div/0!))[\]>)_]*",
    re.IGNORECASE,
)


@dataclass(frozen=True, eq=False)
class Labels:
    """Label i is `spellings[codes[i]]`, and belongs to row `rows[i]` of one split. Blank labels are left out.

    These are votes before the classes are known: `voters` and `scores` mean what they do in `Votes`.
    """

    column: str
    split: str
    rows: np.ndarray
    codes: np.ndarray
    spellings: list[Spelling]
    # A class list of the column's own, such as a `ClassLabel`, in which numbers are positions.
    declared_classes: list[str] | None = None
    voters: np.ndarray | None = None
    voter_names: Sequence[str] = ()
    scores: np.ndarray | None = None
    # The row of the table as it was read, where that is not `rows[i]`.
    origins: np.ndarray | None = None
    # Whether -1 may stand for "no label". In a list of candidates it is a mistake.
    may_be_unknown: bool = True
    # Whether the spellings came in an order that the classes should keep, as the keys of an object do.
    is_ordered: bool = False
    # Whether voters gave them, as opposed to bare sets and true labels.
    are_votes: bool = False
    # Whether each says that its row is not of that class.
    are_denials: bool = False

    def first_use(self, code: int) -> str:
        rows = self.rows if self.origins is None else self.origins
        return cell(self.column, self.split, rows[np.argmax(self.codes == code)] if len(rows) else 0)

    def keep(self, kept: np.ndarray) -> Self:
        """Spellings that are then out of use go too."""
        if kept.all():
            return self
        used, codes = np.unique(self.codes[kept], return_inverse=True)
        return replace(self.at(kept), codes=codes, spellings=[self.spellings[code] for code in used])

    def at(self, places: np.ndarray) -> Self:
        arrays = {name: getattr(self, name) for name in ("rows", "codes", "voters", "scores", "origins")}
        return replace(self, **{name: array[places] for name, array in arrays.items() if array is not None})

    def moved(self, row_of: np.ndarray) -> Self:
        return replace(self, rows=row_of[self.rows], origins=self.rows)

    def by_one(self, voter: str) -> Self:
        return replace(self, voters=np.zeros(len(self.rows), dtype=np.int32), voter_names=[voter])

    def by_each(self, voters: pa.Array | pa.ChunkedArray, places: np.ndarray) -> Self:
        """Label i was given by `voters[places[i]]`."""
        distinct = pc.unique(voters).drop_null()
        codes = np.asarray(pc.index_in(voters, distinct).fill_null(NO_VOTER)) if len(distinct) else None
        names = pc.utf8_trim_whitespace(distinct.cast(pa.string())).to_pylist()
        return self if codes is None else replace(self, voters=codes[places], voter_names=names)


def can_spell_classes(kind: pa.DataType) -> bool:
    return is_text(kind) or is_number(kind) or kind in (pa.bool_(), pa.null(), pa.string_view())


def read_single_labels(dataset: Dataset, name: str, split: str, classes: Collection[str]) -> Labels:
    """A column with one label per row, where null, NaN, -1 and placeholders such as `n/a` mean unknown."""
    column = arrow_column(dataset, name)
    if not can_spell_classes(column.type):
        raise InputError(
            f"Column {name!r} has type {column.type}, but a true label is one class name or number. "
            "If it holds candidate sets, name it with --candidates-column."
        )
    return spell(column, np.arange(len(column)), name, split, classes, class_names(dataset, name))


def spell(
    values: pa.Array | pa.ChunkedArray,
    rows: np.ndarray,
    name: str,
    split: str,
    classes: Collection[str],
    declared: list[str] | None = None,
    *,
    are_votes: bool = False,
) -> Labels:
    """`classes` are those known so far. Only distinct values are looked at, so Python never loops over the rows."""
    distinct, classes = pc.unique(values), set(classes)
    positions = np.asarray(pc.index_in(values, distinct)) if len(distinct) > 1 else np.zeros(len(rows), np.int32)
    code_of: dict[Spelling, int] = {}
    codes = np.full(len(distinct), -1, dtype=np.int32)
    for position, value in enumerate(distinct.to_pylist()):
        if value is None or value != value:
            continue
        spelling = +value if not isinstance(value, str) else value if value in classes else tidy(value)
        if (text := str(spelling)) in classes or not (is_placeholder(text) or _NO_LABEL.fullmatch(text)):
            codes[position] = code_of.setdefault(spelling, len(code_of))
        elif (text.isalpha() or not is_placeholder(text)) and not classes:
            logger.warning(
                f"In column {name!r}, {text!r} is read as no label. If it is a class, list all with --classes."
            )
    if (present := (codes := codes[positions]) >= 0).all():
        return Labels(name, split, rows, codes, list(code_of), declared, are_votes=are_votes)
    return Labels(name, split, rows[present], codes[present], list(code_of), declared, are_votes=are_votes)
