"""Parquet files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from datasets import Dataset, Features

from hf_clsp.core.digests import digest, file_digest
from hf_clsp.core.errors import InputError, cause, listing
from hf_clsp.sources.formats.archives import decompressed
from hf_clsp.sources.source import cached_table

_ROWS_PER_BATCH = 1000


def read_parquet(paths: list[Path], limit: int | None) -> Dataset:
    """The first `limit` rows of the files, as a memory-mapped dataset.

    Unlike `load_dataset`, this makes no request, reads no more than it needs, and caches by the files' content.
    """
    features, num_rows = _inspect(paths)
    num_rows = min(num_rows, limit or num_rows)
    key = digest(*map(file_digest, paths), num_rows)
    return cached_table(key, features, _first_rows(paths, num_rows), f"Reading {paths[0].name}", num_rows)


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
        schema = pa.unify_schemas(schemas, promote_options="permissive")
    except pa.ArrowException as error:
        raise InputError(f"{paths[0]} and the files beside it do not fit together: {cause(error)}.") from error
    for field in schema:
        try:
            Features.from_arrow_schema(pa.schema([field]))
        except (TypeError, ValueError) as error:
            raise InputError(
                f"Column {field.name!r} of {paths[0]} has type {field.type}, which `datasets` cannot hold. "
                "Convert it to text, or drop it."
            ) from error
    return Features.from_arrow_schema(schema), num_rows


def _first_rows(paths: list[Path], num_rows: int) -> Iterator[pa.Table]:
    for path in paths:
        with _opened(path) as file:
            for batch in file.iter_batches(_ROWS_PER_BATCH):
                yield pa.Table.from_batches([batch.slice(0, num_rows)])
                if (num_rows := num_rows - len(batch)) <= 0:
                    return


@contextmanager
def _opened(path: Path) -> Iterator[pq.ParquetFile]:
    try:
        with pq.ParquetFile(decompressed(path)) as file:
            yield file
    except (pa.ArrowException, OSError) as error:
        raise InputError(
            f"Cannot read {path}: it is cut short, damaged or not Parquet ({cause(error)}). Copy or download it again."
        ) from error
