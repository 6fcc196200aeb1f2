"""Read what a model is asked about: pictures, texts, or any source, none of which needs labels."""

import io
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
import pyarrow as pa
from datasets import Dataset, Image, Value

from hf_clsp.core.columns import EMBEDDING, FILE_NAME, TRAIN
from hf_clsp.core.errors import InputError, cause
from hf_clsp.dataset.tables import one_column, with_columns
from hf_clsp.hub.client import looks_like_hub_id
from hf_clsp.sources import files
from hf_clsp.sources.data_files import DATA
from hf_clsp.sources.formats.archives import is_archive, unpack
from hf_clsp.sources.formats.pictures import IMAGE, image_column
from hf_clsp.sources.formats.text import read_text
from hf_clsp.sources.frames import as_datasets, is_table
from hf_clsp.sources.locate import HUB_PREFIX, read_source
from hf_clsp.sources.options import SourceOptions
from hf_clsp.sources.source import Source

_LONGEST_PATH = 255


def read_unlabelled(given: Any, options: SourceOptions, *, may_be_text: bool) -> Source:
    """`given` is one thing or a list: paths, a Hub id, texts, `PIL` images, rows of numbers, or a table."""
    if is_table(given):
        return Source(as_datasets(given), {})
    items: list[Any] = [given] if isinstance(given, str | Path | PIL.Image.Image) else list(given)
    if not items:
        raise InputError("There is nothing to predict. Give pictures, texts, a data file or a folder.")
    if all(isinstance(item, PIL.Image.Image) for item in items):
        return _source(one_column(IMAGE, pa.array([{"bytes": _png(item), "path": None} for item in items]), Image()))
    if not all(isinstance(item, str | Path) for item in items):
        return _source(_vectors(items))
    if may_be_text and not any(map(_names_a_source, items)):
        return _source(texts(items))

    found = [_loose_pictures(Path(item).expanduser()) for item in items]
    if all(found):
        paths, names = zip(*(pair for pairs in found for pair in pairs), strict=True)
        return _source(with_columns(image_column(IMAGE, list(paths)), _strings(FILE_NAME, names)))
    if len(items) > 1:
        odd = next(item for item, pairs in zip(items, found, strict=True) if not pairs)
        raise InputError(
            f"{str(odd)!r} is no picture or folder of pictures. Give several of those, or one table or dataset; "
            "give a text with --text."
        )
    if may_be_text and (path := Path(items[0]).expanduser()).suffix.lower() == ".txt":
        lines = [line.strip() for line in read_text(path, options.formats.encoding).splitlines()]
        return _source(texts(list(filter(None, lines))))
    found_source = read_source(items[0], options)
    if options.formats.decimal is None:
        return found_source
    facts = found_source.provenance.get("source", {}) | {"decimal": options.formats.decimal}
    return replace(found_source, provenance=found_source.provenance | {"source": facts})


def texts(items: Sequence[str]) -> Dataset:
    return _strings("text", items)


def _source(rows: Dataset) -> Source:
    return Source({TRAIN: rows}, {})


def _strings(name: str, values: Sequence[str]) -> Dataset:
    return one_column(name, pa.array(values, pa.string()), Value("string"))


def _names_a_source(item: str | Path) -> bool:
    """A mistyped file's name must not be classified as a sentence."""
    if isinstance(item, Path) or item.startswith(HUB_PREFIX):
        return True
    if not item.strip() or len(item.encode()) > _LONGEST_PATH or "\0" in item:
        return False
    is_file_name = item.lower().endswith((*DATA, *files.IMAGES, ".txt")) and " " not in Path(item).name
    return Path(item).exists() or is_file_name or looks_like_hub_id(item)


def _loose_pictures(path: Path) -> list[tuple[Path, str]]:
    """Each picture at or below `path`, with its name; none where a table says what they are."""
    if path.is_file() and path.suffix.lower() in files.IMAGES:
        return [(path, str(path))]
    folder = unpack(path) if path.is_file() and is_archive(path) else path
    if not folder.is_dir() or files.files_below(folder, (*DATA, ".xml")):
        return []
    return [(picture, str(path / picture.relative_to(folder))) for picture in files.files_below(folder, files.IMAGES)]


def _png(image: PIL.Image.Image) -> bytes:
    buffer = io.BytesIO()
    (image.convert("RGB") if image.mode in ("CMYK", "YCbCr", "F") else image).save(buffer, "PNG", exif=image.getexif())
    return buffer.getvalue()


def _vectors(items: list[Any]) -> Dataset:
    try:
        return Dataset.from_dict({EMBEDDING: np.atleast_2d(np.asarray(items, dtype=np.float32))})
    except (TypeError, ValueError) as error:
        raise InputError(f"Give texts, pictures or rows of numbers, all of one kind: {cause(error)}.") from error
