from pathlib import Path

import numpy as np
import PIL.Image
import pyarrow as pa
import pytest
from datasets import Dataset, DatasetDict, Image, load_dataset

import hf_clsp
from hf_clsp import InputError
from tests.support.data import encoded, image_bytes, image_dataset, pictures, vectors_of

RED = PIL.Image.new("RGB", (6, 6), (255, 0, 0))


def colour_of(content):
    return (vectors_of(hf_clsp.embed(image_dataset([content]), "pixels", image_size=1))[0] * 255).tolist()


@pytest.mark.parametrize(
    ("content", "colour"),
    [
        (encoded(PIL.Image.new("L", (6, 6), 100)), [100] * 3),
        (encoded(PIL.Image.new("1", (6, 6), 1)), [255] * 3),
        (encoded(PIL.Image.fromarray(np.full((6, 6), 100 * 256, dtype=np.uint16))), [100] * 3),
        (encoded(RED.convert("P")), [255, 0, 0]),
        (encoded(RED.convert("CMYK"), "JPEG"), [255, 0, 0]),
        (encoded(RED.convert("RGBA")), [255, 0, 0]),
        (encoded(PIL.Image.new("RGBA", (6, 6), (0, 9, 0, 0))), [255] * 3),
        (encoded(PIL.Image.new("LA", (6, 6), (0, 128))), [127] * 3),
        (encoded(PIL.Image.new("P", (6, 6), 0), "GIF", transparency=0), [255] * 3),
    ],
    ids=["gray", "1-bit", "16-bit", "palette", "cmyk", "opaque", "clear", "half-clear", "clear-palette"],
)
def test_every_mode_keeps_its_look(content, colour):
    assert colour_of(content) == pytest.approx(colour, abs=2)


def test_a_photograph_is_turned_upright():
    upright = pictures(1, kind="PNG")[0]["img"]
    exif = PIL.Image.Exif()
    exif[0x0112] = 6
    files = [encoded(upright), encoded(upright.transpose(PIL.Image.Transpose.ROTATE_90), exif=exif)]
    first, second = vectors_of(hf_clsp.embed(image_dataset(files), "pixels"))
    assert (first == second).all()


@pytest.mark.parametrize(
    "content", [b"not an image", image_bytes(pictures(1))[0][:-150], None], ids=["text", "cut", "null"]
)
def test_a_broken_image_is_named_before_any_is_embedded(content):
    def never(images):
        raise AssertionError

    data = DatasetDict(train=pictures(4), test=image_dataset([encoded(RED)] * 1033 + [content]))
    with pytest.raises(InputError, match=r"Column 'img', row 1033 of split 'test' (is a broken|has no) image"):
        hf_clsp.embed(data, never)


def test_jpegs_keep_their_bytes_through_the_whole_chain():
    data = pictures().shuffle(seed=0)
    embedded = hf_clsp.embed(hf_clsp.simulate(data, "uniform:0.5"), "pixels")
    hf_clsp.prune(embedded, k=3).save("out")
    assert image_bytes(load_dataset("out")["train"]) == image_bytes(data)


def test_images_on_disk_are_read_anew_and_stored_in_the_folder():
    data = Dataset.from_dict({"img": [str(Path("one.png").absolute())]}).cast_column("img", Image())
    for shade in (0, 255):
        PIL.Image.new("L", (4, 4), shade).save("one.png")
        embedded = hf_clsp.embed(data, "pixels", image_size=1)
        assert embedded[0]["embedding"] == [shade / 255] * 3
    hf_clsp.save(embedded, "out")
    assert image_bytes(load_dataset("out")["train"]) == [Path("one.png").read_bytes()]
    Path("one.png").unlink()
    with pytest.raises(InputError, match=r"row 0 of split 'train' names '.*one\.png', which cannot be read"):
        hf_clsp.embed(data, "pixels")


def test_images_that_lost_their_feature_are_still_found():
    expected = vectors_of(hf_clsp.embed(pictures(3), "pixels"))
    through_pandas = Dataset.from_pandas(pictures(3).to_pandas())
    assert (vectors_of(hf_clsp.embed(through_pandas, "pixels")) == expected).all()
    raw = Dataset(pa.table({"jpeg": image_bytes(pictures(3))}))
    assert (vectors_of(hf_clsp.embed(raw, "pixels", image_column="jpeg")) == expected).all()


def test_the_image_column_must_be_clear():
    twice = pictures(2).map(lambda row: {"mask": row["img"]})
    with pytest.raises(InputError, match=r"'img', 'mask' all hold images.*--image-column"):
        hf_clsp.embed(twice, "pixels")
    with pytest.raises(InputError, match="'label' has type int64, not images"):
        hf_clsp.embed(twice, "pixels", image_column="label")
