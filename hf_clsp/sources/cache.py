"""Rows written once to the cache, and memory-mapped from there."""

import uuid
from collections.abc import Iterable

import pyarrow as pa
from datasets import Dataset, Features
from datasets.arrow_writer import ArrowWriter

from hf_clsp.plumbing.progress import progress
from hf_clsp.plumbing.tables import cache_folder


def cached_table(key: str, features: Features, batches: Iterable[pa.Table], description: str, rows: int) -> Dataset:
    """`batches` is consumed only if nothing is cached under `key`, a digest of all that the rows depend on."""
    cached = cache_folder("tables") / f"{key}.arrow"
    if not cached.exists():
        partial = cached.with_suffix(f".{uuid.uuid4().hex}.partial")
        try:
            with (
                progress(description, rows) as bar,
                ArrowWriter(features=features, path=str(partial), fingerprint=key) as writer,
            ):
                for batch in batches:
                    writer.write_table(batch)
                    bar.update(len(batch))
                writer.finalize()
            partial.replace(cached)
        finally:
            partial.unlink(missing_ok=True)
    return Dataset.from_file(str(cached))
