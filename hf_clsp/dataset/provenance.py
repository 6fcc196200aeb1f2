"""Read a dataset's provenance, and keep it up to date as steps run, and honest when the user's own came between.

It is one line of `DatasetInfo.description`: the one free-form field which `map`, `select`, `filter` and `save_to_disk`
all carry along.
"""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast

import numpy as np
import pyarrow as pa
from datasets import Dataset
from huggingface_hub import constants

from hf_clsp.core.candidates import unpack_lists
from hf_clsp.core.columns import CANDIDATES, EMBEDDING, LABEL, ORIGINAL_CANDIDATES, TRAIN, find_column, unpruned_column
from hf_clsp.core.digests import digest
from hf_clsp.core.manifest import CARD_NAME
from hf_clsp.core.provenance import Provenance, steps_of
from hf_clsp.core.vectors import Vectors
from hf_clsp.dataset.label_tables import is_resolved, read_resolved_labels
from hf_clsp.dataset.migrations import todays_steps
from hf_clsp.dataset.tables import Splits, arrow_column, plain
from hf_clsp.hub.cards import Card

_PREFIX = "hf_clsp provenance: "


def read_provenance(description: str) -> Provenance:
    """The provenance in a description. Datasets of different origin, once concatenated, have none."""
    records = {line.removeprefix(_PREFIX) for line in description.split("\n") if line.startswith(_PREFIX)}
    try:
        steps = json.loads(records.pop()) if len(records) == 1 else {}
    except json.JSONDecodeError:
        return {}
    is_whole = isinstance(steps, dict) and all(isinstance(facts, dict) for facts in steps.values())
    return cast(Provenance, todays_steps(steps)) if is_whole else {}


def write_provenance(description: str, provenance: Mapping[str, Any]) -> str:
    """The description with its provenance replaced and its own text kept."""
    own_text = "\n".join(line for line in description.split("\n") if not line.startswith(_PREFIX))
    return f"{own_text}\n{_PREFIX}{json.dumps(provenance)}".lstrip("\n")


def provenance_of(splits: Splits) -> Provenance:
    return read_provenance(next(iter(splits.values())).info.description)


def label_columns(splits: Splits) -> list[str]:
    """The source's columns that spelled true labels or sets."""
    return provenance_of(splits).get("source", {}).get("label_columns", [])


def checked_provenance(splits: Splits) -> Provenance:
    """The provenance, less the steps whose columns are gone, and with `edited` on those whose columns changed."""
    dataset, checked = next(iter(splits.values())), {}
    for step, facts in steps_of(provenance_of(splits)).items():
        if "digest" not in facts:
            checked[step] = facts
        elif now := digest_of_step(step, dataset):
            checked[step] = facts if now == facts["digest"] else facts | {"edited": True}
    return cast(Provenance, checked)


def digest_of_step(step: str, dataset: Dataset) -> str | None:
    if step == "resolving":
        return digest(read_resolved_labels(dataset)) if is_resolved(dataset) else None
    unpruned = unpruned_column(dataset.column_names)
    columns = {"candidates": [unpruned], "embedding": [EMBEDDING], "pruning": [CANDIDATES, ORIGINAL_CANDIDATES]}
    if step not in columns or not set(columns[step]) <= set(dataset.column_names):
        return None
    return digest(*(part for name in columns[step] for part in _sizes_and_values(arrow_column(dataset, name))))


def _sizes_and_values(column: pa.ChunkedArray) -> tuple[np.ndarray, np.ndarray | Vectors]:
    sizes, values = unpack_lists(column)
    is_plain = len(values) and not values.null_count
    return sizes, Vectors([np.asarray(chunk) for chunk in values.chunks]) if is_plain else np.asarray(values)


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


def hub_facts(repo_id: str, config_name: str | None, revision: str | None, header: dict[str, Any]) -> dict[str, Any]:
    return {"name": repo_id, "on_hub": True, "config": config_name, "revision": revision, "license": licence_in(header)}


def licence_in(header: Mapping[str, Any]) -> str | None:
    """The licence that a card's header states."""
    stated = header.get("license")
    return ", ".join(map(str, stated)) if isinstance(stated, list) else stated and str(stated)


def trace_source(dataset: Dataset) -> dict[str, Any]:
    """Where the user's own `load_dataset` got this dataset, as far as the local caches tell.

    Its `info` does not name the repository, but its files lie in a folder named after the commit.
    """
    folders = {Path(file["filename"]).parent.name for file in dataset.cache_files}
    if len(folders) == 1 and re.fullmatch(r"[0-9a-f]{40}", revision := folders.pop()):
        snapshots = list(Path(constants.HF_HUB_CACHE).glob(f"datasets--*/snapshots/{revision}"))
        if len(snapshots) == 1:
            repo_id = snapshots[0].parents[1].name.removeprefix("datasets--").replace("--", "/")
            return hub_facts(repo_id, dataset.info.config_name, revision, Card.read(snapshots[0] / CARD_NAME).header)
    return {"license": dataset.info.license} if dataset.info.license else {}
