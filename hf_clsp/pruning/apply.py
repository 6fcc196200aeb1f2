"""Write pruned sets into a `Dataset`."""

import numpy as np
import pyarrow as pa
from datasets import Dataset, Features

from hf_clsp.core.candidates import CandidateSets
from hf_clsp.core.columns import CANDIDATES, ORIGINAL_CANDIDATES
from hf_clsp.core.digests import digest
from hf_clsp.dataset.internals import fingerprint_of
from hf_clsp.dataset.tables import sets_column, with_columns
from hf_clsp.runtime.progress import progress

_ROWS_PER_BATCH = 10_000


def with_pruned_sets(dataset: Dataset, sets: CandidateSets, names: list[str], kept: np.ndarray) -> Dataset:
    """`dataset` with `sets` as its original candidates, and the entries that are `kept` as its candidates."""
    original = sets_column(ORIGINAL_CANDIDATES, sets, names)

    with progress("Pruning", len(sets)) as bar:

        def prune_batch(batch: pa.Table, rows: list[int]) -> pa.Table:
            entries = slice(sets.offsets[rows[0]], sets.offsets[rows[-1] + 1])
            batch_sets = CandidateSets.from_arrow(batch[ORIGINAL_CANDIDATES], sets.num_classes)
            bar.update(len(rows))
            return pa.table({CANDIDATES: batch_sets.keep(kept[entries]).to_arrow()})

        # Mapping the sets alone keeps images from being copied, and true labels out of reach.
        pruned = original.with_format("arrow").map(
            prune_batch,
            batched=True,
            batch_size=_ROWS_PER_BATCH,
            with_indices=True,
            remove_columns=[ORIGINAL_CANDIDATES],
            features=Features({CANDIDATES: original.info.features[ORIGINAL_CANDIDATES]}),
            new_fingerprint=digest(fingerprint_of(original), kept),
        )
    return with_columns(dataset, pruned.with_format(None), original)
