"""Decode and resize pictures."""

import io
import math
import struct

import numpy as np
import PIL.ExifTags
import PIL.Image
from PIL.Image import Transpose

from hf_clsp.core.errors import InputError, cause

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
