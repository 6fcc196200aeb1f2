"""Keep a dataset's provenance up to date as steps run, and honest when the user's own steps came between."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hf_clsp.core.columns import CANDIDATES, LABEL, ORIGINAL_CANDIDATES, TRAIN, find_column
from hf_clsp.core.provenance import steps_of, write_provenance
from hf_clsp.dataset.hub_sources import trace_source
from hf_clsp.dataset.provenance import checked_provenance, digest_of_step, label_columns, provenance_of
from hf_clsp.dataset.tables import Splits, plain


def with_traced_source(splits: Splits) -> Splits:
    """Note where `load_dataset` got the data, before a step moves its rows to other files."""
    provenance = provenance_of(splits)
    if "source" in provenance or not (source := trace_source(next(iter(splits.values())))):
        return splits
    return with_provenance(splits, {"source": source, **provenance})


def with_provenance(splits: Splits, provenance: Mapping[str, Any]) -> Splits:
    noted = {split: plain(dataset) for split, dataset in splits.items()}
    for dataset in noted.values():
        dataset.info.description = write_provenance(dataset.info.description, provenance)
    return noted


def record(splits: Splits, step: str, facts: Mapping[str, Any]) -> Splits:
    """Note how a step was done, with a digest of what it made. The steps stand in the order in which they ran."""
    made = digest_of_step(step, next(iter(splits.values())))
    earlier = {name: known for name, known in provenance_of(splits).items() if name != step}
    return with_provenance(splits, earlier | {step: {**facts, "digest": made}})


def forget(splits: Splits, *steps: str) -> Splits:
    return with_provenance(splits, {step: facts for step, facts in provenance_of(splits).items() if step not in steps})


def note_source(splits: Splits, **facts: Any) -> Splits:
    """Add to what is known of the source."""
    provenance = provenance_of(splits)
    return with_provenance(splits, provenance | {"source": provenance.get("source", {}) | facts})


def note_label_columns(splits: Splits, columns: list[str | None]) -> Splits:
    present = next(iter(splits.values())).info.features
    found = {find_column(name, present) for name in columns if name} - {None, LABEL, CANDIDATES, ORIGINAL_CANDIDATES}
    if not found:
        return splits
    return note_source(splits, label_columns=sorted({*label_columns(splits), *map(str, found)}))


def keep_rows(splits: Splits, rows: np.ndarray) -> Splits:
    """Subsample `train` as a step of ours, so that embeddings that were as recorded do not count as edited."""
    embedding = checked_provenance(splits).get("embedding")
    splits = splits | {TRAIN: splits[TRAIN].select(rows, keep_in_memory=True)}
    return record(splits, "embedding", embedding) if embedding else splits


def mark_edited(splits: Splits, step: str) -> Splits:
    provenance = steps_of(provenance_of(splits))
    return (
        with_provenance(splits, provenance | {step: provenance[step] | {"edited": True}})
        if step in provenance
        else splits
    )
