"""Pictures that a table names, or that lie in a folder per class. They stay on disk until they are needed."""

import os
import re
from collections import defaultdict
from functools import cache
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc
from datasets import ClassLabel, Dataset, Image, Value

from hf_clsp.core.arrow_types import is_text
from hf_clsp.core.columns import FILE_NAME, LABEL, TRAIN, find_column
from hf_clsp.core.errors import PLACE, InputError, cell, listing
from hf_clsp.dataset.tables import Splits, arrow_column, column_type, one_column, set_aside, with_columns
from hf_clsp.runtime.messages import logger
from hf_clsp.sources import files
from hf_clsp.sources.formats.text import read_text
from hf_clsp.sources.source import places_of

IMAGE = "image"
_PICTURE_FOLDERS = ("images", "image", "img", "imgs", "photos", "pictures", "pics", "upload", "media")
# Label Studio serves an uploaded picture from here, with eight random characters before its name.
_UPLOADS = r"/data/upload/\d+/"
_IS_IMAGE = rf"(?i)\.({'|'.join(suffix[1:] for suffix in files.IMAGES)})\s*$"


def image_column(name: str, paths: list[Path]) -> Dataset:
    texts = [str(path.absolute()) for path in paths]
    storage = pa.StructArray.from_arrays(
        [pa.nulls(len(texts), pa.binary()), pa.array(texts, pa.string())], ["bytes", "path"]
    )
    return one_column(name, storage, Image())


def with_images(dataset: Dataset, split: str, beside: Path, root: Path | None, *, confined: bool = False) -> Dataset:
    """Add `image`, if a column names pictures that are there.

    Paths start at the folder `beside` the table, at a subfolder of it or at the source's `root` folder. A bare name is
    also looked for everywhere under the root, or in `photos` and the like. With `confined`, no path may leave the root.
    """
    if any(isinstance(feature, Image) for feature in dataset.info.features.values()) or not len(dataset):
        return dataset
    columns = [name for name in dataset.column_names if _names_pictures(dataset, name)]
    usual_starts = [beside, beside / "images", beside / split, *([root] if root else [])]
    subfolders = [beside / name for name in next(files.walk(beside))[1]] if columns else []

    @cache
    def by_name() -> dict[str, list[Path]]:
        index = defaultdict(list)
        for folder in [root] if root else [each for each in subfolders if each.name.lower() in _PICTURE_FOLDERS]:
            for path in files.files_below(folder, files.IMAGES):
                index[path.name.casefold()].append(path)
        return index

    def locate(relative: Path, starts: list[Path]) -> Path | None:
        found = next((start / relative for start in starts if _is_file(start / relative)), None)
        if found is None and len(alike := by_name().get(relative.name.casefold(), [])) == 1:
            found = alike[0]
        return None if found and confined and root and not found.resolve().is_relative_to(root.resolve()) else found

    for column in columns:
        texts = arrow_column(dataset, column).to_pylist()
        for prefix in (_UPLOADS, _UPLOADS + "([0-9a-f]{8}-)?"):
            relatives = [_relative_path(text or "", prefix) for text in texts]
            starts = usual_starts + _other_start(relatives[:20], usual_starts, subfolders, column)
            if any(paths := [locate(relative, starts) for relative in relatives]):
                break
        if not any(paths):
            logger.warning(
                f"Column {column!r} names pictures, but none is in {beside.absolute()} or a folder in it. "
                "The column is read as text."
            )
            continue
        if None in paths:
            with places_of({split: dataset}):
                row = paths.index(None)
                raise InputError(
                    f"{cell(column, split, row)} names {texts[row]!r}, and there is no such picture in {beside}. "
                    "Correct the path or drop the row."
                )
        if find_column(IMAGE, [column]) and FILE_NAME not in dataset.column_names:
            dataset = dataset.rename_column(column, FILE_NAME)
        elif IMAGE in dataset.column_names:
            dataset = set_aside(dataset, IMAGE)
        if len(columns) > 1:
            logger.info(f"Of the columns {listing(columns)}, {column!r} gives the pictures.")
        return with_columns(dataset, image_column(IMAGE, [path for path in paths if path]))
    return dataset


def _relative_path(text: str, upload_prefix: str) -> Path:
    text = text.strip().replace("\\", "/")
    served = re.match(rf"/data/local-files/\?d=|{upload_prefix}", text)
    return Path(unquote(text[served.end() :]) if served and not _is_file(Path(text)) else text)


def _other_start(relatives: list[Path], usual_starts: list[Path], subfolders: list[Path], column: str) -> list[Path]:
    """The subfolders that have these pictures, if they are in no usual place."""

    def having(folders: list[Path]) -> list[Path]:
        return [folder for folder in folders if any(_is_file(folder / relative) for relative in relatives)]

    if having(usual_starts) or not (found := having(subfolders)):
        return []
    if len(found) == 1:
        logger.info(f"The pictures that column {column!r} names are read from {found[0]}.")
    elif twice := next((path for path in relatives if sum(_is_file(each / path) for each in found) > 1), None):
        names = listing(folder.name for folder in found)
        raise InputError(
            f"Column {column!r} names {str(twice)!r}, and several of the folders {names} have such a picture. Write "
            f"the folder in the table too, as in {found[0].name}/{twice}."
        )
    return found


def _is_file(path: Path) -> bool:
    # `Path.is_file` raises for a cell that is too long to be a file's name.
    return os.path.isfile(path)  # noqa: PTH113


def _names_pictures(dataset: Dataset, column: str) -> bool:
    if column == PLACE or not is_text(column_type(dataset, column)):
        return False
    sample = arrow_column(dataset, column).slice(0, 1000)
    is_local = pc.invert(pc.match_substring(sample, "://"))
    return 2 * (pc.sum(pc.and_(pc.match_substring_regex(sample, _IS_IMAGE), is_local)).as_py() or 0) > len(sample)


def read_class_folders(folder: Path) -> Splits:
    """A folder's name is the true label. Nothing is returned if no picture is in such a folder."""
    # VOC has a class called `train`, so a split's name counts only among other splits' names.
    tops = [path for path in sorted(folder.iterdir()) if path.is_dir() and path.name[0] not in "._"]
    has_splits = bool(tops) and all(files.is_split_word(path.name) for path in tops)
    roots = {files.split_named(path.name) or TRAIN: path for path in tops} if has_splits else {TRAIN: folder}
    splits = {}
    for split, root in roots.items():
        paths = files.files_below(root, files.IMAGES)
        labels = [parts[0] if len(parts := path.relative_to(root).parts) > 1 else None for path in paths]
        if split == TRAIN and not any(labels):
            return {}
        splits[split] = _labelled_pictures(paths, labels, folder)
    return splits


def _labelled_pictures(paths: list[Path], labels: list[str | None], root: Path) -> Dataset:
    names = [path.relative_to(root).as_posix() for path in paths]
    return with_columns(
        image_column(IMAGE, paths),
        one_column(LABEL, pa.array(labels, pa.string()), Value("string")),
        one_column(FILE_NAME, pa.array(names, pa.string()), Value("string")),
    )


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
