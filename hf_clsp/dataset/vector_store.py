"""One encoder's vectors in the cache, each under the key of its row's content.

An Arrow file holds the vectors of some rows, and is named after their keys. Where these rows were embedded, and not
copied from other files, a second file lists the keys, so that each row can be found again in any other dataset.
"""

import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import datasets
import numpy as np
import pyarrow as pa
from datasets import Features

from hf_clsp.core.columns import EMBEDDING
from hf_clsp.core.digests import digest
from hf_clsp.core.errors import InputError, listing
from hf_clsp.core.vectors import Vectors, vectors_to_arrow
from hf_clsp.dataset.internals import ArrowWriter, temporary_folder
from hf_clsp.dataset.tables import vectors_feature
from hf_clsp.runtime.cache import cache_folder, caching, is_cached

KEY = np.dtype("S16")
# Raise this when the same content and encoder would give other vectors, as after a change to decoding.
_CACHE_VERSION = 3
_NOWHERE = -1


@dataclass(frozen=True, eq=False)
class _SortedKeys:
    keys: np.ndarray
    # For each key, the number of its file and its row there.
    places: np.ndarray

    @classmethod
    def merging(cls, parts: list[tuple[np.ndarray, np.ndarray]]) -> Self:
        keys, places = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
        # Numbers sort ten times as fast as bytes, and leave next to nothing for the second sort to do.
        order = np.argsort(keys.view(">u8")[::2].astype(np.uint64))
        order = order[np.argsort(keys[order], kind="stable")]
        return cls(keys[order], places[order])


class Store:
    def __init__(self, encoder_key: str) -> None:
        self._prefix = digest(_CACHE_VERSION, encoder_key)
        is_kept = datasets.is_caching_enabled()
        self.folder = cache_folder("embeddings") if is_kept else Path(tempfile.mkdtemp(dir=temporary_folder()))
        # Each is less than half as long as the one before, so adding keys does not sort them all again.
        self._runs: list[_SortedKeys] | None = None
        self._files: list[Path] = []
        self._checked: dict[Path, np.ndarray] = {}
        self._damaged: set[Path] = set()

    def path_of(self, keys: np.ndarray) -> Path:
        return self.folder / f"{self._prefix}-{digest(keys.tobytes())}.arrow"

    def has_file(self, keys: np.ndarray) -> bool:
        """Whether one whole file holds exactly these rows, in this order."""
        return self._is_whole(self.path_of(keys))

    def has_rows(self, keys: np.ndarray) -> np.ndarray:
        """For each key, whether any whole file holds its row."""
        while True:
            files = self._places_of(keys)[:, 0]
            paths = {self._files[number] for number in np.unique(files[files != _NOWHERE])} - self._checked.keys()
            whole = {path: read_vectors_file(path) for path in paths if self._is_whole(path)}
            self._checked |= whole
            if len(whole) == len(paths):
                return files != _NOWHERE
            # Another file may hold the rows of a damaged one.
            self._runs = None

    def read(self, keys: np.ndarray) -> np.ndarray:
        """The vectors of rows that `has_rows` has found or that were added."""
        self.has_rows(keys)
        files, rows = self._places_of(keys).T
        order = np.argsort(files, kind="stable")
        groups = np.split(order, np.flatnonzero(np.diff(files[order])) + 1)
        parts = [self._checked[self._files[files[group[0]]]][rows[group]] for group in groups]
        require_one_width({part.shape[1] for part in parts})
        return np.concatenate(parts)[np.argsort(order)]

    def add(self, keys: np.ndarray, vectors: np.ndarray) -> None:
        """Keep rows that have just been embedded."""
        path = self.write(keys, vectors)
        with caching(path.with_suffix(".keys")) as file:
            file.write_bytes(keys.tobytes())
        if self._runs is not None:
            parts = [self._numbered(path, keys)]
            while self._runs and len(self._runs[-1].keys) <= 2 * sum(len(part[0]) for part in parts):
                parts.append(((run := self._runs.pop()).keys, run.places))
            self._runs.append(_SortedKeys.merging(parts))

    def write(self, keys: np.ndarray, vectors: np.ndarray) -> Path:
        path, features = self.path_of(keys), Features({EMBEDDING: vectors_feature(vectors.shape[1])})
        with (
            caching(path) as file,
            ArrowWriter(features=features, path=str(file), fingerprint=digest(path.name)) as out,
        ):
            out.write_table(pa.table({EMBEDDING: vectors_to_arrow(vectors)}), writer_batch_size=len(vectors))
            out.finalize()
        self._damaged.discard(path)
        return path

    def _is_whole(self, path: Path) -> bool:
        if is_cached(path):
            return True
        self._damaged.add(path)
        with suppress(OSError):
            path.with_suffix(".keys").unlink()
        return False

    def _places_of(self, keys: np.ndarray) -> np.ndarray:
        if self._runs is None:
            self._runs = self._read_keys()
        places = np.full((len(keys), 2), _NOWHERE, dtype=np.int32)
        for run in self._runs:
            nearest = np.searchsorted(run.keys[:-1], keys)
            is_there = run.keys[nearest] == keys
            places[is_there] = run.places[nearest[is_there]]
        return places

    def _read_keys(self) -> list[_SortedKeys]:
        parts = []
        for file in sorted(self.folder.glob(f"{self._prefix}-*.keys")):
            # Another run may remove the file at any time.
            with suppress(OSError):
                keys = np.fromfile(file, KEY)
                # The name is a digest of the keys, so a damaged list is not used.
                if (path := self.path_of(keys)).stem == file.stem and path not in self._damaged:
                    parts.append(self._numbered(path, keys))
        return [_SortedKeys.merging(parts)] if parts else []

    def _numbered(self, path: Path, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        self._files.append(path)
        return keys, np.column_stack([np.full(len(keys), len(self._files) - 1), np.arange(len(keys))]).astype(np.int32)


def read_vectors_file(path: Path) -> np.ndarray:
    """Mapped from the disk, not copied."""
    with pa.memory_map(str(path)) as file:
        return Vectors.of(pa.ipc.open_stream(file).read_all()[EMBEDDING]).blocks[0]


def require_one_width(widths: set[int]) -> None:
    if len(widths) > 1:
        raise InputError(
            f"The encoder returned vectors of lengths {listing(sorted(widths))}. Make it return the same length for "
            "every input."
        )
