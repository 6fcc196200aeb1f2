import shutil
from pathlib import Path

import pytest

import hf_clsp
from hf_clsp import InputError
from tests.support.data import image_bytes, named_labels, named_sets, pictures, written
from tests.support.layouts import write_tiny_imagenet

IMAGES = image_bytes(pictures(2))


def stored(source, split="train"):
    return image_bytes(hf_clsp.load(hf_clsp.save(hf_clsp.load(source), "out"))[split], "image")


@pytest.mark.parametrize(
    ("table", "content", "source"),
    [
        ("metadata.csv", "file_name,candidates\npics/b.jpg,x|y\npics/a.jpg,y\n", "pets"),
        (
            "metadata.jsonl",
            '{"file_name": "b.jpg", "candidates": ["x", "y"]}\n{"file_name": "a.jpg", "candidates": ["y"]}',
            "pets",
        ),
        ("list.csv", "Image;candidates\npics\\b.jpg;x|y\n{here}/pets/pics/a.jpg;y\n", "pets/list.csv"),
    ],
)
def test_paths_in_a_table(table, content, source):
    written("pets/pics/a.jpg", IMAGES[0])
    written("pets/pics/b.jpg", IMAGES[1])
    written(f"pets/{table}", content.replace("{here}", str(Path.cwd())))
    train = hf_clsp.load(source)["train"]
    assert named_sets(train) == [["x", "y"], ["y"]]
    # Until they are written, the pictures stay on disk.
    assert image_bytes(train, "image") == [None, None]
    assert stored(source) == IMAGES[::-1]


@pytest.mark.parametrize("folder", ["photos", "Scans 2024", "photos/day 1"])
def test_pictures_in_a_folder_beside_the_table(folder):
    written(f"{folder}/a.jpg", IMAGES[0])
    written(f"{folder}/b.jpg", IMAGES[1])
    assert stored(written("t.csv", "photo,candidates\nb.jpg,x\na.jpg,y\n")) == IMAGES[::-1]


def test_two_folders_with_the_same_names_need_a_choice():
    written("photos/a.jpg", IMAGES[0])
    written("thumbnails/a.jpg", IMAGES[1])
    with pytest.raises(InputError, match=r"folders 'photos', 'thumbnails' have such a picture.*photos/a\.jpg"):
        hf_clsp.load(written("t.csv", "photo,candidates\na.jpg,x\n"))


def test_a_metadata_file_for_each_split():
    for split, image in zip(("train", "test"), IMAGES, strict=True):
        written(f"pets/{split}/1.jpg", image)
        written(f"pets/{split}/metadata.csv", "file_name,label\n1.jpg,cat\n")
    assert stored("pets", "test") == IMAGES[1:]


def test_a_missing_picture_is_named_by_its_line():
    written("pets/a.jpg", IMAGES[0])
    written("pets/metadata.csv", "file_name,candidates\na.jpg,x\nb.jpg,y\n")
    with pytest.raises(InputError, match=r"line 3 of metadata\.csv\) names 'b\.jpg', and there is no such picture"):
        hf_clsp.load("pets")


def test_addresses_and_absent_pictures_stay_text(hub):
    for name in (f"{hub.url}/a.jpg", "a.jpg"):
        assert hf_clsp.load(written("t.csv", f"photo,candidates\n{name},x\n"))["train"].column_names == [
            "photo",
            "candidates",
        ]
    assert hub.requests == []


def test_a_folder_per_class():
    for path in ("train/dog/1.jpg", "train/cat/2.JPG", "test/dog/3.jpg"):
        written(f"pets/{path}", IMAGES[0])
    data = hf_clsp.load("pets")
    assert (named_labels(data["train"]), named_labels(data["test"])) == (["cat", "dog"], ["dog"])
    assert named_labels(hf_clsp.load("pets/train")["train"]) == ["cat", "dog"]
    with pytest.raises(InputError, match=r"put a metadata\.csv"):
        hf_clsp.load("pets/train/dog")


def test_tiny_imagenet_from_its_folder_or_zip():
    write_tiny_imagenet("download/tiny-imagenet-200")
    for source in ("download", "download/tiny-imagenet-200", shutil.make_archive("tiny", "zip", "download")):
        data = hf_clsp.load(source)
        assert data.num_rows == {"train": 8, "valid": 2}
        assert data["train"].features["label"].names == ["n04", "n02", "n03", "n01"]
        assert named_labels(data["train"]) == ["n01", "n01", "n02", "n02", "n03", "n03", "n04", "n04"]
        assert named_labels(data["valid"]) == ["n02", "n01"]
