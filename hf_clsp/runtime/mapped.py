"""Large float32 matrices in temporary files of the cache. The system keeps in memory what it has room for."""

import math
import os
import tempfile
from contextlib import suppress
from typing import IO

import numpy as np

from hf_clsp.runtime.cache import cache_folder

_MOST_BYTES_IN_MEMORY = 1 << 27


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
