"""Digests of each row's id, content and votes, by which a row is found again after the data has changed.

Sheets hold these digests, so the way to compute them is a stored format.
"""

import hashlib
import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import IntEnum, StrEnum
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from datasets import Dataset

from hf_clsp.core.arrow_types import is_list_type
from hf_clsp.core.columns import CANDIDATE_VOTES, EMBEDDING, FEATURES, SPLIT, TRAIN, plain_name, unpruned_column
from hf_clsp.core.digests import digest
from hf_clsp.core.errors import InputError
from hf_clsp.core.vectors import chunks
from hf_clsp.dataset.images import image_files
from hf_clsp.dataset.label_tables import read_votes
from hf_clsp.dataset.previews import Previews
from hf_clsp.dataset.provenance import provenance_of
from hf_clsp.dataset.tables import arrow_column, class_names, column_type, holds_fractions, read_embeddings, read_sets
from hf_clsp.runtime.progress import progress

KEY_MASK = np.uint64(2**48 - 1)
SETS_MASK = np.uint64(2**16 - 1)
_POSITION_NAME = re.compile(r"(.*_)?(idx|index|row)|unnamed.*|index_level_\d+|#|")
# Content with fewer different values than this does not tell rows apart.
_FEWEST_CONTENTS = 20
# A column with fewer different values than this share of the rows is no id.
_FEWEST_IDS = 0.9
# With a larger share of rows whose content repeats, two rows may have equal content by chance.
_MOST_REPEATS = 0.05
# More rows with equal content than this are not told apart, since each is compared with each.
_MOST_ALIKE = 64
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_ROWS_AT_ONCE = 1000


class Content(StrEnum):
    """What a row's content is taken from, in order of preference."""

    SHOWN = "t"
    EMBEDDING = "e"
    COLUMNS = "c"
    NONE = "n"


class Known(IntEnum):
    """What tells a row from all others of its data, apart from its id."""

    BY_CONTENT = 0
    BY_CONTENT_AND_VOTES = 1
    BY_NOTHING = 2


@dataclass(frozen=True, eq=False)
class RowKeys:
    """Arrays with a number for each row: all that a sheet's line keeps of it."""

    # 0 where the row has no id, or shares it with a different row.
    ids: np.ndarray
    # 0 where an id is all there is.
    contents: np.ndarray
    sets: np.ndarray
    # Each vote sets two of 64 bits, so further votes clear none. A sheet of release 2 has no such digests.
    votes: np.ndarray | None
    known: np.ndarray

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def identities(self) -> np.ndarray:
        return np.where(self.contents > 0, self.contents, self.ids)

    def keeps_votes(self, rows: np.ndarray, new: "RowKeys", new_rows: np.ndarray) -> np.ndarray:
        """Whether each of `new_rows` has every vote of the one of `rows` in its place."""
        if self.votes is None or new.votes is None:
            return self.sets[rows] == new.sets[new_rows]
        return (self.votes[rows] & ~new.votes[new_rows]) == 0

    def count_alike(self, new: "RowKeys", among: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each row: how many `among` the new ones have its content, how many also its votes, and the best one."""
        among = among[np.argsort(new.contents[among], kind="stable")]
        starts, ends = (np.searchsorted(new.contents[among], self.contents, side) for side in ("left", "right"))
        alike, best = ends - starts, np.append(among, -1)[starts]
        fitting, rows = np.where(alike > _MOST_ALIKE, alike, 0), np.flatnonzero(alike <= _MOST_ALIKE)
        for nth in range(_MOST_ALIKE):
            rows = rows[alike[rows] > nth]
            fit = rows[self.keeps_votes(rows, new, among[starts[rows] + nth])]
            fitting[fit] += 1
            best[fit] = among[starts[fit] + nth]
        return alike, fitting, best


@dataclass(frozen=True, eq=False)
class DataKeys(RowKeys):
    """Those of all rows of a split, with what only the whole split shows."""

    votes: np.ndarray
    kind: Content
    # Whether each row repeats an earlier line, as one that was pasted twice does.
    is_copy: np.ndarray
    # Ids such as 0, 1, 2 and so on may have been given anew.
    ids_count_rows: bool
    # False if there is no content, or if it holds a running number, which another batch has too.
    content_tells: bool


@dataclass(frozen=True)
class Block:
    """Digests of all rows of a split, by which they are found as a whole among more."""

    size: int
    # No order changes this sum of the rows' keys.
    total: int
    # A sheet of release 2 has none.
    order: int | None

    @classmethod
    def of(cls, keys: RowKeys) -> Self:
        return cls(len(keys), int(keys.identities.sum() & KEY_MASK), _order_key(keys.identities))

    def start_in(self, keys: RowKeys, *, in_order: bool = False) -> int | None:
        """Where these rows begin, if they all still stand together."""
        identities = keys.identities
        totals = np.cumsum(np.append(np.uint64(0), identities))
        sums = (totals[self.size :] - totals[: max(len(totals) - self.size, 0)]) & KEY_MASK
        starts = np.flatnonzero(sums == self.total)[:_MOST_ALIKE].tolist()
        ordered = (start for start in starts if self.order in (None, _order_key(identities[start:][: self.size])))
        return next(ordered, None if in_order or not starts else starts[0])


class KeyMaker:
    """Finds what identifies the rows of a training split."""

    def __init__(self, train: Dataset, previews: Previews) -> None:
        self._train, self._image_column, self._id_columns = train, previews.image_column, previews.id_columns
        lasting = next((name for name in previews.id_columns if self._is_lasting_id(name)), None)
        distinct = {name: pc.count_distinct(arrow_column(train, name)).as_py() for name in previews.id_columns}
        usable = [name for name, count in distinct.items() if count >= min(_FEWEST_IDS * len(train), len(train) - 1)]
        self.id_column = lasting or max(usable, key=distinct.__getitem__, default=None)
        has_features = FEATURES in train.column_names and is_list_type(column_type(train, FEATURES))
        others = [name for name in previews.other_columns if name not in (*previews.id_columns, SPLIT)]
        # Several columns may name an item together.
        others += [] if lasting else previews.item_columns
        # The columns that each kind of content reads.
        self.columns = {
            Content.SHOWN: [name for name in (previews.image_column, *sorted(previews.text_columns)) if name],
            Content.EMBEDDING: [EMBEDDING] * (EMBEDDING in train.column_names),
            Content.COLUMNS: sorted(others) + [FEATURES] * has_features,
        }
        self._made: dict[tuple[str, ...], np.ndarray] = {}

    @property
    def kinds(self) -> list[Content]:
        """Embeddings that hf_clsp made do not count: they change with the encoder, or with the other rows."""
        is_ours = {"encoder", "standardised"} & set(provenance_of({TRAIN: self._train}).get("embedding", ()))
        return [
            kind for kind, columns in self.columns.items() if columns and not (kind == Content.EMBEDDING and is_ours)
        ]

    def best(self) -> DataKeys:
        """By the first content that differs for most rows, or else by the one that differs most."""
        distinct = {}
        for kind in self.kinds:
            distinct[kind] = len(np.unique(self._column_keys(self.columns[kind])))
            if 2 * distinct[kind] > len(self._train):
                return self.keys(kind, self.id_column)
        usable = [kind for kind in distinct if distinct[kind] >= _FEWEST_CONTENTS]
        return self.keys(max(usable, key=distinct.__getitem__, default=Content.NONE), self.id_column)

    def keep_columns_of(self, other: "KeyMaker") -> None:
        """Before any keys are made: leave out the columns that the other data lacks."""
        self.columns = {
            kind: [name for name in names if name in other.columns[kind]] for kind, names in self.columns.items()
        }

    def has(self, kind: Content) -> bool:
        return kind == Content.NONE or bool(self.columns[kind])

    def id_column_for(self, ids: np.ndarray) -> str | None:
        """The column that holds most of these earlier ids, whatever its name is now."""
        shared = {name: np.isin(ids[ids > 0], self._column_keys([name])).sum() for name in self._id_columns}
        return max(shared, key=lambda name: (shared[name], name == self.id_column)) if ids.any() and shared else None

    def keys(self, kind: Content, id_column: str | None) -> DataKeys:
        ids = self._column_keys([id_column] if id_column else [])
        sets, contents = self._set_keys, self._column_keys(self.columns.get(kind, []))
        if kind == Content.NONE and not id_column:
            # Such a row is known only by all that stands before it, so rows may be added at the end alone.
            weights = 2 * np.arange(len(sets), dtype=np.uint64) + np.uint64(1)
            contents = np.cumsum((sets + self._column_keys(self.columns[Content.COLUMNS])) * weights) & KEY_MASK
        votes = self._vote_keys
        lines = contents * _MIXER + votes
        if _nth_of_equals(lines).any():
            lines = lines * _MIXER + self._column_keys(self.columns[Content.COLUMNS])
        counts_rows = id_column is not None and self._density(id_column) == 1
        is_copy = _nth_of_equals(lines if counts_rows else lines * _MIXER + ids) > 0
        if id_column:
            nth = _nth_of_equals(lines * _MIXER + ids)
            is_shared = np.isin(ids, ids[_nth_of_equals(ids) != nth]) | (ids == _digests([b""]) & KEY_MASK)
            ids = np.where(is_shared, np.uint64(0), (ids + nth.astype(np.uint64) * _MIXER) & KEY_MASK)

        numbers_rows = kind == Content.COLUMNS and any(self._density(name) > 0.5 for name in self.columns[kind])
        tells, known = kind != Content.NONE and not numbers_rows, np.full(len(ids), Known.BY_NOTHING)
        keys = DataKeys(ids, contents, sets & SETS_MASK, votes, known, kind, is_copy, counts_rows, tells)
        if kind != Content.NONE:
            alike, fitting, _ = keys.count_alike(keys, np.arange(len(keys)))
            known[fitting == 1] = Known.BY_CONTENT_AND_VOTES
            if tells and np.mean(_nth_of_equals(contents) > 0) <= _MOST_REPEATS:
                known[alike == 1] = Known.BY_CONTENT
        return keys

    def _density(self, name: str) -> float:
        """1 for a column that holds a running number, such as 0, 1, 2 or T-1, T-2, T-3, in any order."""
        if is_list_type(column_type(self._train, name)) or holds_fractions(self._train, name):
            return 0
        found = pc.extract_regex(arrow_column(self._train, name).cast(pa.string()), r"(?P<n>[0-9]{1,18})[^0-9]*$")
        numbers = np.asarray(pc.unique(pc.struct_field(found.drop_null(), "n").cast(pa.int64())))
        return len(numbers) / max(int(np.ptp(numbers)) + 1, len(self._train)) if numbers.size else 0

    def _is_lasting_id(self, name: str) -> bool:
        """An index that counts the rows is only their position."""
        values = arrow_column(self._train, name)
        if values.null_count or len(pc.unique(values)) < len(values):
            return False
        counts_rows = pa.types.is_integer(values.type) and np.all(np.diff(np.asarray(values)) > 0)
        return not (counts_rows and _POSITION_NAME.fullmatch(plain_name(name)))

    @cached_property
    def _set_keys(self) -> np.ndarray:
        """From the classes' names, since their numbers change when a class is added."""
        column = unpruned_column(self._train.column_names)
        if column not in self._train.column_names:
            return np.zeros(len(self._train), dtype=np.uint64)
        sets, names = read_sets(self._train, column), class_names(self._train, column) or []
        return np.add.reduceat(_digests(name.encode() for name in names)[sets.values], sets.offsets[:-1])

    @cached_property
    def _vote_keys(self) -> np.ndarray:
        """A bare set stands for the votes that it lacks."""
        if (votes := read_votes(self._train)) is None:
            return self._set_keys
        classes = self._train.info.features[CANDIDATE_VOTES].feature["label"].names
        # The last place serves the votes without a voter.
        voters, labels = (_digests(name.encode() for name in names) for names in ((*votes.voter_names, ""), classes))
        scores = np.nan_to_num(votes.scores).astype("<f4").view("<u4")
        mixed = (voters[votes.voters] * _MIXER + labels[votes.labels] + scores) * _MIXER
        one, keys = np.uint64(1), np.zeros(len(self._train), dtype=np.uint64)
        bits = one << (mixed >> np.uint64(58)) | one << (mixed >> np.uint64(52) & np.uint64(63))
        np.bitwise_or.at(keys, votes.rows, bits)
        return keys

    def _column_keys(self, columns: list[str]) -> np.ndarray:
        keys = np.zeros(len(self._train), dtype=np.uint64)
        if columns and tuple(columns) not in self._made:
            with progress("Identifying the rows", len(keys) * len(columns)) as bar:
                for name in columns:
                    keys = keys * np.uint64(1_000_003) + _digests(self._cells(name))
                    bar.update(len(keys))
        return self._made.setdefault(tuple(columns), keys & KEY_MASK)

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


def _nth_of_equals(keys: np.ndarray) -> np.ndarray:
    """For each key, how many equal ones stand before it."""
    order, nth = np.argsort(keys, kind="stable"), np.empty(len(keys), dtype=np.int64)
    nth[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return nth


def _order_key(identities: np.ndarray) -> int:
    return int(digest(identities.astype("<u8").tobytes())[:6], 16)


def _picture(cell: pa.ChunkedArray, column: str) -> bytes:
    """A picture that is missing stops no audit."""
    try:
        return next(image_files(cell, column, TRAIN, 0))[1]
    except InputError:
        return b""


def _digests(contents: Iterable[bytes]) -> np.ndarray:
    joined = b"".join(hashlib.blake2b(content, digest_size=8).digest() for content in contents)
    return np.frombuffer(joined, dtype="<u8")
