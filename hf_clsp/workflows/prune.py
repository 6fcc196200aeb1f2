"""Prune a dataset's candidate sets."""

import tempfile
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from datasets import Dataset, DatasetDict
from huggingface_hub import CommitInfo

from hf_clsp.core.candidates import CandidateSets
from hf_clsp.core.columns import CANDIDATES, EMBEDDING, ORIGINAL_CANDIDATES, TRAIN
from hf_clsp.core.errors import cell, option
from hf_clsp.core.manifest import DEFAULT_CONFIG
from hf_clsp.core.vectors import read_vectors
from hf_clsp.plumbing.progress import notify
from hf_clsp.plumbing.tables import Splits, arrow_column, class_names, read_sets
from hf_clsp.pruning.apply import with_pruned_sets
from hf_clsp.pruning.clsp import down_votes
from hf_clsp.pruning.neighbours import check_k, nearest_neighbours
from hf_clsp.pruning.settings import PruningSettings, pruning_settings
from hf_clsp.publishing.push import check_push
from hf_clsp.reporting.summary import describe_pruning
from hf_clsp.workflows.embed import embed
from hf_clsp.workflows.history import record
from hf_clsp.workflows.publish import measure, push, save, with_original_candidates
from hf_clsp.workflows.splits import as_splits, like, require_candidates, standardise


@dataclass(frozen=True, eq=False)
class _Search:
    """All that a new cut needs."""

    data: Dataset | DatasetDict
    sets: CandidateSets
    votes: np.ndarray


@dataclass(frozen=True, eq=False, repr=False)
class PruningResult:
    """What `prune` returns. Printing it gives a short summary.

    Attributes:
        dataset: The data with pruned `candidates` and their `original_candidates`, of the type that was given.
        metrics: What was removed and what that cost, as `hf_clsp.metrics.pruning_metrics` gives it.
        settings: The `method`, `k`, `tau`, `ties` and `seed` that were used.
    """

    dataset: Dataset | DatasetDict
    metrics: dict[str, Any]
    settings: dict[str, Any]
    _search: _Search = field(repr=False)

    def reprune(self, *, tau: float | None = None, ties: str | None = None) -> "PruningResult":
        """A new result for another τ or tie rule, from the original sets and without a new search."""
        changes: dict[str, Any] = {
            name: value for name, value in {"tau": tau, "ties": ties}.items() if value is not None
        }
        return _cut(self._search, pruning_settings(**self.settings | changes))

    def save(self, folder: str | Path, config_name: str = DEFAULT_CONFIG) -> Path:
        """Write the result as one config of a dataset folder; see `hf_clsp.save`."""
        return save(self.dataset, folder, config_name)

    def push_to_hub(
        self, repo_id: str, config_name: str = DEFAULT_CONFIG, *, private: bool | None = None, token: str | None = None
    ) -> CommitInfo:
        """Publish the result, with its card and metrics, as one config of a Hub dataset; see `hf_clsp.push`."""
        check_push(repo_id, token)
        with tempfile.TemporaryDirectory() as folder:
            return push(self.save(folder, config_name), repo_id, private=private, token=token)

    def __repr__(self) -> str:
        return describe_pruning(self.metrics, self.settings)


def prune(
    data: Dataset | DatasetDict,
    *,
    method: str | None = None,
    k: int | None = None,
    tau: float | None = None,
    ties: str = "keep",
    seed: int = 0,
    candidates_column: str | None = None,
    label_column: str | None = None,
    embedding_column: str | None = None,
) -> PruningResult:
    """Remove from each training set the labels that its row's nearest neighbours most often lack.

    Data that was pruned before is pruned from its `original_candidates`. Images without embeddings get them from
    `embed`, with its defaults. True labels serve the metrics only.

    Args:
        data: A `Dataset`, or a `DatasetDict` of which only `train` is pruned. It is not changed.
        method: `"clsp"`, the paper's rule. Give it, `k` or `tau` to pin that rule whatever the default becomes.
        k: How many neighbours vote; 5 by default.
        tau: The paper's τ, from 0 to 1: up to ⌈τ (|S| − 1)⌉ labels leave a set S; 0.1 by default.
        ties: `"keep"` leaves labels that are tied at the cut. `"exact"` breaks ties at random.
        seed: Seeds the tie-break.
        candidates_column: The column of sets to start from.
        label_column: The column of true labels, if it is not `label`.
        embedding_column: The column of embeddings, if it is not `embedding`.
    """
    settings = pruning_settings(method=method, k=k, tau=tau, ties=ties, seed=seed)
    splits = standardise(
        as_splits(data),
        candidates_column=candidates_column,
        label_column=label_column,
        embedding_column=embedding_column,
    )
    check_prunable(splits, settings)
    ready = like(data, with_original_candidates(splits))
    if EMBEDDING not in splits[TRAIN].column_names:
        ready = embed(ready)

    train = as_splits(ready)[TRAIN]
    sets = read_sets(train, ORIGINAL_CANDIDATES)
    vectors = read_vectors(arrow_column(train, EMBEDDING), EMBEDDING, TRAIN)
    _warn_of_surprises(read_sets(train, CANDIDATES), sets, vectors)
    return _cut(_Search(ready, sets, down_votes(sets, nearest_neighbours(vectors, settings.k))), settings)


def check_prunable(splits: Splits, settings: PruningSettings) -> None:
    """The checks that are worth making before any image is embedded."""
    require_candidates(splits)
    check_k(settings.k, len(splits[TRAIN]))


def _cut(search: _Search, settings: PruningSettings) -> PruningResult:
    splits = as_splits(search.data)
    names = class_names(splits[TRAIN], CANDIDATES) or []
    splits[TRAIN] = with_pruned_sets(splits[TRAIN], search.sets, names, search.votes, settings)
    splits = record(splits, "pruning", {"settings": asdict(settings)})
    return PruningResult(like(search.data, splits), measure(splits[TRAIN]), asdict(settings), search)


def _warn_of_surprises(current: CandidateSets, original: CandidateSets, vectors: np.ndarray) -> None:
    if (edited := current.rows_not_within(original)).size:
        notify(
            f"{cell(CANDIDATES, TRAIN, edited[0])} holds a label that {ORIGINAL_CANDIDATES!r} lacks, and pruning "
            f"starts from the latter. To start from your edit, give {CANDIDATES!r} as {option('candidates_column')}."
        )
    if (zero := np.flatnonzero(~vectors.any(axis=1))).size:
        notify(
            f"{len(zero):,} embeddings are all zeros, the first in row {zero[0]}. They have no direction, so their "
            "neighbours are arbitrary."
        )
