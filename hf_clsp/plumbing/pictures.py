"""Decode and resize pictures."""

import io

import numpy as np
import PIL.Image
import PIL.ImageOps

from hf_clsp.core.errors import InputError, cause


def decode_image(place: str, content: bytes) -> PIL.Image.Image:
    """An upright RGB image. Transparent parts become white."""
    try:
        image = PIL.ImageOps.exif_transpose(PIL.Image.open(io.BytesIO(content)))
        if image.mode.startswith("I;16"):
            # A plain conversion clips at 255, which leaves a 16-bit picture white.
            image = PIL.Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        if image.has_transparency_data:
            image = PIL.Image.alpha_composite(PIL.Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
        return image.convert("RGB")
    except PIL.UnidentifiedImageError as error:
        raise InputError(f"{place} is a broken image, or of no known format. Replace it or drop the row.") from error
    except (OSError, ValueError, SyntaxError, EOFError, PIL.Image.DecompressionBombError) as error:
        raise InputError(f"{place} is a broken image ({cause(error)}). Replace it or drop the row.") from error


def resize(images: list[PIL.Image.Image], size: int) -> list[PIL.Image.Image]:
    """The whole of each image as a square, without cropping."""
    return [image.resize((size, size), PIL.Image.Resampling.BICUBIC) for image in images]
