"""What the readers of sources share: their result, the places of its rows, and the cache for large tables."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
from datasets import Dataset, Features

from hf_clsp.core.errors import PLACE, places_in_file
from hf_clsp.core.provenance import Provenance
from hf_clsp.dataset.internals import ArrowWriter
from hf_clsp.dataset.tables import Splits, arrow_column
from hf_clsp.runtime.cache import cache_folder, caching, is_cached
from hf_clsp.runtime.progress import progress


@dataclass(frozen=True)
class Source:
    splits: Splits
    provenance: Provenance
    # Files beside the data that hold its true labels, and its class list.
    truth_file: Path | None = None
    classes_file: Path | None = None
    # Finds the pictures that a split names, for a column that appears only when a tool's export is unfolded.
    with_pictures: Callable[[Dataset, str], Dataset] = lambda dataset, split: dataset


def places_of(splits: Splits) -> AbstractContextManager[None]:
    """While this is open, error messages name the line that a row of these splits came from."""

    def place(split: str, row: int) -> str | None:
        known = split in splits and PLACE in splits[split].column_names
        return arrow_column(splits[split], PLACE)[row].as_py() if known else None

    return places_in_file(place)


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
