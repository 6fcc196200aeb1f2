"""Excel and OpenDocument workbooks."""

import itertools
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import ParseError

import pyarrow as pa
from defusedxml import DefusedXmlException
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from hf_clsp.core.columns import TRAIN, plain_name
from hf_clsp.core.errors import InputError, cause, listing
from hf_clsp.plumbing.progress import notify
from hf_clsp.sources.formats.archives import decompressed
from hf_clsp.sources.formats.grid import ROWS_TO_SAMPLE, Row, count_filled, find_header, text_table, without_empty_rows
from hf_clsp.sources.formats.numbers import sheet_text, with_numbers
from hf_clsp.sources.formats.options import FormatOptions
from hf_clsp.sources.formats.sheet_layout import Merge, check_layout
from hf_clsp.sources.formats.split_names import splits_among


def read_workbook(path: Path, options: FormatOptions, sheet_name: str | None) -> dict[str | None, pa.Table]:
    """The sheet with the data, under None; or, where sheets are called `train` and so on, each under its split."""
    try:
        merges = check_layout(file := decompressed(path), path)
        with CalamineWorkbook.from_path(file) as workbook:
            names = workbook.sheet_names
            if sheet_name is not None and sheet_name not in names:
                raise InputError(f"{path} has no sheet {sheet_name!r}. Give --source-config one of {listing(names)}.")
            chosen = {None: sheet_name} if sheet_name is not None else _sheets_with_data(workbook, path, options)
            tables = {}
            for split, name in chosen.items():
                rows = _rows(workbook.get_sheet_by_name(name), merges.get(name, []))
                table = text_table(rows, options, f"row {{}} of sheet {name!r} in {path.name}")
                tables[split] = with_numbers(table, from_sheet=True)
            return tables
    except (CalamineError, zipfile.BadZipFile, zlib.error, ParseError, DefusedXmlException) as error:
        raise InputError(
            f"Cannot read {path}: it is cut short, has a password or is not a workbook ({cause(error)}). Save it again."
        ) from error


def _sheets_with_data(workbook: CalamineWorkbook, path: Path, options: FormatOptions) -> dict[str | None, str]:
    """Notes and legends are told from data by their headers."""
    names, scores = workbook.sheet_names, {}
    for name in names if len(names) > 1 else ():
        rows = without_empty_rows(_rows(workbook.get_sheet_by_name(name), []))
        if len(sample := list(itertools.islice(rows, ROWS_TO_SAMPLE))) > 1:
            header = find_header(sample, options)
            has_sets = bool(options.set_names & set(map(plain_name, header.cells)))
            scores[name] = (has_sets, count_filled(header.cells) > 1, header.known > 0)
    best = [name for name, score in scores.items() if score == max(scores.values())]
    splits = splits_among(names, path)
    chosen: dict[str | None, str] = {None: best[0] if best else names[0]}
    if splits.get(TRAIN) in best:
        chosen = dict(splits.items())
    elif len(best) > 1:
        raise InputError(f"In {path}, the sheets {listing(best)} could each be the data. Choose with --source-config.")
    if unread := [name for name in scores if name not in chosen.values()]:
        notify(
            f"The rows of {path.name} are read from {listing(chosen.values())}. Sheets not read: {listing(unread)}. "
            "--source-config chooses a sheet."
        )
    return chosen


def _rows(sheet: CalamineSheet, merges: list[Merge]) -> Iterator[Row]:
    """Cells as the text that a CSV file would hold, so that both are read alike."""
    if not sheet.height:
        return
    # A cell that is merged downwards, as an item's often is over its votes, stands for each of its rows.
    first_column, merged_down = (sheet.start or (0, 0))[1], defaultdict(list)
    for (top, left), (bottom, _) in merges or sheet.merged_cell_ranges or ():
        for row in range(top + 1, min(bottom, sheet.total_height) + 1) if left >= first_column else ():
            merged_down[row].append(left - first_column)
    above: list[str] = []
    for row, values in enumerate(sheet.iter_rows()):
        cells = list(map(sheet_text, values))
        # A row that holds nothing but the lower part of merged cells is still empty.
        for place in merged_down.get(row, ()) if any(cells) else ():
            cells[place : place + 1] = above[place : place + 1]
        above = cells if any(cells) else above
        yield row + 1, cells
