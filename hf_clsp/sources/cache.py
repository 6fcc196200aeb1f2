"""Rows written once to the cache, and memory-mapped from there."""

from collections.abc import Iterable

import pyarrow as pa
from datasets import Dataset, Features

from hf_clsp.plumbing.cache import cache_folder, caching, is_cached
from hf_clsp.plumbing.datasets_internals import ArrowWriter
from hf_clsp.plumbing.progress import progress


def cached_table(key: str, features: Features, batches: Iterable[pa.Table], description: str, rows: int) -> Dataset:
    """`batches` is consumed only if nothing is cached under `key`, a digest of all that the rows depend on."""
    cached = cache_folder("tables") / f"{key}.arrow"
    if not is_cached(cached):
        with (
            caching(cached) as path,
            progress(description, rows) as bar,
            ArrowWriter(features=features, path=str(path), fingerprint=key) as writer,
        ):
            for batch in batches:
                writer.write_table(batch)
                bar.update(len(batch))
            writer.finalize()
    return Dataset.from_file(str(cached))
