"""Choose among different answers for a row, or write them all in a sheet for a person to settle."""

from dataclasses import dataclass
from functools import reduce
from itertools import count
from pathlib import Path

import numpy as np
from datasets import Dataset

from hf_clsp.answers.sheet import Advice
from hf_clsp.answers.sheet_codes import Purpose
from hf_clsp.answers.sheet_writing import RowView, write_sheet
from hf_clsp.answers.shown_cells import classes_of_one_value
from hf_clsp.core.columns import UNKNOWN_LABEL
from hf_clsp.core.errors import InputError, listing, option
from hf_clsp.core.wording import counted
from hf_clsp.dataset.answer_columns import Answers
from hf_clsp.runtime.messages import logger


@dataclass(frozen=True, eq=False)
class Side:
    """The answers of one sheet or folder, on the rows of the data at hand."""

    origin: str
    answers: Answers
    # Those in a sheet of conflicts come before all others.
    settles: bool = False


@dataclass(frozen=True)
class OnConflict:
    keep_answers: bool = False
    replace_answers: bool = False
    # Where a sheet of conflicts is written.
    folder: Path = Path()

    def __post_init__(self) -> None:
        if self.keep_answers and self.replace_answers:
            raise InputError(f"Give {option('keep_answers')} or {option('replace_answers')}, and not both.")


def agreed_labels(train: Dataset, sides: list[Side], choice: OnConflict, how_to_settle: str) -> np.ndarray:
    """One answer for each row. `sides` are in order of time, and `how_to_settle` has a {} for the sheet's name."""
    settling = [side for side in sides if side.settles]
    is_settled = reduce(np.logical_or, (side.answers.given for side in settling), np.zeros(len(train), dtype=bool))
    said = [np.where(is_settled == side.settles, side.answers.labels, UNKNOWN_LABEL) for side in sides]
    labels = reduce(_or_else, said[::-1] if choice.replace_answers else said)
    if (rows := np.flatnonzero(np.any([(each != UNKNOWN_LABEL) & (each != labels) for each in said], axis=0))).size:
        if not (choice.keep_answers or choice.replace_answers):
            raise _conflict_error(RowView(train), sides, rows, choice.folder, how_to_settle)
        kept = "latest" if choice.replace_answers else "earliest"
        logger.info(
            f"Took the {kept} of the different answers in {counted(len(rows), 'row')}: {listing(rows.tolist(), 5)}."
        )
    return labels


def _or_else(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.where(first == UNKNOWN_LABEL, second, first)


def _conflict_error(view: RowView, sides: list[Side], rows: np.ndarray, folder: Path, how_to_settle: str) -> InputError:
    sides = [side for side in sides if side.answers.given[rows].any()]
    suffix = ".xlsx" if classes_of_one_value(view.classes) else ".csv"
    # An earlier sheet of conflicts may be half filled in.
    names = (folder / f"conflicts{f'-{number}' * (number > 1)}{suffix}" for number in count(1))
    path = next(name for name in names if not name.exists())
    columns = {f"answer {number} ({side.origin})": side.answers.labels for number, side in enumerate(sides, 1)}
    write_sheet(view, rows, path, Purpose.CONFLICTS, advice=[Advice([], "")] * len(rows), sides=columns)
    first = [(side.origin, side.answers.labels[rows[0]]) for side in sides if side.answers.given[rows[0]]]
    example = ", and ".join(f"{view.classes[label]!r} in {origin}" for origin, label in first)
    return InputError(
        f"The answers conflict in {counted(len(rows), 'row')}, so none was stored. Row {rows[0]}, for one, has "
        f"{example}. All conflicts are in {path}. Run this again with {option('keep_answers')} to take the earliest "
        f"answer of each row, or with {option('replace_answers')} to take the latest. Or decide each row in that "
        f"sheet's `label` column, {how_to_settle.format(path)}."
    )
