"""Write a config's splits as Parquet shards."""

import math
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from datasets import Dataset
from tqdm import tqdm

from hf_clsp.core.digests import digest, file_digest
from hf_clsp.core.errors import InputError, cause
from hf_clsp.dataset.internals import embed_table_storage, require_storage_embed
from hf_clsp.dataset.tables import Splits
from hf_clsp.runtime.progress import progress

BYTES_PER_SHARD = 500_000_000
# Readers load a row group whole, and the Hub's viewer refuses large ones.
_BYTES_PER_ROW_GROUP = 32_000_000


def write_shards(splits: Splits, folder: Path) -> tuple[str, dict[str, dict[str, Any]]]:
    """Return the digest of all the data, which ends every file's name, and each split's `rows` and `files`."""
    folder.mkdir()
    with progress("Writing", sum(map(len, splits.values()))) as bar:
        paths = {split: _write_split(dataset, split, folder, bar) for split, dataset in splits.items()}
    content = digest(*((path.name, file_digest(path)) for shards in paths.values() for path in shards))[:16]
    return content, {
        split: {
            "rows": len(splits[split]),
            "files": [path.rename(path.with_name(f"{path.name}-{content}.parquet")).name for path in shards],
        }
        for split, shards in paths.items()
    }


def _write_split(dataset: Dataset, split: str, folder: Path, bar: tqdm) -> list[Path]:
    # The estimate includes images that are still files on disk.
    bytes_per_row = max(dataset._estimate_nbytes() / len(dataset), 1)
    rows_per_shard, rows_per_group = (
        math.ceil(size / bytes_per_row) for size in (BYTES_PER_SHARD, _BYTES_PER_ROW_GROUP)
    )
    has_files = any(require_storage_embed(feature) for feature in dataset.info.features.values())
    rows, starts = dataset.with_format("arrow"), range(0, len(dataset), rows_per_shard)
    paths = [folder / f"{split}-{number:05d}-of-{len(starts):05d}" for number in range(len(starts))]
    schema = _readable_schema(dataset)
    for path, start in zip(paths, starts, strict=True):
        end = min(start + rows_per_shard, len(dataset))
        with pq.ParquetWriter(path, schema, write_page_index=True) as writer:
            for first in range(start, end, rows_per_group):
                group = rows[first : min(first + rows_per_group, end)]
                try:
                    group = embed_table_storage(group) if has_files else group
                except FileNotFoundError as error:
                    raise InputError(f"Split {split!r} names a missing file ({cause(error)}). Restore it.") from error
                # Equal data then gives equal files, however it was chunked.
                writer.write_table(group.combine_chunks().cast(schema))
                bar.update(len(group))
    return paths


def _readable_schema(dataset: Dataset) -> pa.Schema:
    """pyarrow before version 26 cannot read a missing list of fixed length. `datasets` restores the length."""
    schema = dataset.info.features.arrow_schema
    for number, field in enumerate(schema):
        if pa.types.is_fixed_size_list(field.type) and dataset.data.column(field.name).null_count:
            schema = schema.set(number, field.with_type(pa.list_(field.type.value_type)))
    return schema
