"""Find a dataset's images, and read their bytes."""

from collections.abc import Iterator

import pyarrow as pa
from datasets import Dataset, Image

from hf_clsp.core.columns import require_column
from hf_clsp.core.errors import InputError, cell, listing, option
from hf_clsp.dataset.internals import xopen
from hf_clsp.dataset.tables import column_type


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
