"""Prune a dataset's candidate sets."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from datasets import Dataset, DatasetDict

from hf_clsp.core.columns import CANDIDATES, EMBEDDING, ORIGINAL_CANDIDATES, TRAIN, UNKNOWN_LABEL
from hf_clsp.core.errors import InputError, cell, option
from hf_clsp.core.provenance import PruningStep, steps_of
from hf_clsp.core.vectors import Vectors
from hf_clsp.dataset.provenance import digest_of_step, provenance_of, record
from hf_clsp.dataset.tables import Splits, arrow_column, read_embeddings, read_sets
from hf_clsp.embedding.embed import embed
from hf_clsp.neighbours.cache import Found, stored_or_new_search
from hf_clsp.neighbours.search import Neighbours, check_index, check_k, index_for
from hf_clsp.pruning.apply import with_pruned_sets
from hf_clsp.pruning.evidence import Evidence, unseen
from hf_clsp.pruning.scoring import audit_of, key_of_input, review_answers, scorer_of, scoring_input
from hf_clsp.pruning.settings import PruningSettings
from hf_clsp.runtime.messages import logger
from hf_clsp.sources.splits import require_candidates, with_original_candidates


@dataclass(frozen=True, eq=False)
class Search:
    """All that a new cut needs."""

    # Results take its form: a `Dataset` or a `DatasetDict`.
    given: Dataset | DatasetDict
    splits: Splits
    evidence: Evidence
    # As they were asked for, without the τ that a coverage or a budget came to.
    settings: PruningSettings
    found: Found


def search_for_pruning(
    given: Dataset | DatasetDict,
    splits: Splits,
    settings: PruningSettings,
    caches: Iterable[Path] = (),
    neighbours: Neighbours | None = None,
) -> Callable[[], Search]:
    """Do the part that a launch's processes share, and return the rest, for the first.

    `splits` are in the dataset format and have passed `check_prunable`. `neighbours` take the place of our search.
    """
    splits, scorer = ready_to_prune(splits), scorer_of(settings)
    settings, data = settings.for_rows(len(splits[TRAIN])), scoring_input(splits[TRAIN], scorer, settings.seed)
    _warn_of_zeros(read_embeddings(splits[TRAIN]))
    if settings.is_index_open and neighbours is None:
        settings = replace(settings, index=index_for(len(data.sets)))
    key = key_of_input(data, settings)
    if neighbours is None:
        found = stored_or_new_search(data.vectors, settings.k_for(len(data.sets)), settings.index, caches, key)
    else:
        found = Found("", neighbours)

    def finish() -> Search:
        known, scores = replace(data, neighbours=found.neighbours.rows), found.scores_for(key)
        evidence = Evidence(scorer, known, scores) if scores else Evidence.score(scorer, known)
        scored = replace(found, scores=evidence.scores, scores_keys=(key,) if key else ())
        return Search(given, splits, evidence, settings, scored)

    return finish


def check_prunable(splits: Splits, settings: PruningSettings) -> None:
    """The checks that are worth making before any image is embedded."""
    require_candidates(splits)
    check_index(settings.index)
    _require_no_edit(train := splits[TRAIN])
    check_k(settings.k_for(len(train)), len(train))
    if settings.max_error is not None:
        audit = audit_of(train)
        audit = audit if scorer_of(settings).reads_only_sets else unseen(audit, review_answers(train))
        audit.require_enough(settings.max_error)


def ready_to_prune(splits: Splits) -> Splits:
    """The splits with original sets and embeddings."""
    splits = with_original_candidates(splits)
    return splits if EMBEDDING in splits[TRAIN].column_names else dict(embed(DatasetDict(splits)))


def cut_sets(search: Search) -> tuple[Splits, PruningStep]:
    """The pruned splits, and what their provenance says of this step."""
    train, evidence, settings = search.splits[TRAIN], search.evidence, search.settings
    ladder = evidence.ladder(settings.ties)
    cut, choice = evidence.choose_cut(ladder, settings, audit_of(train))
    if settings.traits.has_tau and settings.tau is None:
        settings = replace(settings, tau=ladder.tau_of(cut))

    step = PruningStep(settings=settings.as_dict(), choice=choice.as_dict(), search=search.found.neighbours.facts)
    if warnings := list(evidence.scores.warnings):
        step["warnings"] = warnings
    if answers := int(np.sum(evidence.data.answers != UNKNOWN_LABEL)):
        step["answers"] = answers
    pruned = with_pruned_sets(train, evidence.sets, list(evidence.data.class_names), ladder.kept(cut))
    step["original_digest"] = digest_of_step("candidates", pruned)
    return record(search.splits | {TRAIN: pruned}, "pruning", step), step


def _require_no_edit(train: Dataset) -> None:
    """Pruning starts from the original sets, and would drop a change that the user made to the current ones."""
    if ORIGINAL_CANDIDATES not in train.column_names:
        return
    if arrow_column(train, CANDIDATES).equals(arrow_column(train, ORIGINAL_CANDIDATES)):
        return
    steps = steps_of(provenance_of({TRAIN: train}))
    pruning = steps.get("pruning", {})
    # Where the original sets have changed too, as a filter changes them, the digests cannot tell of an edit.
    originals = (pruning.get("original_digest"), steps.get("candidates", {}).get("digest"))
    if (grown := read_sets(train, CANDIDATES).rows_not_within(read_sets(train, ORIGINAL_CANDIDATES))).size:
        edit = f"{cell(CANDIDATES, TRAIN, grown[0])} holds a label that {ORIGINAL_CANDIDATES!r} lacks"
    elif digest_of_step("candidates", train) in originals and digest_of_step("pruning", train) != pruning.get("digest"):
        edit = f"Column {CANDIDATES!r} was edited after hf_clsp wrote it"
    else:
        logger.info(f"The sets were pruned before, so pruning starts again from {ORIGINAL_CANDIDATES!r}.")
        return
    raise InputError(
        f"{edit}, and pruning starts from {ORIGINAL_CANDIDATES!r}, which would lose that edit. To start from it, give "
        f"{CANDIDATES!r} as {option('candidates_column')}. To drop it, give {ORIGINAL_CANDIDATES!r}."
    )


def _warn_of_zeros(vectors: Vectors) -> None:
    if (zero := np.flatnonzero(np.concatenate([~block.any(axis=1) for block in vectors.blocks]))).size:
        logger.warning(
            f"{len(zero):,} embeddings are all zeros, the first in row {zero[0]}. They have no direction, so their "
            "neighbours are arbitrary."
        )
