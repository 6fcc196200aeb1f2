"""Give data that went through `Embedder` or `Pruner` its provenance.

A function that is given to `Dataset.map` cannot write to the dataset's description. So each of the two leaves a note in
the cache, and a note is believed where the data itself agrees with it.
"""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import datasets
import numpy as np
from datasets import Dataset

from hf_clsp.core.columns import EMBEDDING
from hf_clsp.core.digests import digest
from hf_clsp.core.errors import InputError
from hf_clsp.core.vectors import normalise
from hf_clsp.dataset.media import IMAGES, TEXTS, Shard
from hf_clsp.dataset.provenance import digest_of_step, provenance_of, record
from hf_clsp.dataset.tables import Splits, arrow_cell
from hf_clsp.dataset.vector_store import Store
from hf_clsp.runtime.cache import cache_folder, caching, is_cached

_ROWS_COMPARED = 16
# Batches of other sizes, on a GPU above all, round differently.
_ROUNDING = 1e-3


@dataclass(frozen=True)
class EmbedderNote:
    facts: dict[str, Any]
    cache_key: str
    is_text: bool
    width: int


def note_embedder(note: EmbedderNote) -> None:
    _write(f"embedding-{digest(note)}.json", asdict(note))


def note_pruning(step: Mapping[str, Any]) -> None:
    _write(f"pruning-{step['digest']}.json", dict(step))


def with_traced_steps(splits: Splits) -> Splits:
    """`splits` are in the dataset format, as far as they have its columns."""
    first = next(iter(splits.values()))
    width = getattr(first.info.features.get(EMBEDDING), "length", None)
    notes = [EmbedderNote(**note) for note in _read("embedding-*.json")]
    notes = [note for note in notes if note.width == width and note.facts["column"] in first.column_names]
    if notes and not _is_recorded(splits, "embedding") and (note := next(_agreeing(notes, first), None)):
        known = provenance_of(splits).get("embedding", {})
        # The same step, recorded before and followed by a filter, keeps its mark of having been edited.
        if known != note.facts | {"digest": known.get("digest")}:
            splits = record(splits, "embedding", note.facts)
    if any(_folder().glob("pruning-*.json")) and not _is_recorded(splits, "pruning"):
        for step in _read(f"pruning-{digest_of_step('pruning', first)}.json"):
            splits = record(splits, "pruning", step)
    return splits


def _is_recorded(splits: Splits, step: str) -> bool:
    known: Any = provenance_of(splits).get(step)
    return known is not None and known.get("digest") == digest_of_step(step, next(iter(splits.values())))


def _agreeing(notes: list[EmbedderNote], dataset: Dataset) -> Iterator[EmbedderNote]:
    """Those whose encoder, according to the cache, gave rows from all over the data the vectors that they have."""
    rows = np.linspace(0, len(dataset) - 1, _ROWS_COMPARED).astype(int).tolist()
    own = np.array([arrow_cell(dataset, EMBEDDING, row)[0].values for row in rows])
    for note in notes:
        # The column may since have lost a cell or changed its type.
        with suppress(InputError, AttributeError, TypeError):
            keys = np.concatenate([_key_of(dataset, note, row) for row in rows])
            if (store := Store(note.cache_key)).has_rows(keys).all():
                cached = normalise(store.read(keys)) if note.facts.get("unit_length") else store.read(keys)
                if np.abs(cached - own).max() <= _ROUNDING * np.abs(own).max():
                    yield note


def _key_of(dataset: Dataset, note: EmbedderNote, row: int) -> np.ndarray:
    column, medium = note.facts["column"], TEXTS if note.is_text else IMAGES
    return Shard(lambda: arrow_cell(dataset, column, row), 1, medium, column, "", row).survey().keys


def _folder() -> Path:
    """Looking for notes makes no folder, so that it works where the cache cannot be written."""
    return Path(datasets.config.HF_DATASETS_CACHE, "hf_clsp", "notes")


def _write(name: str, note: dict[str, Any]) -> None:
    # Without its note the data is still right, and its card says "unknown".
    with suppress(OSError), caching(cache_folder(_folder().name) / name) as file:
        file.write_text(json.dumps(note), encoding="utf-8")


def _read(pattern: str) -> list[dict[str, Any]]:
    return [json.loads(path.read_bytes()) for path in sorted(_folder().glob(pattern)) if is_cached(path)]
