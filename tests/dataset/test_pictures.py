import io
import struct
import zlib

import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest

from hf_clsp.dataset.images import decode_image

RAMP = np.arange(256).reshape(16, 16)


def saved(image, kind, **options):
    image.save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()


def decoded(content):
    return np.asarray(decode_image("The picture", content), dtype=int)


@pytest.mark.parametrize(
    ("values", "dtype", "kind"),
    [
        (RAMP * 257, np.uint16, "PNG"),
        (RAMP * 16, np.uint16, "PNG"),
        (RAMP * 16, ">u2", "TIFF"),
        (RAMP, np.int32, "TIFF"),
        (RAMP * 257, np.int32, "TIFF"),
        (RAMP << 16, np.int32, "TIFF"),
        (RAMP << 23, np.int32, "TIFF"),
        (RAMP * 8 - 1000, np.int32, "TIFF"),
        (RAMP / 255, np.float32, "TIFF"),
        (RAMP, np.float32, "TIFF"),
        (RAMP * 257, np.float32, "TIFF"),
        (RAMP / 100, np.float32, "TIFF"),
        (RAMP / 1e6, np.float32, "TIFF"),
        (np.where(RAMP == 0, np.nan, RAMP / 255), np.float32, "TIFF"),
    ],
)
def test_deep_and_float_pictures_keep_their_greys(values, dtype, kind):
    assert (decoded(saved(PIL.Image.fromarray(values.astype(dtype)), kind)) == RAMP[..., None]).all()


def test_unsigned_32_bits():
    signed = saved(PIL.Image.fromarray((RAMP << 24).astype(np.uint32).view(np.int32)), "TIFF")
    unsigned = signed.replace(struct.pack("<HHIH", 339, 3, 1, 2), struct.pack("<HHIH", 339, 3, 1, 1))
    assert (decoded(unsigned) == RAMP[..., None]).all()


def test_a_darker_picture_stays_darker():
    for values in ((RAMP * 8).astype(np.uint16), (RAMP / 510).astype(np.float32)):
        assert np.abs(decoded(saved(PIL.Image.fromarray(values), "TIFF"))[..., 0] - RAMP / 2).max() <= 0.5


def test_twelve_bit_colour():
    def chunk(name, content):
        return struct.pack(">I", len(content)) + name + content + struct.pack(">I", zlib.crc32(name + content))

    header, row = struct.pack(">IIBBBBB", 1, 1, 16, 2, 0, 0, 0), struct.pack(">B3H", 0, 4095, 2048, 0)
    png = b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(row)) + chunk(b"IEND", b"")
    assert decoded(png).tolist() == [[[255, 136, 0]]]


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
@pytest.mark.parametrize("orientation", range(10))
def test_a_photo_is_turned_as_pillow_turns_it(orientation, kind):
    exif = PIL.Image.Exif()
    exif[0x0112] = orientation
    content = saved(PIL.Image.fromarray(RAMP[:4].astype(np.uint8)).convert("RGB"), kind, exif=exif)
    assert np.array_equal(decoded(content), PIL.ImageOps.exif_transpose(PIL.Image.open(io.BytesIO(content))))


def test_an_exif_tag_of_the_wrong_type_is_no_obstacle():
    # The orientation is 6, and the resolution, which must be a fraction, is a text.
    tags = struct.pack("<HHII", 0x0112, 3, 1, 6) + struct.pack("<HHI4s", 0x011A, 2, 3, b"72")
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + tags + bytes(4)
    assert decoded(saved(PIL.Image.new("RGB", (8, 2)), "JPEG", exif=exif)).shape == (8, 2, 3)
    assert decoded(saved(PIL.Image.new("RGB", (8, 2)), "PNG", exif=b"Exif\0\0broken")).shape == (2, 8, 3)
