"""Turn a table's column of picture paths into images, which stay on disk until they are needed."""

import os
from collections import defaultdict
from functools import cache
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from datasets import Dataset, Image

from hf_clsp.core.arrow_types import is_text
from hf_clsp.core.columns import FILE_NAME, find_column
from hf_clsp.core.errors import PLACE, InputError, cell, listing
from hf_clsp.plumbing.progress import notify
from hf_clsp.plumbing.tables import arrow_column, column_type, one_column, set_aside, with_columns
from hf_clsp.sources import files
from hf_clsp.sources.source import places_of

IMAGE = "image"
_PICTURE_FOLDERS = ("images", "image", "img", "imgs", "photos", "pictures", "pics")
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
        relatives = [Path((text or "").strip().replace("\\", "/")) for text in texts]
        starts = usual_starts + _other_start(relatives[:20], usual_starts, subfolders, column)
        paths = [locate(relative, starts) for relative in relatives]
        if not any(paths):
            notify(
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
            notify(f"Of the columns {listing(columns)}, {column!r} gives the pictures.")
        return with_columns(dataset, image_column(IMAGE, [path for path in paths if path]))
    return dataset


def _other_start(relatives: list[Path], usual_starts: list[Path], subfolders: list[Path], column: str) -> list[Path]:
    """The subfolders that have these pictures, if they are in no usual place."""

    def having(folders: list[Path]) -> list[Path]:
        return [folder for folder in folders if any(_is_file(folder / relative) for relative in relatives)]

    if having(usual_starts) or not (found := having(subfolders)):
        return []
    if len(found) == 1:
        notify(f"The pictures that column {column!r} names are read from {found[0]}.")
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
