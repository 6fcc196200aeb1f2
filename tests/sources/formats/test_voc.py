import shutil

import numpy as np
import pytest

import hf_clsp
from hf_clsp import InputError
from tests.support.data import image_bytes, named_labels, named_sets, pictures, written
from tests.support.layouts import voc_object, write_devkit

HEAD = voc_object("head").replace("object>", "part>")
PHOTOS = {
    "a": [
        voc_object("person", inside=HEAD),
        voc_object("dog", inside="<difficult>1</difficult>"),
        voc_object("person"),
    ],
    "b": [voc_object("cat", inside="<difficult>0</difficult>")],
    "c": [voc_object("cat"), voc_object("sofa")],
}
SPLITS = {"trainval": "ab", "train": "a", "val": "b", "test": "c"}


def test_a_row_is_an_object_and_its_set_the_photographs_classes():
    write_devkit("kit/VOCdevkit/VOC2007", PHOTOS, SPLITS)
    for source in ("kit", shutil.make_archive("kit", "tar", "kit")):
        data = hf_clsp.load(source)
        assert named_labels(data["train"]) == ["person", "dog", "person", "cat"]
        assert named_sets(data["train"]) == [["dog", "person"]] * 3 + [["cat"]]
        assert named_sets(data["test"]) == [["cat"], ["sofa"]]
        assert data["train"].features["label"].num_classes == 20


def test_the_filters():
    write_devkit("kit", PHOTOS, SPLITS)
    assert named_sets(hf_clsp.load("kit", skip_difficult=True)["train"]) == [["person"], ["person"], ["cat"]]
    assert hf_clsp.load("kit", min_classes=2)["train"]["photo"][:] == ["a.png"] * 3
    assert hf_clsp.load("kit", limit=1).num_rows == {"train": 1, "test": 1}


def test_without_image_sets_all_is_train_and_other_classes_are_welcome():
    data = hf_clsp.load(write_devkit("kit", PHOTOS | {"d": [voc_object("Zebra")], "e": []}))
    assert data.num_rows == {"train": 7}
    assert data["train"].features["label"].names == ["Zebra", "cat", "dog", "person", "sofa"]


def test_boxes():
    boxes = [(1, 1, 20, 20), (21.4, -5, 99, 20.6), (40, 20, 21, 1), (1, 1, 40, 20), (70, 5, 90, 9)]
    crops = [
        np.asarray(image)
        for image in hf_clsp.load(write_devkit("kit", {"a": [voc_object("cat", box) for box in boxes]}))["train"][
            "image"
        ]
    ]
    assert {crop.shape for crop in crops} == {(128, 128, 3)}
    assert (crops[0] == [255, 0, 0]).all()
    assert (crops[1] == [0, 0, 255]).all()
    assert (crops[2] == crops[1]).all()
    assert [crops[3][y, x].tolist() for y, x in [(5, 64), (64, 5), (64, 120), (122, 64)]] == [
        [0, 0, 0],
        [255, 0, 0],
        [0, 0, 255],
        [0, 0, 0],
    ]


def test_a_changed_annotation_is_read_again():
    hf_clsp.load(write_devkit("kit", {"a": [voc_object("cat")]}))
    assert named_labels(hf_clsp.load(write_devkit("kit", {"a": [voc_object("dog")]}))["train"]) == ["dog"]


def test_two_tars_of_one_year_join_and_two_years_need_a_choice():
    write_devkit("kits/one/VOC2007", {"a": PHOTOS["a"]}, {"trainval": "a"})
    write_devkit("kits/two/VOC2007", {"c": PHOTOS["c"]}, {"test": "c"})
    assert hf_clsp.load("kits").num_rows == {"train": 3, "test": 2}
    write_devkit("kits/VOC2012", {"b": PHOTOS["b"]}, {"trainval": "b", "test": "z"})
    with pytest.raises(InputError, match=r"'VOC2007', 'VOC2012'. Choose one with --source-config"):
        hf_clsp.load("kits")
    assert hf_clsp.load("kits", "VOC2012").num_rows == {"train": 1}


@pytest.mark.parametrize(
    ("xml", "message"),
    [
        (
            f'<!DOCTYPE a [<!ENTITY e "cat">]><annotation>{voc_object("&e;")}</annotation>',
            "entities, which are never expanded",
        ),
        (
            f'<!DOCTYPE a [<!ENTITY e SYSTEM "secret.txt">]><annotation>{voc_object("&e;")}</annotation>',
            "never expanded",
        ),
        ("<annotation><object>", "not valid XML"),
        (
            f"<annotation>{voc_object('cat', (1, 'x', 3, 4))}</annotation>",
            r"Object 1 in .*a\.xml needs a name and a box",
        ),
    ],
)
def test_bad_annotations(xml, message):
    write_devkit("kit", {"a": []})
    written("kit/Annotations/a.xml", xml)
    with pytest.raises(InputError, match=message):
        hf_clsp.load("kit")


def test_the_finished_crops():
    images = image_bytes(pictures(3))
    for path, image in zip(
        ("train_var/images/1_0.jpg", "train_var/images/1_1.jpg", "test/images/1_0.jpg"), images, strict=True
    ):
        written(f"PLL/{path}", image)
    written("PLL/train_var/images_PLL.csv", "name,label,label set\n1_0.jpg,dog,dog person\n1_1.jpg,train,train dog\n")
    written("PLL/test/images_uniform.csv", "name,label\n1_0.jpg,person\n")
    data = hf_clsp.load(hf_clsp.save(hf_clsp.load("PLL"), "out"))
    assert (named_sets(data["train"]), named_sets(data["test"])) == (
        [["dog", "person"], ["dog", "train"]],
        [["person"]],
    )
    assert [*image_bytes(data["train"], "image"), *image_bytes(data["test"], "image")] == images
