"""Give a scorer what it may see of a dataset, and find the scores of a stored pruning again."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
from datasets import Dataset

from hf_clsp.core.columns import CANDIDATES, EMBEDDING, ORIGINAL_CANDIDATES, TRAIN, UNKNOWN_LABEL
from hf_clsp.core.digests import digest
from hf_clsp.core.entries import Scores
from hf_clsp.core.provenance import PruningStep
from hf_clsp.core.pruning_methods import ADAPTIVE, CLSP
from hf_clsp.dataset.answer_columns import Answers
from hf_clsp.dataset.label_tables import current_votes
from hf_clsp.dataset.tables import class_names, read_embeddings, read_label_column, read_labels, read_sets
from hf_clsp.embedding.class_names import embed_class_names
from hf_clsp.neighbours.cache import Found, stored_or_new_search, stored_search
from hf_clsp.pruning.adaptive import VoteScorer
from hf_clsp.pruning.budget import Audit
from hf_clsp.pruning.evidence import Evidence
from hf_clsp.pruning.paper_rule import PaperRule
from hf_clsp.pruning.scorer import Scorer, ScoringInput
from hf_clsp.pruning.settings import PruningSettings
from hf_clsp.resolving.resolve import stored_settings
from hf_clsp.runtime.messages import logger
from hf_clsp.runtime.sharing import team

_OUR_SCORERS: dict[str, type[Scorer]] = {CLSP: PaperRule, ADAPTIVE: VoteScorer}


class _AbsentScorer(Scorer):
    """Stands in for a user's scorer that a stored folder names. Such a name is never imported."""

    def score(self, data: ScoringInput) -> Scores:
        raise NotImplementedError("Its scores can only come from a cache.")


def scorer_of(settings: PruningSettings) -> Scorer:
    return settings.scorer or _OUR_SCORERS.get(settings.method, _AbsentScorer)()


def review_answers(train: Dataset) -> np.ndarray:
    """The answers that a score may see. An audit's stay hidden, or its bound would not hold."""
    answers = Answers.of(train)
    return np.where(answers.drawn, UNKNOWN_LABEL, answers.labels)


def audit_of(train: Dataset) -> Audit:
    """Only rows that we drew count. Where every row has a true label, nobody chose any, so all count."""
    answers, labels = Answers.of(train), read_labels(train)
    if (is_known := labels != UNKNOWN_LABEL).all():
        return Audit(labels, is_known)
    used = int(np.sum(~is_known & (read_label_column(train) != UNKNOWN_LABEL)))
    return Audit(labels, answers.drawn, answers.uncovered if answers.uncovered.any() else None, used)


def scoring_input(train: Dataset, scorer: Scorer, seed: int, *, with_names: bool = True) -> ScoringInput:
    """Of a training split with original sets and embeddings. It has no neighbours yet."""
    sets, names = read_sets(train, ORIGINAL_CANDIDATES), class_names(train, CANDIDATES) or []
    data = replace(ScoringInput.of_sets(sets, read_embeddings(train), np.empty((0, 0)), seed), class_names=names)
    if scorer.reads_only_sets:
        return data
    if with_names and isinstance(scorer, VoteScorer):
        stored = stored_settings({TRAIN: train})
        vectors = embed_class_names({TRAIN: train}, stored.class_descriptions, stored.class_template)
        data = replace(data, class_vectors=vectors)
    return replace(data, votes=current_votes(train), answers=review_answers(train))


def key_of_input(data: ScoringInput, settings: PruningSettings) -> str:
    """A digest of all that our scores depend on, besides the search. A user's scorer may change, so it has none."""
    if settings.method not in _OUR_SCORERS:
        return ""
    votes = vars(data.votes).values() if data.votes is not None else ()
    sets = data.sets.offsets, data.sets.values
    return digest(settings.method, data.seed, *sets, list(data.class_names), data.class_vectors, data.answers, *votes)


def key_of_pruning(step: PruningStep) -> str:
    """Names the scores that made a stored pruning, whatever answers came after it."""
    return digest(step["settings"], step.get("choice"), step.get("digest"))


def stored_evidence(
    train: Dataset, step: PruningStep, settings: PruningSettings, caches: Iterable[Path]
) -> tuple[Evidence, Found] | None:
    """The neighbours and scores that made this pruning, if a cache has them."""
    scorer, key = scorer_of(settings), key_of_pruning(step)
    data = _input_of_pruning(train, step, scorer, settings.seed, with_names=False)
    found = stored_search(data.vectors, settings.k_for(len(train)), settings.index, caches, key)
    if found is None or (scores := found.scores_for(key)) is None:
        return None
    return Evidence(scorer, replace(data, neighbours=found.neighbours.rows), scores), found


def new_evidence(
    train: Dataset, step: PruningStep, settings: PruningSettings, caches: Iterable[Path]
) -> tuple[Evidence, Found]:
    """The same, found again. The scorer must not be absent."""
    logger.info("There was no usable cache, so the neighbours and scores are found again.")
    scorer = scorer_of(settings)
    data = _input_of_pruning(train, step, scorer, settings.seed, with_names=True)
    found = stored_or_new_search(data.vectors, settings.k_for(len(train)), settings.index, caches)
    evidence = Evidence.score(scorer, replace(data, neighbours=found.neighbours.rows))
    return evidence, replace(found, scores=evidence.scores, scores_keys=(key_of_pruning(step),))


def evidence_for_report(train: Dataset, step: PruningStep, caches: list[Path]) -> tuple[Evidence, Found] | None:
    """Those of a stored pruning. Without a cache, only a person's answers make them worth finding again."""
    if step.get("edited") or EMBEDDING not in train.column_names:
        return None
    settings = PruningSettings.from_stored(step["settings"])
    if caches and (stored := stored_evidence(train, step, settings, caches)):
        return stored
    # A search needs every process of a launch, and only the first writes.
    if is_absent(settings) or team().size > 1 or not Answers.of(train).given.any():
        return None
    return new_evidence(train, step, settings, caches)


def is_absent(settings: PruningSettings) -> bool:
    """Whether the settings name a user's scorer without holding it."""
    return settings.scorer is None and settings.method not in _OUR_SCORERS


def _input_of_pruning(train: Dataset, step: PruningStep, scorer: Scorer, seed: int, with_names: bool) -> ScoringInput:
    """Without the answers that the pruning cannot have seen: all if it saw none, and any that it removed."""
    data = scoring_input(train, scorer, seed, with_names=with_names)
    was_removed = data.sets.holds(data.answers) & ~read_sets(train, CANDIDATES).holds(data.answers)
    return replace(data, answers=np.where(was_removed | (not step.get("answers")), UNKNOWN_LABEL, data.answers))
