"""What a row looks like to a person: a small picture, or a few words."""

import io
import itertools
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import PureWindowsPath

import pyarrow as pa
from datasets import Dataset

from hf_clsp.core.arrow_types import is_list_type, is_number, is_text
from hf_clsp.core.columns import CHECKED_LABEL, FILE_NAME, RESOLVED_COLUMNS, TRAIN
from hf_clsp.core.errors import InputError
from hf_clsp.dataset.images import decode_image, holds_images, image_files
from hf_clsp.dataset.label_copies import columns_that_spell_labels
from hf_clsp.dataset.provenance import provenance_of
from hf_clsp.dataset.tables import arrow_cell, arrow_column, class_names, column_type, is_id_column
from hf_clsp.dataset.texts import text_columns

# In place of a picture that is missing or damaged. None means that the data has no pictures.
UNREADABLE = b""


@dataclass(frozen=True)
class Preview:
    jpeg: bytes | None = None
    text: str | None = None
    # The row's id or file name.
    name: str | None = None


class Previews:
    """Shows the rows of a training split. A picture that cannot be shown stops nothing."""

    def __init__(self, train: Dataset, embedded_column: str | None, spell_labels: Collection[str]) -> None:
        self._train = train
        # An export that is read again has these as plain columns, and an audit must not show them.
        guesses = [name for name in train.column_names if name.endswith((*RESOLVED_COLUMNS, CHECKED_LABEL))]
        spell_labels = {*spell_labels, *guesses}
        embedded = [name for name in train.column_names if name == embedded_column]
        # Where several columns would do, the one that was embedded is shown, or else the first.
        columns = [name for name in dict.fromkeys([*embedded, *train.column_names]) if name not in spell_labels]
        self.image_column = next((name for name in columns if holds_images(train, name)), None)
        texts = [name for name in embedded if is_text(column_type(train, name))]
        self.text_columns = text_columns(train, spell_labels, eager=True) or texts
        self.text_column = next(iter(texts or self.text_columns), None)
        plain = [name for name in columns if is_text(kind := column_type(train, name)) or is_number(kind)]
        self.item_columns = [name for name in _item_columns(train) if name not in self.text_columns]
        named = [name for name in plain if name == FILE_NAME or is_id_column(train, name)]
        self.id_columns = list(dict.fromkeys([*self.item_columns, *named]))
        self.name_column = next(iter(self.id_columns), None)
        # All that a row of a table has to show.
        self.other_columns = [name for name in plain if name != self.name_column and not class_names(train, name)]

    def of(self, rows: Sequence[int], *, picture_size: int | None, most_characters: int) -> list[Preview]:
        def words(column: str | None, row: int) -> str | None:
            value = None if column is None else arrow_cell(self._train, column, row)[0].as_py()
            return None if value is None else shorten(str(value), most_characters)

        return [
            Preview(
                self.jpeg(row, picture_size),
                words(self.text_column, row),
                words(self.name_column, row) or self._picture_name(row, most_characters),
            )
            for row in rows
        ]

    def _picture_name(self, row: int, most_characters: int) -> str | None:
        image = self.image_column and arrow_cell(self._train, self.image_column, row)[0].as_py()
        return shorten(PureWindowsPath(image["path"]).name, most_characters) if image and image["path"] else None

    def jpeg(self, row: int, size: int | None) -> bytes | None:
        if self.image_column is None or size is None:
            return None
        try:
            image = decode_image(
                *next(image_files(arrow_cell(self._train, self.image_column, row), self.image_column, TRAIN, row))
            )
        except InputError:
            return UNREADABLE
        image.thumbnail((size, size))
        image.save(file := io.BytesIO(), "JPEG", quality=85, subsampling=0)
        return file.getvalue()


def _item_columns(train: Dataset) -> list[str]:
    """Of a source with a row per vote. Its record lists them first, and its other columns have become lists."""
    listed = provenance_of({TRAIN: train}).get("candidates", {}).get("columns", ())
    kinds = {name: column_type(train, name) for name in listed if name in train.column_names}
    items = list(itertools.takewhile(lambda name: is_text(kinds[name]) or is_number(kinds[name]), kinds))
    others = [kind for name, kind in kinds.items() if name not in items]
    if not (items and others and all(map(is_list_type, others))):
        return []
    # Voters' columns beside a list of scores look the same, but repeat their values.
    distinct = pa.table({name: arrow_column(train, name) for name in items}).group_by(items).aggregate([])
    return items if len(distinct) == len(train) else []


def shorten(text: str, most: int) -> str:
    """`text` on one line, without control characters."""
    line = " ".join(
        "".join(" " if unicodedata.category(letter) == "Cc" else letter for letter in text[: 4 * most]).split()
    )
    return line if len(line) <= most and len(text) <= 4 * most else f"{line[: most - 1]}…"


def previews_of(train: Dataset) -> Previews:
    splits = {TRAIN: train}
    return Previews(train, provenance_of(splits).get("embedding", {}).get("column"), columns_that_spell_labels(splits))
