"""`prune` as a function for `Dataset.map`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from datasets import Dataset, DatasetDict, Features

from hf_clsp.api.prune import PruningResult, pruning_result
from hf_clsp.core.arrow_types import is_list_type
from hf_clsp.core.columns import (
    CANDIDATE_VOTES,
    CANDIDATES,
    CHECKED_LABEL,
    EMBEDDING,
    LABEL,
    ORIGINAL_CANDIDATES,
    TRAIN,
    find_column,
    unpruned_column,
)
from hf_clsp.core.errors import InputError, listing
from hf_clsp.core.vectors import Matrix, read_vectors, row_blocks
from hf_clsp.dataset.internals import maps_tables_beside_an_index
from hf_clsp.dataset.map_batches import require_batch, table_of, with_table_columns
from hf_clsp.dataset.provenance import provenance_of
from hf_clsp.dataset.tables import arrow_column, class_names, read_embeddings
from hf_clsp.dataset.traces import note_pruning
from hf_clsp.neighbours.attached import attached_neighbours
from hf_clsp.pruning.prune import check_prunable, search_for_pruning
from hf_clsp.pruning.scorer import Scorer
from hf_clsp.pruning.settings import pruning_settings
from hf_clsp.sources.splits import as_splits, standardise

_CALL = "data.map(pruner, batched=True, with_indices=True)"
_SETS = (CANDIDATES, ORIGINAL_CANDIDATES)
# Reading the sets may number the classes anew, and these must then follow.
_WITH_CLASSES = (LABEL, CANDIDATE_VOTES, CHECKED_LABEL, "source_label", "source_candidates")


@dataclass(frozen=True, eq=False)
class _Split:
    """What a split gets, and how its batches are recognised. Tables are kept as bytes, whose pickle is always alike."""

    written: bytes
    # The user's columns that `written` was made from or replaces.
    replaced: bytes
    # A number for each row's embedding, or None in a split without them.
    marks: np.ndarray | None

    def holds(self, rows: np.ndarray, marks: np.ndarray | None, table: pa.Table | None) -> bool:
        if rows.max() >= len(_unpacked(self.written)) or (marks is None) != (self.marks is None):
            return False
        if self.marks is not None and marks is not None and not np.array_equal(self.marks[rows], marks):
            return False
        before = _unpacked(self.replaced)
        return table is None or all(
            table[name].equals(before[name].take(rows)) for name in before.column_names if name in table.column_names
        )


class Pruner:
    """Prunes candidate sets inside `map`: `data.map(hf_clsp.Pruner(data), batched=True, with_indices=True)`.

    It searches and prunes when it is made, through the faiss index that is attached to `data`, if there is one. `map`
    then gets the `candidates` and `original_candidates` that `prune` would give. Of a `DatasetDict`, only `train` is
    pruned.

    Args:
        data: The `Dataset` or `DatasetDict` that is to be mapped, with embeddings. The other arguments are those of
            `prune`.

    Attributes:
        result: The `PruningResult`, with the metrics, `explain`, and `save` with a report.
    """

    result: PruningResult

    def __init__(
        self,
        data: Dataset | DatasetDict,
        *,
        method: str | Scorer | None = None,
        k: int | None = None,
        tau: float | None = None,
        coverage: float | None = None,
        max_error: float | None = None,
        ties: str = "keep",
        index: str | None = None,
        seed: int = 0,
        candidates_column: str | None = None,
        label_column: str | None = None,
        embedding_column: str | None = None,
    ) -> None:
        settings = pruning_settings(
            method=method, k=k, tau=tau, ties=ties, seed=seed, coverage=coverage, max_error=max_error, index=index
        )
        given = as_splits(data)
        splits = standardise(
            given, candidates_column=candidates_column, label_column=label_column, embedding_column=embedding_column
        )
        check_prunable(splits, settings)
        if EMBEDDING not in splits[TRAIN].column_names:
            raise InputError(
                f"A Pruner needs embeddings, and the data has only {listing(given[TRAIN].column_names)}. Add them with "
                "`data.map(hf_clsp.Embedder(), batched=True)` or hf_clsp.embed, or name them with embedding_column."
            )
        neighbours = attached_neighbours(data, splits, settings.k, settings.index, embedding_column, approximate=True)
        self.result = pruning_result(search_for_pruning(data, splits, settings, neighbours=neighbours)())
        pruned = as_splits(self.result.dataset)
        note_pruning(provenance_of(pruned)["pruning"])
        self._embedding_column = embedding_column or EMBEDDING
        self._splits = [_split(given[name], pruned[name], candidates_column) for name in pruned]
        self._spellings = _spellings(given[TRAIN], pruned[TRAIN], candidates_column)
        parts = data.values() if isinstance(data, Mapping) else [data]
        has_index = any(isinstance(part, Dataset) and part.list_indexes() for part in parts)
        self._returns_tables = maps_tables_beside_an_index() or not has_index

    def __call__(self, batch: Any, indices: Sequence[int] | None = None) -> Any:
        require_batch(batch, "A Pruner", _CALL)
        if indices is None:
            raise InputError(f"A Pruner needs to know each row's position. Call `{_CALL}`.")
        rows, table = np.asarray(indices), table_of(batch)
        marks = self._marks_in(batch if table is None else dict(zip(table.column_names, table.columns, strict=True)))
        split = next((split for split in self._splits if split.holds(rows, marks, table)), None)
        if split is None or (table is None and marks is None):
            raise InputError(
                f"Rows {rows[0]} to {rows[-1]} do not have the embeddings and sets of those rows in the data that this "
                "Pruner was made from. Make it from exactly the data that you map: after any shuffle or filter, and "
                "from the whole DatasetDict if you map that."
            )
        written = _unpacked(split.written).take(rows)
        if table is not None and (self._returns_tables or batch is table):
            # Only a whole table can give a new column its class names.
            return with_table_columns(table, written)
        return {
            name: [row and [self._spellings[label] for label in row] for row in written[name].to_pylist()]
            for name in _SETS
        }

    def __getstate__(self) -> dict[str, Any]:
        """Neither the index nor the embeddings go into the fingerprint, or to the workers of `num_proc`."""
        return {name: value for name, value in vars(self).items() if name != "result"}

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def _marks_in(self, columns: Mapping[str, Any]) -> np.ndarray | None:
        if (name := find_column(self._embedding_column, columns)) is None:
            return None
        values = columns[name]
        try:
            is_arrow = isinstance(values, pa.ChunkedArray)
            vectors = read_vectors(values, name, TRAIN) if is_arrow else np.asarray(values, dtype=np.float32)
        # A held-out split need not have embeddings.
        except ValueError:
            return None
        return _marks(vectors) if vectors.ndim == 2 else None


def _split(given: Dataset, pruned: Dataset, sets_column: str | None) -> _Split:
    features = pruned.info.features
    written = [name for name in _SETS if name in features]
    written += [name for name in _WITH_CLASSES if name in features and not _is_alike(given, pruned, name)]
    replaced = [name for name in given.column_names if name in (*written, sets_column)]
    has_vectors = EMBEDDING in features and not arrow_column(pruned, EMBEDDING).null_count
    return _Split(
        _packed(pruned, written), _packed(given, replaced), _marks(read_embeddings(pruned)) if has_vectors else None
    )


def _is_alike(given: Dataset, pruned: Dataset, name: str) -> bool:
    is_same_type = given.info.features.get(name) == pruned.info.features[name]
    return is_same_type and arrow_column(given, name).equals(arrow_column(pruned, name))


def _spellings(given: Dataset, pruned: Dataset, sets_column: str | None) -> list[Any]:
    """Each class as the user's own sets write it, for columns that cannot be given class names."""
    classes = class_names(pruned, CANDIDATES) or []
    name = find_column(sets_column or unpruned_column(given.column_names), given.column_names)
    if name is None or not is_list_type((before := arrow_column(given, name)).type):
        return classes
    after = arrow_column(pruned, ORIGINAL_CANDIDATES)
    written, numbers = (set(pc.unique(pc.list_flatten(sets)).to_pylist()) for sets in (before, after))
    if written == numbers:
        return list(range(len(classes)))
    by_name = {str(value): value for value in written}
    return [by_name.get(name, name) for name in classes]


def _marks(vectors: Matrix) -> np.ndarray:
    """A checksum of each row's bits. Whole numbers add up alike in any order."""
    odd = np.arange(1, 2 * vectors.shape[1], 2, dtype=np.uint32)
    blocks = (np.ascontiguousarray(block).view(np.uint32) for block in row_blocks(vectors))
    return np.concatenate([(block * odd).sum(axis=1, dtype=np.uint32) for block in blocks])


def _packed(dataset: Dataset, names: list[str]) -> bytes:
    schema = Features({name: dataset.info.features[name] for name in names}).arrow_schema
    table = pa.Table.from_arrays([arrow_column(dataset, name) for name in names], schema=schema)
    with pa.ipc.new_stream(sink := pa.BufferOutputStream(), schema) as writer:
        writer.write_table(table.combine_chunks())
    return sink.getvalue().to_pybytes()


def _unpacked(packed: bytes) -> pa.Table:
    return pa.ipc.open_stream(packed).read_all()
