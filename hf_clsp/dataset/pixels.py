"""A column of images as one array of bytes, decoded once and kept on disk."""

import itertools
import tempfile
from collections.abc import Callable, Iterator

import numpy as np
import PIL.Image
from datasets import Dataset

from hf_clsp.core.columns import TRAIN
from hf_clsp.dataset.images import image_files
from hf_clsp.dataset.pictures import decode_image, resize
from hf_clsp.runtime.cache import cache_folder
from hf_clsp.runtime.progress import progress

_ROWS_PER_READ = 32

# From an image of any size to height × width × 3 bytes of one size.
Fit = Callable[[PIL.Image.Image], np.ndarray]


def square(size: int) -> Fit:
    return lambda image: np.asarray(resize([image], size)[0])


def decoded_images(dataset: Dataset, column: str, split: str, every: int = 1) -> Iterator[PIL.Image.Image]:
    """All images, or one in `every`."""
    cells, length = dataset.select_columns(column).with_format("arrow"), _ROWS_PER_READ if every == 1 else 1
    for start in range(0, len(cells), every * length):
        files = image_files(cells[start : start + length][column], column, split, start)
        yield from itertools.starmap(decode_image, files)


def decoded_pixels(dataset: Dataset, column: str, fit: Fit, split: str = TRAIN) -> np.ndarray:
    """Rows × height × width × 3 bytes, mapped from a file that is gone once the array is."""
    with tempfile.TemporaryFile(dir=cache_folder("pixels")) as file:
        with progress("Decoding images", len(dataset)) as bar:
            for pixels in map(fit, decoded_images(dataset, column, split)):
                file.write(pixels.tobytes())
                bar.update()
        file.flush()
        return np.memmap(file, dtype=np.uint8, mode="r", shape=(len(dataset), *pixels.shape))
