"""Disposable files: kept ones, with a checksum that shows damage, and temporary ones that hold large matrices."""

import math
import os
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import datasets
import numpy as np

from hf_clsp.runtime.messages import logger
from hf_clsp.runtime.staging import become, disk_errors, scratch_folder

_WAY_OUT = "Set HF_DATASETS_CACHE to a folder that can be written and has room"
_BYTES_PER_READ = 1 << 20
_MOST_BYTES_IN_MEMORY = 1 << 27


def cache_folder(purpose: str) -> Path:
    """A folder inside the cache that `datasets` users already know how to move."""
    folder = Path(datasets.config.HF_DATASETS_CACHE) / "hf_clsp" / purpose
    with disk_errors(f"the cache {folder}", _WAY_OUT), suppress(PermissionError):
        folder.mkdir(parents=True, exist_ok=True)
    return folder


def is_cached(path: Path) -> bool:
    """Whether `path` is there, and as it was made."""
    try:
        stated = _checksum_file(path).read_bytes()
        if not path.exists():
            return False
        if stated == _checksum(path):
            return True
    except OSError:
        return False
    logger.warning(f"{path} is damaged, and is made again.")
    return False


@contextmanager
def caching(path: Path) -> Iterator[Path]:
    """Where to make the file or folder that then becomes `path`."""
    # A folder of its own, since looking for abandoned work lists it.
    unfinished = path.parent / "unfinished"
    with disk_errors(f"the cache {path.parent}", _WAY_OUT):
        if not os.access(path.parent, os.W_OK):
            raise PermissionError(f"Cannot write to the cache {path.parent}: it is read-only. {_WAY_OUT}.")
        unfinished.mkdir(exist_ok=True)
        with scratch_folder(unfinished) as scratch:
            yield (made := scratch / path.name)
            _checksum_file(made).write_bytes(checksum := _checksum(made))
            if made.is_file():
                made.replace(path)
            # Another run may have made the same folder meanwhile, and be reading it.
            elif not become(made, path) and _checksum(path) != checksum:
                shutil.rmtree(path)
                made.rename(path)
            _checksum_file(made).replace(_checksum_file(path))


def _checksum_file(path: Path) -> Path:
    return path.with_name(f"{path.name}.crc32")


def _checksum(path: Path) -> bytes:
    checksum = 0
    for member in [path] if path.is_file() else sorted(filter(Path.is_file, path.rglob("*"))):
        checksum = zlib.crc32(bytes(member.relative_to(path)), checksum)
        with member.open("rb") as file:
            while block := file.read(_BYTES_PER_READ):
                checksum = zlib.crc32(block, checksum)
    return f"{checksum:08x}".encode()


def is_worth_mapping(shape: tuple[int, ...]) -> bool:
    # A mapped file that outgrows the disk kills the process, so its room must be reserved. Not every system can.
    return 4 * math.prod(shape) > _MOST_BYTES_IN_MEMORY and hasattr(os, "posix_fallocate")


def matrix_in(file: IO[bytes], shape: tuple[int, ...]) -> np.ndarray:
    os.posix_fallocate(file.fileno(), 0, 4 * math.prod(shape))
    return np.asarray(np.memmap(file, np.float32, shape=shape))


def scratch_matrix(shape: tuple[int, ...]) -> np.ndarray:
    """As `np.empty`. It is in memory if it is small, or if the disk has no room."""
    if is_worth_mapping(shape):
        with suppress(OSError), tempfile.TemporaryFile(dir=cache_folder("search")) as file:
            return matrix_in(file, shape)
    return np.empty(shape, dtype=np.float32)
