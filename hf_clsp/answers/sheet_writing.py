"""Write rows as a sheet for a person to label."""

from functools import cached_property
from pathlib import Path

import numpy as np
from datasets import Dataset

from hf_clsp.answers.labelling_page import MOST_PAGE_ROWS, PAGE_PICTURE_SIZE, write_labelling_page
from hf_clsp.answers.row_keys import KeyMaker
from hf_clsp.answers.sheet import (
    OWN_COLUMNS,
    PICTURE_SIZE,
    Advice,
    Sheet,
    SheetRow,
    candidates_cell,
    pictures_page,
    write_text_sheet,
    write_workbook,
)
from hf_clsp.answers.sheet_codes import Purpose, line_codes
from hf_clsp.answers.shown_cells import classes_of_one_value
from hf_clsp.core.columns import CANDIDATES, GIVEN_VOTER, LABEL_NAMES, UNKNOWN_LABEL, find_column, unpruned_column
from hf_clsp.core.errors import InputError, listing, require_whole_number
from hf_clsp.dataset.label_tables import current_votes
from hf_clsp.dataset.previews import previews_of, shorten
from hf_clsp.dataset.tables import arrow_cell, class_names, read_sets
from hf_clsp.runtime.messages import logger
from hf_clsp.runtime.progress import progress
from hf_clsp.runtime.staging import check_output_file, staging_file

MOST_ROWS = 100_000
_PAGE, _WORKBOOK, _DELIMITERS = ".html", ".xlsx", {".csv": ",", ".tsv": "\t"}
_MOST_CHARACTERS, _MOST_CHARACTERS_ON_A_PAGE, _MOST_FIELDS = 2000, 20_000, 20
_MOST_CLASSES_NAMED = 100


class RowView:
    """What a sheet shows of each row of a training split, and what it knows the row by."""

    def __init__(self, train: Dataset) -> None:
        self.train, self.previews = train, previews_of(train)
        self.key_maker = KeyMaker(train, self.previews)
        self.classes = class_names(train, CANDIDATES) or []
        # A person who saw the pruned sets would lean towards them.
        self.sets = read_sets(train, unpruned_column(train.column_names))
        previews = self.previews
        others = [] if previews.image_column or previews.text_column else previews.other_columns[:_MOST_FIELDS]
        names = (previews.name_column, *previews.item_columns, previews.text_column, *previews.text_columns, *others)
        # The data's columns, by their headers in a sheet.
        self.columns = {
            f"source_{name}" if find_column(name, (*OWN_COLUMNS, *LABEL_NAMES)) else name: name
            for name in names
            if name is not None
        }

    @cached_property
    def sets_header(self) -> str | None:
        """What a review calls the sets. Without any vote they hold all classes, and it leaves them out."""
        if (votes := current_votes(self.train)) is None:
            return CANDIDATES
        return GIVEN_VOTER if votes.voter_names == (GIVEN_VOTER,) else CANDIDATES if len(votes) else None

    def text(self, column: str, row: int) -> str:
        value = arrow_cell(self.train, column, row)[0].as_py()
        return "" if value is None else str(value)

    def cell(self, column: str, row: int) -> str:
        return shorten(self.text(column, row), _MOST_CHARACTERS)

    def candidates(self, row: int) -> list[int]:
        return self.sets.values[self.sets.offsets[row] : self.sets.offsets[row + 1]].tolist()

    def candidates_cell(self, row: int) -> str:
        return candidates_cell(self.candidates(row), self.classes)


def check_sheet(path: Path | None, rows: int | None, *, overwrite: bool) -> None:
    if rows is not None:
        require_whole_number("The number of rows to draw", rows, least=1, most=MOST_ROWS)
    if path is not None:
        check_output_file(path, (_PAGE, _WORKBOOK, *_DELIMITERS), overwrite=overwrite)
        if is_page(path) and (rows or 0) > MOST_PAGE_ROWS:
            raise InputError(f"A page holds at most {MOST_PAGE_ROWS:,} rows, not {rows:,}. Write .xlsx or .csv.")


def is_page(path: Path) -> bool:
    return path.suffix.lower() == _PAGE


def write_sheet(
    view: RowView,
    rows: np.ndarray,
    path: Path,
    purpose: Purpose,
    *,
    seed: int = 0,
    known: np.ndarray | None = None,
    advice: list[Advice] | None = None,
    sides: dict[str, np.ndarray] | None = None,
) -> list[Path]:
    """`known` labels are filled in, and each of `sides` is a column of labels. All but an audit need `advice`."""
    if path.suffix.lower() in _DELIMITERS and (alike := classes_of_one_value(view.classes)):
        raise InputError(
            f"A spreadsheet takes the classes {listing(alike)} for numbers, and would save some as others in a "
            f"{path.suffix} file. Write .xlsx or .html."
        )
    lines, names = [], [*view.classes, ""]
    codes = line_codes(rows, view.key_maker.best(), seed, purpose)

    def shown(column: str, row: int) -> str:
        if not is_page(path):
            return view.cell(column, row)
        text = view.text(column, row)
        return text[:_MOST_CHARACTERS_ON_A_PAGE] + "…" * (len(text) > _MOST_CHARACTERS_ON_A_PAGE)

    with progress("Writing the sheet", len(rows)) as bar:
        for number, row in enumerate(rows.tolist()):
            jpeg = view.previews.jpeg(row, PAGE_PICTURE_SIZE if is_page(path) else PICTURE_SIZE)
            fields = {header: shown(column, row) for header, column in view.columns.items()}
            fields |= {header: names[labels[row]] for header, labels in (sides or {}).items()}
            label = None if known is None or known[row] == UNKNOWN_LABEL else int(known[row])
            hint = advice[number] if advice else None
            lines.append(SheetRow(row, str(codes[number]), jpeg, fields, view.candidates(row), label, hint))
            bar.update()
    texts = (view.previews.text_column, *view.previews.text_columns)
    sheet = Sheet(
        lines, view.classes, [header for header, column in view.columns.items() if column in texts], view.sets_header
    )

    with staging_file(path) as staged:
        if is_page(path):
            write_labelling_page(sheet, staged)
        elif path.suffix.lower() == _WORKBOOK:
            write_workbook(sheet, staged)
        else:
            write_text_sheet(sheet, staged, _DELIMITERS[path.suffix.lower()])
            if sheet.is_audit:
                classes = listing(view.classes, most=_MOST_CLASSES_NAMED)
                logger.info(f"The classes to choose from: {classes}. An .xlsx or .html sheet offers them in a list.")
        pages = [page.replace(pictures_page(path))] if (page := pictures_page(staged)).exists() else []
    return [path, *pages]
