"""Give the answers in a filled-in sheet to the rows that they are about, or refuse the sheet."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from hf_clsp.answers.adding import log_uncovered, with_answers
from hf_clsp.answers.conflicts import OnConflict, Side
from hf_clsp.answers.row_keys import Content, DataKeys, Known, RowKeys
from hf_clsp.answers.row_matching import NAMELESS, Match, log_match, match_rows
from hf_clsp.answers.sheet_codes import REVIEW_CODE, LineCode, Purpose, SheetCode, keys_of_lines, surely_old_rows
from hf_clsp.answers.sheet_lines import Line, read_sheet
from hf_clsp.answers.sheet_writing import RowView
from hf_clsp.answers.shown_cells import first_misfit
from hf_clsp.core.columns import AUDIT_DRAW, CANDIDATES, TRAIN, UNKNOWN_LABEL, find_column
from hf_clsp.core.digests import sets_digest
from hf_clsp.core.errors import InputError
from hf_clsp.core.seeds import shuffled_rows
from hf_clsp.dataset.answer_columns import Answers
from hf_clsp.dataset.migrations import PositionalDraw
from hf_clsp.dataset.tables import Splits
from hf_clsp.runtime.messages import logger

_SAME_SOURCE = "Give the source that it was drawn from, with the same flags."
_THEN_CARRY = "After that, `hf-clsp carry` takes the answers over to changed data."
Files = str | Path | Sequence[str | Path]


@dataclass(frozen=True, eq=False)
class _Part:
    """The lines of one draw, each with its row in the data. Several draws may be pasted into one file."""

    lines: list[tuple[Line, int]]
    drawn: np.ndarray
    covered: np.ndarray
    settles: bool = False


def sheet_paths(files: Files) -> list[Path]:
    if not (paths := [Path(file).expanduser() for file in ([files] if isinstance(files, str | Path) else files)]):
        raise InputError("Give at least one sheet to read.")
    return list(dict.fromkeys(paths))


def with_sheets(splits: Splits, paths: list[Path], choice: OnConflict, *, is_audit: bool) -> Splits:
    """The splits with the answers of audits' or of reviews' sheets. A sheet of conflicts may be among them."""
    view = RowView(splits[TRAIN])
    sides = [side for path in paths for side in _sides_in(path, view, is_audit=is_audit)]
    train = with_answers(view.train, sides, choice, "and give it as one more sheet (--read {})")
    if is_audit:
        log_uncovered(train)
    return splits | {TRAIN: train}


def _sides_in(path: Path, view: RowView, *, is_audit: bool) -> list[Side]:
    column, purposes = (
        AUDIT_DRAW if is_audit else REVIEW_CODE,
        (Purpose.AUDIT if is_audit else Purpose.REVIEW, Purpose.CONFLICTS),
    )
    coded: dict[SheetCode, list[tuple[Line, LineCode]]] = {}
    positional: list[Line] = []
    draws: dict[PositionalDraw, Line] = {}
    for line in read_sheet(path, view.classes, is_audit=is_audit):
        if (code := LineCode.parse(line.code)) and code.sheet.purpose in purposes:
            coded.setdefault(code.sheet, []).append((line, code))
        elif not line.code or (is_audit and (draw := PositionalDraw.parse(line.code)) and draws.setdefault(draw, line)):
            positional.append(line)
        else:
            raise InputError(
                f"Column {column!r} in {line.place} holds {line.code!r}. That code was changed or comes from another "
                "command, so it may name other rows. Restore it."
            )
    uncoded = [] if draws else [line for line in positional if line.label != UNKNOWN_LABEL]
    if uncoded or not (coded or draws):
        raise InputError(
            f"Column {column!r} is empty in {uncoded[0].place if uncoded else path}, so the answer cannot be matched "
            "to its row. Restore the column from the sheet as it was written."
        )
    parts = [_coded_part(lines, view, path) for lines in coded.values()]
    parts += [_positional_part(positional, draws, view, path)] if draws else []
    return [side for part in parts for side in _sides(part, str(path))]


def _sides(part: _Part, origin: str) -> list[Side]:
    """Where colleagues' sheets were pasted into one, a row's second answer is another side."""
    answers: dict[int, list[int]] = {}
    for line, row in part.lines:
        if line.label != UNKNOWN_LABEL:
            answers.setdefault(row, []).append(line.label)
    labels = np.full((max(map(len, answers.values()), default=1), len(part.drawn)), UNKNOWN_LABEL)
    for row, given in answers.items():
        labels[: len(given), row] = given
    return [Side(origin, Answers(each, part.drawn, part.covered), part.settles) for each in labels]


def _coded_part(lines: list[tuple[Line, LineCode]], view: RowView, path: Path) -> _Part:
    if moved := next(((line, code) for line, code in lines if line.row != code.row), None):
        line, code = moved
        raise InputError(
            f"Row {line.row}, in {line.place}, was not drawn for that line: its code is for row {code.row}. "
            "This happens when one column is sorted or edited alone. Undo that, and sort all columns together."
        )
    codes = sorted({code for _, code in lines}, key=lambda code: code.row)
    sheet, maker = codes[0].sheet, view.key_maker
    id_column = maker.id_column_for(np.array([code.id for code in codes], dtype=np.uint64))
    old, keys, match = _match(codes, id_column, view, path)
    positions, answered = np.array([code.row for code in codes]), [line.row for line, _ in lines if line.label >= 0]
    log_match(match, np.isin(positions, answered), positions, str(path))
    rows = dict(zip((code.row for code in codes), match.rows.tolist(), strict=True))

    def lines_where(is_same: np.ndarray) -> list[tuple[Line, int]]:
        chosen = {code.row for code, same in zip(codes, is_same & match.found, strict=True) if same}
        return [(line, rows[line.row]) for line, _ in lines if line.row in chosen]

    # Only what the code vouches for is sure to be the same as when it was shown.
    _check_shown(lines_where(~match.is_edited), view, maker.columns.get(sheet.kind, []))
    _check_shown(lines_where(old.ids == keys.ids[match.rows]), view, [id_column])
    _check_shown(lines_where(old.sets == keys.sets[match.rows]), view, [CANDIDATES])

    drawn = np.zeros(len(keys), dtype=bool)
    if sheet.purpose != Purpose.AUDIT:
        return _Part(lines_where(match.found), drawn, drawn, settles=sheet.purpose == Purpose.CONFLICTS)
    drawn[match.rows[match.found]] = True
    if len(codes) < sheet.size:
        drawn[_drawn_again(sheet, keys, sheet.size - len(codes), path)] = True
    if (first := sheet.block.start_in(keys)) is None:
        covered = surely_old_rows(codes, keys)
    else:
        covered = np.isin(np.arange(len(keys)), np.arange(first, first + sheet.block.size))
    if match.is_doubtful.any():
        # The sample has lost such rows, so it cannot speak for them.
        covered &= (keys.known != Known.BY_NOTHING) & ~np.isin(keys.contents, old.contents[match.is_doubtful])
    return _Part(lines_where(match.found), drawn, (covered | drawn) & drawn.any())


def _match(codes: list[LineCode], id_column: str | None, view: RowView, path: Path) -> tuple[RowKeys, DataKeys, Match]:
    maker, sheet = view.key_maker, codes[0].sheet
    if not maker.has(sheet.kind):
        content = {Content.SHOWN: "texts or pictures", Content.EMBEDDING: "embeddings"}.get(sheet.kind, "other columns")
        raise InputError(
            f"{path} was drawn from other rows: they had {content}, and this data has none. {_SAME_SOURCE}"
        )
    is_nameless = sheet.kind == Content.NONE and codes[0].content > 0
    keys = maker.keys(sheet.kind, None if is_nameless else id_column or maker.id_column)
    old, positions = keys_of_lines(codes, keys), np.array([code.row for code in codes])
    match = match_rows(old, positions, sheet.block, keys)
    if 2 * match.found.sum() < len(codes):
        raise InputError(
            f"{path} was drawn from other rows: only {int(match.found.sum()):,} of its {len(codes):,} rows are in this "
            f"data beyond doubt. {_SAME_SOURCE} {NAMELESS if is_nameless else _THEN_CARRY}"
        )
    return old, keys, match


def _drawn_again(sheet: SheetCode, keys: RowKeys, deleted: int, path: Path) -> np.ndarray:
    """Deleted lines count as blank, and only the draw itself can say which rows they were."""
    first, order = sheet.block.start_in(keys), shuffled_rows(sheet.block.size, sheet.seed)
    if first is None or not sheet.drew(rows := first + order[: sheet.size], keys):
        raise InputError(
            f"{path} lacks {deleted:,} of the drawn rows. They must count as left blank, and they cannot be found "
            "again because the data has changed. Put the deleted lines back, with or without an answer."
        )
    _log_deleted(deleted, path)
    return rows


def _log_deleted(deleted: int, path: Path) -> None:
    if deleted:
        logger.warning(f"{path.name} lacks {deleted:,} of the drawn rows. They count as left blank.")


def _positional_part(lines: list[Line], draws: dict[PositionalDraw, Line], view: RowView, path: Path) -> _Part:
    """A sheet of release 1. Beyond the sets, only what it shows can say whether the rows are the same."""
    drawn, key = np.zeros(len(view.train), dtype=bool), sets_digest(view.sets)
    for draw, line in draws.items():
        if (rows := draw.rows(key, len(drawn))) is None:
            raise InputError(
                f"By its 'audit_draw' in {line.place}, the sheet was drawn from other rows or other candidate sets. "
                f"{_SAME_SOURCE} {_THEN_CARRY}"
            )
        drawn[rows] = True
    if stray := next((line for line in lines if line.row >= len(drawn) or not drawn[line.row]), None):
        raise InputError(
            f"Row {stray.row}, in {stray.place}, was not drawn, and an audit must stay a random sample. Restore its "
            "number, or delete the line."
        )
    placed = [(line, line.row) for line in lines]
    _check_shown(placed, view, [*view.columns.values(), CANDIDATES], is_strict=True)
    _log_deleted(int(drawn.sum()) - len({line.row for line in lines}), path)
    return _Part(placed, drawn, np.ones(len(drawn), dtype=bool))


def _check_shown(
    lines: list[tuple[Line, int]], view: RowView, columns: Collection[str | None], *, is_strict: bool = False
) -> None:
    writers: dict[str, Callable[[int], str]] = {
        header: partial(view.cell, column) for header, column in view.columns.items() if column in columns
    }
    set_headers = (CANDIDATES, view.sets_header or CANDIDATES) if CANDIDATES in columns else ()
    writers |= dict.fromkeys(set_headers, view.candidates_cell)
    for header, write in writers.items():
        if not lines or (found := find_column(header, lines[0][0].cells)) is None:
            continue
        cells, expected = [line.cells[found] for line, _ in lines], [write(row) for _, row in lines]
        # A set that is unlike its row's is no sign of other rows, since the code has checked the sets.
        if (bad := first_misfit(cells, expected, is_strict=is_strict and header not in set_headers)) is not None:
            line = lines[bad][0]
            raise InputError(
                f"Column {found!r} in {line.place} shows {cells[bad][:80]!r}, but row {line.row} has "
                f"{expected[bad][:80]!r}. Either one column was sorted alone, or the sheet was drawn from other rows. "
                "Undo the sorting, or give the source that the sheet was drawn from."
            )
