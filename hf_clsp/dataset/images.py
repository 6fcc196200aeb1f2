"""Find a dataset's images; read, decode and resize them; and keep a whole column of them as one array."""

import io
import itertools
import math
import struct
import tempfile
from collections.abc import Callable, Iterator

import numpy as np
import PIL.ExifTags
import PIL.Image
import pyarrow as pa
from datasets import Dataset, Image
from PIL.Image import Transpose

from hf_clsp.core.columns import TRAIN, require_column
from hf_clsp.core.errors import InputError, cause, cell, listing, option
from hf_clsp.dataset.internals import xopen
from hf_clsp.dataset.tables import column_type
from hf_clsp.runtime.cache import cache_folder
from hf_clsp.runtime.progress import progress

# By the EXIF orientation, what makes a photo upright.
_TURNS = {
    2: Transpose.FLIP_LEFT_RIGHT,
    3: Transpose.ROTATE_180,
    4: Transpose.FLIP_TOP_BOTTOM,
    5: Transpose.TRANSPOSE,
    6: Transpose.ROTATE_270,
    7: Transpose.TRANSVERSE,
    8: Transpose.ROTATE_90,
}
_UNREADABLE = (OSError, ValueError, SyntaxError, EOFError, TypeError, struct.error)
_ROWS_PER_READ = 32
# From an image of any size to height × width × 3 bytes of one size.
Fit = Callable[[PIL.Image.Image], np.ndarray]


def find_image_column(dataset: Dataset, named: str | None) -> str | None:
    """The column that the user named, or else the only one with images."""
    if named is not None:
        name = require_column(named, dataset.column_names, "image_column")
        kind = column_type(dataset, name)
        if not (holds_images(dataset, name) or pa.types.is_binary(kind) or pa.types.is_large_binary(kind)):
            raise InputError(
                f"Column {name!r} has type {kind}, not images. If it holds the names of picture files, these were not "
                "found: put them beside the table or in a folder there, or write their paths as seen from the table's "
                f"folder. For a `Dataset` in Python, use `cast_column({name!r}, datasets.Image())`."
            )
        return name
    names = [name for name in dataset.column_names if holds_images(dataset, name)]
    if len(names) > 1:
        raise InputError(f"Columns {listing(names)} all hold images. Choose one with {option('image_column')}.")
    return names[0] if names else None


def image_files(images: pa.ChunkedArray, column: str, split: str, first_row: int) -> Iterator[tuple[str, bytes]]:
    """The bytes of each image, with its place for error messages."""
    for row, image in enumerate(images.to_pylist(), first_row):
        place = cell(column, split, row)
        if isinstance(image, dict) and image["bytes"] is None and image["path"]:
            yield place, _read_file(image["path"], place)
        elif content := (image["bytes"] if isinstance(image, dict) else image):
            yield place, content
        else:
            raise InputError(f"{place} has no image. Fill it in or drop the row.")


def holds_images(dataset: Dataset, name: str) -> bool:
    """pandas and polars drop the `Image` feature, and leave its storage."""
    kind = column_type(dataset, name)
    is_storage = pa.types.is_struct(kind) and {field.name for field in kind} == {"bytes", "path"}
    return isinstance(dataset.info.features[name], Image) or (
        is_storage and isinstance(dataset.info.features[name], dict)
    )


def _read_file(path: str, place: str) -> bytes:
    try:
        with xopen(path, "rb") as file:
            return file.read()
    except OSError as error:
        raise InputError(f"{place} names {path!r}, which cannot be read. Restore the file or drop the row.") from error


def decode_image(place: str, content: bytes) -> PIL.Image.Image:
    """An upright RGB image. Transparent parts become white."""
    try:
        return as_rgb(PIL.Image.open(io.BytesIO(content)))
    except PIL.UnidentifiedImageError as error:
        raise InputError(f"{place} is a broken image, or of no known format. Replace it or drop the row.") from error
    except (*_UNREADABLE, PIL.Image.DecompressionBombError) as error:
        raise InputError(f"{place} is a broken image ({cause(error)}). Replace it or drop the row.") from error


def as_rgb(image: PIL.Image.Image) -> PIL.Image.Image:
    """A new image of 8 bits a channel, without metadata."""
    is_deep_colour = image.mode == "RGB" and any(";16" in str(tile.args) for tile in getattr(image, "tile", ()))
    image.load()
    turn = _turn(image)
    if image.mode.startswith(("I", "F")):
        # Pillow's conversion clips at 0 and 255, which leaves such a picture white or black.
        image = PIL.Image.fromarray(_eight_bits(_grey_values(image)))
    elif is_deep_colour and np.asarray(image).max() < 16:
        # Of 16-bit colour, Pillow keeps the upper 8 bits, and a 12-bit picture uses only 4 of those.
        image = image.point(lambda value: min(17 * value, 255))
    if image.has_transparency_data:
        image = PIL.Image.alpha_composite(PIL.Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    image = image.convert("RGB")
    image.info = {}
    return image if turn is None else image.transpose(turn)


def resize(images: list[PIL.Image.Image], size: int) -> list[PIL.Image.Image]:
    """The whole of each image as a square, without cropping."""
    return [image.resize((size, size), PIL.Image.Resampling.BICUBIC) for image in images]


def _turn(image: PIL.Image.Image) -> Transpose | None:
    """`ImageOps.exif_transpose` writes all tags again, and fails on any that a camera gave the wrong type."""
    try:
        return _TURNS.get(int(image.getexif().get(PIL.ExifTags.Base.Orientation, 1)))
    except _UNREADABLE:
        return None


def _grey_values(image: PIL.Image.Image) -> np.ndarray:
    values, tags = np.asarray(image), getattr(image, "tag_v2", None)
    # Pillow reads a TIFF's unsigned 32-bit values as signed ones.
    is_unsigned = tags is not None and tags.get(PIL.ExifTags.Base.SampleFormat, (1,)) == (1,)
    return values.view(np.uint32) if is_unsigned and image.mode == "I" else values


def _eight_bits(values: np.ndarray) -> np.ndarray:
    """A file does not say how many of its bits are in use, so the brightest pixel decides.

    The steps are coarse, so that the pictures of one camera nearly always get the same scale.
    """
    known = values[np.isfinite(values)]
    low, high = (float(known.min()), float(known.max())) if known.size else (0.0, 0.0)
    if low >= 0 and (values.dtype.kind != "f" or high >= 16):
        bits = max(8, 4 * math.ceil(int(high).bit_length() / 4))
        scaled = values / 2.0 ** ((min(bits, 31) if values.dtype == np.int32 else bits) - 8)
    elif low >= 0 and 1 / 16 <= high <= 1:
        scaled = values * 255.0 + 0.5
    else:
        scaled = (values.astype(np.float64) - low) * (255 / ((high - low) or 1)) + 0.5
    return np.nan_to_num(scaled).clip(0, 255).astype(np.uint8)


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
