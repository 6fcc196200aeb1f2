"""A sheet for a person to fill in: a workbook with the pictures in it, or a CSV file with a page of them."""

import io
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import PIL.Image
import xlsxwriter

from hf_clsp.answers.sheet_codes import REVIEW_CODE
from hf_clsp.core.columns import AUDIT_DRAW, AUDIT_ROW, CANDIDATES, GIVEN_VOTER, ID_NAME, LABEL, plain_name
from hf_clsp.dataset.previews import UNREADABLE, shorten
from hf_clsp.reporting.pages import render_page
from hf_clsp.sources.spreadsheets import write_delimited

PICTURE_SIZE = 160
PICTURE, SUGGESTION, WHY = "picture", "suggestion", "why"
OWN_COLUMNS = (AUDIT_ROW, PICTURE, CANDIDATES, GIVEN_VOTER, SUGGESTION, WHY, LABEL, AUDIT_DRAW, REVIEW_CODE)
_MARGIN = 4
_MOST_CANDIDATES, _MOST_CHARACTERS = 50, 2000
_FILE_NAME = re.compile(r"(.*[/\\].*|\S*)\.[a-z]\w{1,3}|.*\.(jpe?g|png|bmp|gif|tiff?|webp)", re.IGNORECASE)


@dataclass(frozen=True)
class Advice:
    """What a review tells the person of a row. An audit tells nothing."""

    # The likeliest class first. A sheet of conflicts suggests none.
    likeliest: list[int]
    why: str


@dataclass(frozen=True)
class SheetRow:
    row: int
    code: str
    jpeg: bytes | None
    # What else shows the row, by column.
    fields: dict[str, str]
    candidates: list[int]
    label: int | None
    advice: Advice | None


@dataclass(frozen=True)
class Sheet:
    rows: list[SheetRow]
    classes: list[str]
    # The fields that hold the row's text.
    text_fields: list[str]
    # The header above the rows' sets, or None where nothing was proposed.
    sets_header: str | None

    @property
    def has_pictures(self) -> bool:
        return any(row.jpeg is not None for row in self.rows)

    @property
    def is_audit(self) -> bool:
        return self.rows[0].advice is None

    @property
    def code_column(self) -> str:
        return AUDIT_DRAW if self.is_audit else REVIEW_CODE

    @property
    def instruction(self) -> str:
        if self.is_audit:
            return "Give the true class. A row left blank or deleted counts as an error."
        return "Give the true class. It may be any of the classes. You may leave rows blank."

    def shown_fields(self, row: SheetRow) -> dict[str, str]:
        """A path or an id, such as `cat/7.jpg`, may spell the class. An audit shows it only for lack of all else."""

        def is_name(header: str, text: str) -> bool:
            is_content = header in self.text_fields and row.jpeg is None
            is_id = ID_NAME.fullmatch(plain_name(header))
            return not is_content and bool(is_id or _FILE_NAME.fullmatch(text.strip()))

        if not self.is_audit:
            return row.fields
        others = {header: text for header, text in row.fields.items() if not is_name(header, text)}
        return others if any(others.values()) or row.jpeg is not None else row.fields

    def table(self) -> list[list[Any]]:
        shown = [self.shown_fields(row) for row in self.rows]
        headers = [header for header in self.rows[0].fields if any(header in fields for fields in shown)]
        lines: list[list[Any]] = [[AUDIT_ROW, *headers, *self._hints(self.rows[0]), LABEL, self.code_column]]
        for row, fields in zip(self.rows, shown, strict=True):
            label = "" if row.label is None else self.classes[row.label]
            cells = [fields.get(header, "") for header in headers]
            lines.append([row.row, *cells, *self._hints(row).values(), label, row.code])
        return lines

    def _hints(self, row: SheetRow) -> dict[str, str]:
        if row.advice is None:
            return {}
        is_unlabelled = self.sets_header == GIVEN_VOTER and len(row.candidates) > 1
        proposed = "" if is_unlabelled else candidates_cell(row.candidates, self.classes)
        hints = {self.sets_header: proposed} if self.sets_header else {}
        if row.advice.likeliest:
            hints |= {SUGGESTION: self.classes[row.advice.likeliest[0]], WHY: row.advice.why}
        return hints


def candidates_cell(candidates: list[int], classes: list[str]) -> str:
    names = [classes[label] for label in candidates[:_MOST_CANDIDATES]]
    return shorten(" | ".join(names + ["…"] * (len(candidates) > _MOST_CANDIDATES)), _MOST_CHARACTERS)


def write_text_sheet(sheet: Sheet, path: Path, delimiter: str) -> None:
    write_delimited(sheet.table(), path, delimiter)
    if sheet.has_pictures:
        page = render_page("audit", "hf_clsp.answers", rows=sheet.rows, file=path.name, instruction=sheet.instruction)
        pictures_page(path).write_text(page, encoding="utf-8")


def pictures_page(path: Path) -> Path:
    return path.with_name(f"{path.name}.html")


def write_workbook(sheet: Sheet, path: Path) -> None:
    header, *rows = sheet.table()
    if sheet.has_pictures:
        header.insert(1, PICTURE)
        rows = [
            [cells[0], "cannot be read" * (row.jpeg == UNREADABLE), *cells[1:]]
            for row, cells in zip(sheet.rows, rows, strict=True)
        ]
    answers = header.index(LABEL)
    with xlsxwriter.Workbook(path, {"strings_to_formulas": False, "strings_to_urls": False}) as workbook:
        page = workbook.add_worksheet("audit" if sheet.is_audit else "review")
        classes = workbook.add_worksheet("classes")
        # Not wrapped, or its length would set the height of every line.
        code = workbook.add_format({"valign": "vcenter", "font_color": "#999999"})
        shown = workbook.add_format({"text_wrap": True, "valign": "vcenter"})
        # As text, or Excel would make a date of a class called 1-2.
        asked = workbook.add_format({"num_format": "@", "valign": "vcenter", "bg_color": "#FFF8DC", "border": 4})
        page.freeze_panes(1, 0)
        # Sorting by these buttons moves whole lines.
        page.autofilter(0, 0, len(rows), len(header) - 1)
        for place, name in enumerate(header):
            longest = max(len(str(row[place])) for row in [header, *rows])
            width = {PICTURE: PICTURE_SIZE + 2 * _MARGIN, LABEL: 200}.get(str(name), min(8 * longest + 36, 420))
            page.set_column_pixels(place, place, width)
            page.write_string(0, place, name, workbook.add_format({"bold": True}))
        for number, (row, cells) in enumerate(zip(sheet.rows, rows, strict=True), 1):
            for place, value in enumerate(cells):
                write = (
                    page.write_number if isinstance(value, int) else page.write_string if value else page.write_blank
                )
                write(number, place, value, {answers: asked, answers + 1: code}.get(place, shown))
            if row.jpeg:
                page.set_row_pixels(number, PICTURE_SIZE + 2 * _MARGIN)
                scale = PICTURE_SIZE / max(PIL.Image.open(io.BytesIO(row.jpeg)).size)
                placing = {"x_scale": scale, "y_scale": scale, "x_offset": _MARGIN, "y_offset": _MARGIN}
                # A picture that lies within its cell, and is tied to it, follows its row through a sort.
                tied = {"object_position": 1, "description": f"Row {row.row}", "image_data": io.BytesIO(row.jpeg)}
                page.insert_image(number, 1, f"{row.row}.jpg", placing | tied)

        classes.set_column(0, 0, 40)
        for number, name in enumerate(["all classes", *sheet.classes]):
            classes.write_string(number, 0, name)
        choices = {"validate": "list", "source": f"=classes!$A$2:$A${len(sheet.classes) + 1}", "error_type": "warning"}
        page.data_validation(1, answers, len(rows), answers, choices | {"input_message": sheet.instruction})
