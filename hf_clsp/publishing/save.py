"""Write a dataset folder."""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from datasets import Dataset, DatasetDict

from hf_clsp.answers.carry import require_answers_kept
from hf_clsp.core.columns import CANDIDATES, EMBEDDING, ORIGINAL_CANDIDATES, TRAIN, UNKNOWN_LABEL
from hf_clsp.core.manifest import DEFAULT_CONFIG
from hf_clsp.core.votes import VoteSummary
from hf_clsp.dataset.answer_columns import Answers
from hf_clsp.dataset.label_tables import current_votes, is_resolved, read_resolved_labels
from hf_clsp.dataset.migrations import answers_column
from hf_clsp.dataset.provenance import checked_provenance
from hf_clsp.dataset.tables import Splits, class_names, read_labels, read_sets
from hf_clsp.metrics import pruning_metrics
from hf_clsp.neighbours.cache import Found, caches_in, write_cache
from hf_clsp.pruning.evidence import Evidence
from hf_clsp.pruning.scoring import evidence_for_report
from hf_clsp.publishing.folder import check_dataset_folder, write_config
from hf_clsp.reporting.gathering import build_report
from hf_clsp.reporting.resolved import Resolution, read_resolution
from hf_clsp.runtime.messages import logger
from hf_clsp.sources.align import align_columns
from hf_clsp.sources.splits import as_splits, standardise, with_original_candidates


def save(
    data: Dataset | DatasetDict, folder: str | Path, config_name: str = DEFAULT_CONFIG, *, replace_answers: bool = False
) -> Path:
    """Write data, pruned or not, as one config of a folder that plain `load_dataset` reads. Return the folder.

    The folder must be new, empty, or one that hf_clsp wrote. Its other configs and your own card text stay.
    Pruned or resolved data gets a report.html. For a fresh pruning, `PruningResult.save` makes a fuller one.
    A config with a person's answers that `data` lacks is not written over. With `replace_answers`, they may differ.
    """
    check_dataset_folder(Path(folder).expanduser(), config_name)
    return save_splits(standardise(as_splits(data)), folder, config_name, replace_answers=replace_answers)


def save_splits(
    splits: Splits,
    folder: str | Path,
    config_name: str,
    scored: tuple[Evidence, Found] | None = None,
    caches: list[Path] | None = None,
    search: Found | None = None,
    *,
    replace_answers: bool = False,
) -> Path:
    """Save splits that are in the dataset format.

    A pruning's neighbours and scores are `scored`, or lie in `caches`. Without them, `search` is kept as the cache.
    """
    folder = Path(folder).expanduser()
    check_dataset_folder(folder, config_name)
    splits = align_columns(with_original_candidates(splits))
    require_answers_kept(splits[TRAIN], folder, config_name, may_differ=replace_answers)
    train, provenance = splits[TRAIN], checked_provenance(splits)
    has_sets, votes = CANDIDATES in train.column_names, current_votes(train)
    resolution = _resolution_of(train) if has_sets else None
    facts: dict[str, Any] = {
        "num_classes": train.info.features[CANDIDATES].feature.num_classes if has_sets else None,
        "embedding_size": train.info.features[EMBEDDING].length if EMBEDDING in train.column_names else None,
        "settings": provenance["pruning"]["settings"] if "pruning" in provenance else None,
        "provenance": provenance,
        "metrics": measure(train) if has_sets else None,
        "votes": asdict(VoteSummary.of(votes)) if votes else None,
        "resolution": resolution.metrics if resolution else None,
        "answers": _count_answers(train) if has_sets else None,
    }
    if scored is None and (step := provenance.get("pruning")):
        scored = evidence_for_report(train, step, caches_in(folder) if caches is None else caches)
    (evidence, found), report = scored or (None, search), None
    if facts["settings"] or resolution:
        report = build_report(train, config_name, facts, votes, evidence, resolution)
    write_config(splits, folder, config_name, facts, report, partial(write_cache, found) if found else None)
    return folder


def _resolution_of(train: Dataset) -> Resolution | None:
    if not is_resolved(train):
        return None
    if lacking := int(np.sum(read_resolved_labels(train) == UNKNOWN_LABEL)):
        logger.warning(
            f"{lacking:,} training rows have no resolved label, so the card does not describe the resolved labels."
        )
        return None
    return read_resolution(train)


def _count_answers(train: Dataset) -> dict[str, Any] | None:
    answers = Answers.of(train)
    if not (answered := int(answers.given.sum())):
        return None
    return {
        "answered_rows": answered,
        "reviewed_rows": int(np.sum(answers.given & ~answers.drawn)),
        "outside_sets": answered - int(read_sets(train, CANDIDATES).holds(answers.labels).sum()),
        "column": answers_column(train),
    }


def measure(train: Dataset) -> dict[str, Any]:
    """The pruning metrics of a training split in the dataset format."""
    before, after = read_sets(train, ORIGINAL_CANDIDATES), read_sets(train, CANDIDATES)
    return pruning_metrics(before, after, read_labels(train), class_names(train, CANDIDATES))
