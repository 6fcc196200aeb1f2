"""Digests of each row's id, content and set, by which a row is found again after the data has changed.

Sheets hold these digests, so the way to compute them is a stored format.
"""

import hashlib
import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from datasets import Dataset

from hf_clsp.core.arrow_types import is_list_type
from hf_clsp.core.columns import EMBEDDING, FEATURES, SPLIT, TRAIN, plain_name, unpruned_column
from hf_clsp.core.errors import InputError
from hf_clsp.core.vectors import chunks
from hf_clsp.plumbing.images import image_files
from hf_clsp.plumbing.previews import Previews
from hf_clsp.plumbing.progress import progress
from hf_clsp.plumbing.provenance import provenance_of
from hf_clsp.plumbing.tables import arrow_column, class_names, column_type, read_embeddings, read_sets

KEY_MASK = np.uint64(2**48 - 1)
SETS_MASK = np.uint64(2**16 - 1)
_POSITION_NAME = re.compile(r"(.*_)?(idx|index|row)|unnamed.*|index_level_\d+|#|")
# Content with fewer different values than this does not tell rows apart.
_FEWEST_CONTENTS = 20
_ROWS_AT_ONCE = 1000


class Content(StrEnum):
    """What a row's content is taken from, in order of preference."""

    SHOWN = "t"
    EMBEDDING = "e"
    COLUMNS = "c"
    NONE = "n"


@dataclass(frozen=True, eq=False)
class RowKeys:
    """Arrays with a number for each row. `ids` are 0 without an id column, `contents` where an id is all there is."""

    kind: Content
    ids: np.ndarray
    contents: np.ndarray
    sets: np.ndarray

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def identities(self) -> np.ndarray:
        return np.where(self.contents > 0, self.contents, self.ids)


class KeyMaker:
    """Finds what identifies the rows of a training split. Votes never do, since more may come."""

    def __init__(self, train: Dataset, previews: Previews) -> None:
        self._train, self._image_column = train, previews.image_column
        self.id_column = next((name for name in previews.id_columns if self._is_lasting_id(name)), None)
        has_features = FEATURES in train.column_names and is_list_type(column_type(train, FEATURES))
        others = [name for name in previews.other_columns if name not in (*previews.id_columns, SPLIT)]
        # Several columns may name an item together.
        others += [] if self.id_column else previews.item_columns
        # The columns that each kind of content reads.
        self.columns = {
            Content.SHOWN: [name for name in (previews.image_column, *sorted(previews.text_columns)) if name],
            Content.EMBEDDING: [EMBEDDING] * (EMBEDDING in train.column_names),
            Content.COLUMNS: sorted(others) + [FEATURES] * has_features,
        }
        self._made: dict[Content, RowKeys] = {}

    @property
    def kinds(self) -> list[Content]:
        """Embeddings that hf_clsp made do not count: they change with the encoder, or with the other rows."""
        is_ours = {"encoder", "standardised"} & set(provenance_of({TRAIN: self._train}).get("embedding", ()))
        return [
            kind for kind, columns in self.columns.items() if columns and not (kind == Content.EMBEDDING and is_ours)
        ]

    def best(self) -> RowKeys:
        """By the first content that differs for most rows, or else by the one that differs most."""
        distinct = {}
        for kind in self.kinds:
            distinct[kind] = len(np.unique(self.keys(kind).contents))
            if 2 * distinct[kind] > len(self._train):
                return self.keys(kind)
        usable = [kind for kind in distinct if distinct[kind] >= _FEWEST_CONTENTS]
        return self.keys(max(usable, key=distinct.__getitem__, default=Content.NONE))

    def keep_columns_of(self, other: "KeyMaker") -> None:
        """Before any keys are made: leave out the columns that the other data lacks."""
        self.columns = {
            kind: [name for name in names if name in other.columns[kind]] for kind, names in self.columns.items()
        }

    def has(self, kind: Content) -> bool:
        return kind == Content.NONE or bool(self.columns[kind])

    def keys(self, kind: Content) -> RowKeys:
        if kind not in self._made:
            ids, sets = self._column_keys([self.id_column] if self.id_column else []), self._set_keys()
            if kind != Content.NONE:
                contents = self._column_keys(self.columns[kind])
            elif self.id_column:
                contents = np.zeros_like(ids)
            else:
                # Such a row is known only by all that stands before it, so rows may be added at the end alone.
                weights = 2 * np.arange(len(sets), dtype=np.uint64) + np.uint64(1)
                contents = np.cumsum((sets + self._column_keys(self.columns[Content.COLUMNS])) * weights) & KEY_MASK
            self._made[kind] = RowKeys(kind, ids, contents, sets & SETS_MASK)
        return self._made[kind]

    def _is_lasting_id(self, name: str) -> bool:
        """An index that counts the rows is only their position."""
        values = arrow_column(self._train, name)
        if values.null_count or len(pc.unique(values)) < len(values):
            return False
        counts_rows = pa.types.is_integer(values.type) and np.all(np.diff(np.asarray(values)) > 0)
        return not (counts_rows and _POSITION_NAME.fullmatch(plain_name(name)))

    def _set_keys(self) -> np.ndarray:
        """From the classes' names, since their numbers change when a class is added."""
        column = unpruned_column(self._train.column_names)
        if column not in self._train.column_names:
            return np.zeros(len(self._train), dtype=np.uint64)
        sets, names = read_sets(self._train, column), class_names(self._train, column) or []
        return np.add.reduceat(_digests(name.encode() for name in names)[sets.values], sets.offsets[:-1])

    def _column_keys(self, columns: list[str]) -> np.ndarray:
        keys = np.zeros(len(self._train), dtype=np.uint64)
        if columns:
            with progress("Identifying the rows", len(keys) * len(columns)) as bar:
                for name in columns:
                    keys = keys * np.uint64(1_000_003) + _digests(self._cells(name))
                    bar.update(len(keys))
        return keys & KEY_MASK

    def _cells(self, name: str) -> Iterator[bytes]:
        if name == EMBEDDING:
            yield from (row.astype("<f4").tobytes() for block in read_embeddings(self._train).blocks for row in block)
            return
        column = arrow_column(self._train, name)
        for rows in chunks(len(column), _ROWS_AT_ONCE):
            part = column[rows]
            if name == self._image_column:
                yield from (_picture(part.slice(place, 1), name) for place in range(len(part)))
            elif is_list_type(part.type):
                yield from (np.array(values, dtype="<f4").tobytes() for values in part.to_pylist())
            else:
                texts = part.cast(pa.string()).fill_null("").to_pylist()
                yield from (" ".join(unicodedata.normalize("NFC", text).split()).encode() for text in texts)


def _picture(cell: pa.ChunkedArray, column: str) -> bytes:
    """A picture that is missing stops no audit."""
    try:
        return next(image_files(cell, column, TRAIN, 0))[1]
    except InputError:
        return b""


def _digests(contents: Iterable[bytes]) -> np.ndarray:
    joined = b"".join(hashlib.blake2b(content, digest_size=8).digest() for content in contents)
    return np.frombuffer(joined, dtype="<u8")
