"""A page to label in: one HTML file that needs no server, and saves the CSV file that `--read` takes."""

import base64
import hashlib
import re
from importlib.resources import files
from pathlib import Path
from typing import Any

from hf_clsp.answers.sheet import Sheet, SheetRow
from hf_clsp.core.columns import AUDIT_ROW, GIVEN_VOTER, LABEL
from hf_clsp.core.digests import digest
from hf_clsp.dataset.previews import UNREADABLE
from hf_clsp.reporting.pages import render_page
from hf_clsp.sources.spreadsheets import never_a_formula

MOST_PAGE_ROWS = 10_000
PAGE_PICTURE_SIZE = 480
_NUMBER_KEYS = "1234567890"
_MOST_BUTTONS = 30
_NUMBER = re.compile(r"((?<!\w)[-\N{MINUS SIGN}])?(\d+(?:[.,]\d+)?)")


def answers_file(page: Path) -> Path:
    """The name under which the page saves."""
    return page.with_name(f"{page.stem}-answers.csv")


def write_labelling_page(sheet: Sheet, path: Path) -> None:
    script = (files("hf_clsp.answers") / "templates" / "labelling.js").read_text(encoding="utf-8")
    content = {
        # The browser keeps each sheet's progress under this key.
        "key": digest([row.code for row in sheet.rows], sheet.classes),
        "file": answers_file(path).name,
        "header": [AUDIT_ROW, LABEL, sheet.code_column],
        "classes": sheet.classes,
        "keys": _keys(sheet.classes, is_audit=sheet.is_audit),
        "cells": [never_a_formula(name) for name in sheet.classes],
        "rows": [_row(row, sheet) for row in sheet.rows],
    }
    if not sheet.is_audit:
        content["proposed"] = "given label" if sheet.sets_header == GIVEN_VOTER else "candidate"
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    page = render_page(
        "labelling",
        "hf_clsp.answers",
        content=content,
        script=script,
        script_hash=script_hash,
        is_audit=sheet.is_audit,
        file=path.name,
    )
    path.write_text(page, encoding="utf-8", newline="\n")


def _keys(classes: list[str], *, is_audit: bool) -> list[str]:
    """The key of each of a row's buttons, or "". Where classes are numbered, a digit never chooses another number."""
    if len(classes) > len(_NUMBER_KEYS):
        # An audit lists all classes, which is more than there are keys. A review lists the row's own few.
        return [] if is_audit or any(_NUMBER.fullmatch(name) for name in classes) else list(_NUMBER_KEYS)
    numbers = {name: found[0] for name in classes if len(found := _NUMBER.findall(name)) == 1}
    if 2 * len(numbers) <= len(classes) and not set(classes) & set(_NUMBER_KEYS):
        return list(_NUMBER_KEYS[: len(classes)])
    digits = {name: re.sub(r"[.,]0+$", "", number) for name, (minus, number) in numbers.items() if not minus}
    # The first digit of 10 must not answer 1.
    if not set(digits.values()) <= set(_NUMBER_KEYS) or len(set(digits.values())) < len(digits):
        return []
    return [digits.get(name, "") for name in classes]


def _row(row: SheetRow, sheet: Sheet) -> dict[str, Any]:
    """An audit's page holds nothing of what was proposed for a row."""
    fields = sheet.shown_fields(row)
    shown = {
        "row": row.row,
        "code": row.code,
        "picture": base64.b64encode(row.jpeg).decode() if row.jpeg else None,
        "unreadable": row.jpeg == UNREADABLE,
        "texts": [[name, text] for name, text in fields.items() if name in sheet.text_fields],
        "fields": [[name, text] for name, text in fields.items() if name not in sheet.text_fields],
        "label": row.label,
    }
    if row.advice is None:
        return shown
    # A set of every class proposes nothing.
    proposed = row.candidates if len(row.candidates) < len(sheet.classes) else []
    shown |= {"suggestion": row.advice.likeliest[0], "why": row.advice.why}
    if len(sheet.classes) <= len(_NUMBER_KEYS):
        return shown | {"candidates": proposed}
    buttons = list(dict.fromkeys([*row.advice.likeliest, *proposed]))[:_MOST_BUTTONS]
    return shown | {"buttons": buttons, "candidates": sorted(set(buttons) & set(proposed))}
