"""A page to label in: one HTML file that needs no server, and saves the CSV file that `--read` takes."""

import base64
import hashlib
from importlib.resources import files
from pathlib import Path
from typing import Any

from hf_clsp.answers.sheet import Sheet, SheetRow
from hf_clsp.core.columns import AUDIT_ROW, LABEL
from hf_clsp.plumbing.digests import digest
from hf_clsp.plumbing.spreadsheets import never_a_formula
from hf_clsp.reporting.pages import render_page

MOST_PAGE_ROWS = 10_000
PAGE_PICTURE_SIZE = 480
# With more classes than number keys, a row's buttons are its own few.
_NUMBER_KEYS = "1234567890"
_MOST_BUTTONS = 30


def answers_file(page: Path) -> Path:
    """The name under which the page saves."""
    return page.with_name(f"{page.stem}-answers.csv")


def write_labelling_page(sheet: Sheet, path: Path) -> None:
    script = (files("hf_clsp.reporting") / "templates" / "labelling.js").read_text(encoding="utf-8")
    content = {
        # The browser keeps each sheet's progress under this key.
        "key": digest([row.code for row in sheet.rows], sheet.classes),
        "file": answers_file(path).name,
        "header": [AUDIT_ROW, LABEL, sheet.code_column],
        "classes": sheet.classes,
        "keys": _keys(sheet.classes),
        "cells": [never_a_formula(name) for name in sheet.classes],
        "rows": [_row(row, sheet) for row in sheet.rows],
    }
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    page = render_page(
        "labelling", content=content, script=script, script_hash=script_hash, is_audit=sheet.is_audit, file=path.name
    )
    path.write_text(page, encoding="utf-8", newline="\n")


def _keys(classes: list[str]) -> str:
    """The keys of a row's buttons. Where classes are numbers, a digit must not choose another class than itself."""
    if set(classes) <= set(_NUMBER_KEYS):
        return "".join(classes)
    return "" if all(name.isdecimal() for name in classes) else _NUMBER_KEYS


def _row(row: SheetRow, sheet: Sheet) -> dict[str, Any]:
    if len(sheet.classes) <= len(_NUMBER_KEYS):
        buttons = list(range(len(sheet.classes)))
    else:
        # A set of every class proposes nothing.
        proposed = row.candidates if len(row.candidates) < len(sheet.classes) else []
        buttons = list(dict.fromkeys([*(row.advice.likeliest if row.advice else ()), *proposed]))[:_MOST_BUTTONS]
    shown = {
        "row": row.row,
        "code": row.code,
        "picture": row.jpeg and base64.b64encode(row.jpeg).decode(),
        "texts": [[name, text] for name, text in row.fields.items() if name in sheet.text_fields],
        "fields": [[name, text] for name, text in row.fields.items() if name not in sheet.text_fields],
        "buttons": buttons,
        "candidates": sorted(set(buttons) & set(row.candidates)) if len(row.candidates) < len(sheet.classes) else [],
        "label": row.label,
    }
    return shown | ({"suggestion": row.advice.likeliest[0], "why": row.advice.why} if row.advice else {})
