"""Images and texts: how their cells become bytes, which key the cache, and how those become an encoder's input."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from hf_clsp.dataset.images import decode_image, image_files
from hf_clsp.dataset.texts import text_contents
from hf_clsp.dataset.vector_store import KEY

# How the files of the usual formats begin, and how they end unless they were cut short.
_ENDINGS = {b"\xff\xd8": b"\xff\xd9", b"\x89PNG": b"IEND\xaeB`\x82", b"GIF8": b";"}
_ENDINGS |= dict.fromkeys((b"RIFF", b"BM", b"II*\0", b"MM\0*"), b"")


@dataclass(frozen=True)
class Medium:
    plural: str
    contents: Callable[[pa.ChunkedArray, str, str, int], Iterator[tuple[str, bytes]]]
    decode: Callable[[str, bytes], Any]
    # A glance that costs nothing. Content that fails it is decoded before the model loads.
    looks_whole: Callable[[bytes], bool]
    rows_per_read: int


def _looks_like_a_picture(content: bytes) -> bool:
    return any(content.startswith(start) and content.endswith(end) for start, end in _ENDINGS.items())


IMAGES = Medium("images", image_files, decode_image, _looks_like_a_picture, rows_per_read=32)
TEXTS = Medium("texts", text_contents, lambda place, content: content.decode(), bool, rows_per_read=1000)


@dataclass(frozen=True, eq=False)
class Survey:
    """What one reading of a shard shows, for each of its rows."""

    keys: np.ndarray
    sizes: np.ndarray
    looks_whole: np.ndarray


@dataclass(frozen=True, eq=False)
class Shard:
    """Consecutive cells of a column. They are fetched when needed, because shuffled ones take much memory."""

    cells: Callable[[], pa.ChunkedArray]
    length: int
    medium: Medium
    column: str
    split: str
    first_row: int

    def survey(self) -> Survey:
        cells, step = self.cells(), self.medium.rows_per_read
        found = [
            (hashlib.sha256(content).digest()[: KEY.itemsize], len(content), self.medium.looks_whole(content))
            for start in range(0, self.length, step)
            for _, content in self._contents(cells, start, step)
        ]
        keys, sizes, looks_whole = zip(*found, strict=True)
        return Survey(np.array(keys, KEY), np.array(sizes), np.array(looks_whole))

    def decode(self, cells: pa.ChunkedArray, row: int) -> Any:
        return self.medium.decode(*next(self._contents(cells, int(row), 1)))

    def _contents(self, cells: pa.ChunkedArray, start: int, count: int) -> Iterator[tuple[str, bytes]]:
        return self.medium.contents(cells.slice(start, count), self.column, self.split, self.first_row + start)
