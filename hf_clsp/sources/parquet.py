"""Parquet files, and folders of them."""

import re
import uuid
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from datasets import Dataset, Features
from datasets.arrow_writer import ArrowWriter

from hf_clsp.core.columns import TRAIN
from hf_clsp.core.errors import InputError, cause, listing
from hf_clsp.plumbing.digests import digest, file_digest
from hf_clsp.plumbing.progress import progress
from hf_clsp.plumbing.tables import cache_folder

SUFFIXES = (".parquet", ".parq", ".pq")
_SPLIT_OF_WORD = {
    "train": TRAIN,
    "training": TRAIN,
    "test": "test",
    "testing": "test",
    "valid": "valid",
    "val": "val",
    "validation": "validation",
    "dev": "validation",
}
_ROWS_PER_BATCH = 1000


def read_parquet(paths: list[Path], limit: int | None) -> Dataset:
    """The first `limit` rows of the files, as a memory-mapped dataset.

    Unlike `load_dataset`, this makes no request, reads no more than it needs, and caches by the files' content.
    """
    features, num_rows = _inspect(paths)
    num_rows = min(num_rows, limit or num_rows)
    cached = cache_folder("tables") / f"{digest(*map(file_digest, paths), num_rows)}.arrow"
    if not cached.exists():
        partial = cached.with_suffix(f".{uuid.uuid4().hex}.partial")
        try:
            _copy_rows(paths, features, num_rows, partial)
            partial.replace(cached)
        finally:
            partial.unlink(missing_ok=True)
    return Dataset.from_file(str(cached))


def find_splits(folder: Path) -> dict[str, list[Path]]:
    """The Parquet files in or below a folder, by the split that their paths name. With no such name, all is `train`."""
    files = [
        path.relative_to(folder) for path in folder.rglob("*") if path.suffix.lower() in SUFFIXES and path.is_file()
    ]
    files = sorted((file for file in files if not any(part[0] in "._" for part in file.parts)), key=_in_natural_order)
    named = {file: _split_named_in(file) for file in files}
    splits = defaultdict(list)
    for file, split in named.items():
        splits[split or (_series(file).stem if any(named.values()) else TRAIN)].append(file)
    for split, members in splits.items():
        if len(series := {_series(file): str(file) for file in members}) > 1:
            raise InputError(
                f"In {folder}, {listing(series.values(), most=4)} could each be the {split!r} split. Name one file as "
                "the source, pick a subfolder with --source-config, or call the files train.parquet and test.parquet."
            )
    return {split: [folder / file for file in splits[split]] for split in sorted(splits, key=lambda s: s != TRAIN)}


def _split_named_in(file: Path) -> str | None:
    for part in reversed(file.parts):
        for word in re.findall(r"[a-z]+", part.lower()):
            if word in _SPLIT_OF_WORD:
                return _SPLIT_OF_WORD[word]
    return None


def _series(file: Path) -> Path:
    """What the shards of one table have in common: their path, up to the first number in the name."""
    stem = re.split(r"\d", file.stem.lower(), maxsplit=1)[0]
    return file.with_name(re.sub(r"\W+", "_", stem).strip("_") or "data")


def _in_natural_order(file: Path) -> list[str | int]:
    return [int(piece) if piece.isdecimal() else piece for piece in re.split(r"(\d+)", str(file))]


def _inspect(paths: list[Path]) -> tuple[Features, int]:
    schemas, num_rows = [], 0
    for path in paths:
        with _opened(path) as file:
            schemas.append(file.schema_arrow)
            num_rows += file.metadata.num_rows
        names, first_names = schemas[-1].names, schemas[0].names
        if repeated := sorted({name for name in names if names.count(name) > 1}):
            raise InputError(f"{path} has more than one column called {listing(repeated)}. Rename all but one.")
        if set(names) != set(first_names):
            raise InputError(
                f"{path} has columns {listing(names)}, but {paths[0]} has {listing(first_names)}. "
                "The files of one split need the same columns."
            )
    try:
        return Features.from_arrow_schema(pa.unify_schemas(schemas, promote_options="permissive")), num_rows
    except (pa.ArrowException, ValueError) as error:
        raise InputError(f"Cannot read the columns of {paths[0]}: {cause(error)}. Convert that column.") from error


def _copy_rows(paths: list[Path], features: Features, num_rows: int, target: Path) -> None:
    with (
        progress(f"Reading {paths[0].name}", num_rows) as bar,
        ArrowWriter(features=features, path=str(target), fingerprint=target.name.partition(".")[0]) as writer,
    ):
        left = num_rows
        for batch in _batches(paths):
            rows = pa.Table.from_batches([batch.slice(0, left)])
            writer.write_table(rows)
            bar.update(len(rows))
            if not (left := left - len(rows)):
                break
        writer.finalize()


def _batches(paths: list[Path]) -> Iterator[pa.RecordBatch]:
    for path in paths:
        with _opened(path) as file:
            yield from file.iter_batches(_ROWS_PER_BATCH)


@contextmanager
def _opened(path: Path) -> Iterator[pq.ParquetFile]:
    try:
        with pq.ParquetFile(path) as file:
            yield file
    except (pa.ArrowException, OSError) as error:
        raise InputError(
            f"Cannot read {path}: it is cut short, damaged or not Parquet ({cause(error)}). Copy or download it again."
        ) from error
