"""Tiny-ImageNet as Stanford publishes it."""

from pathlib import Path

import pyarrow as pa
from datasets import ClassLabel, Dataset

from hf_clsp.core.columns import LABEL, TRAIN
from hf_clsp.core.errors import InputError
from hf_clsp.plumbing.tables import Splits, one_column, with_columns
from hf_clsp.sources import files
from hf_clsp.sources.formats.text import read_text
from hf_clsp.sources.layouts.image_paths import IMAGE, image_column


def find_tiny_imagenet(folder: Path) -> Path | None:
    lists = [folder / "wnids.txt", *sorted(folder.glob("*/wnids.txt"))]
    return next((path.parent for path in lists if path.is_file() and (path.parent / TRAIN).is_dir()), None)


def read_tiny_imagenet(root: Path) -> Splits:
    """`train` and, as on the Hub, `valid`. The test pictures have no labels, and are left out."""
    classes = read_text(root / "wnids.txt").split()
    number_of = {name: number for number, name in enumerate(classes)}

    def split(rows: list[tuple[Path, str]]) -> Dataset:
        if unknown := next((row for row in rows if row[1] not in number_of), None):
            raise InputError(f"{unknown[0]} has the class {unknown[1]!r}, which wnids.txt does not list. Add it there.")
        labels = pa.array([number_of[name] for _, name in rows], pa.int64())
        return with_columns(
            image_column(IMAGE, [path for path, _ in rows]), one_column(LABEL, labels, ClassLabel(names=classes))
        )

    pictures = files.files_below(root / TRAIN, files.IMAGES)
    splits = {TRAIN: split([(path, path.relative_to(root / TRAIN).parts[0]) for path in pictures])}
    if (annotations := root / "val" / "val_annotations.txt").is_file():
        # Many people have moved these pictures into a folder per class, so they are found by name.
        path_of = {path.name: path for path in files.files_below(root / "val", files.IMAGES)}
        rows = [words for line in read_text(annotations).splitlines() if (words := line.split())]
        if broken := next((words for words in rows if len(words) < 2 or words[0] not in path_of), None):
            raise InputError(f"{annotations} lists {broken[0]!r} without a class, or that picture is missing.")
        splits["valid"] = split([(path_of[words[0]], words[1]) for words in rows])
    return splits
