"""Judge the labels of an ordinary label column: a score for each, and a change only where the evidence is clear."""

from dataclasses import replace

import numpy as np
from datasets import Dataset

from hf_clsp.core.beliefs import Beliefs
from hf_clsp.core.columns import (
    CANDIDATES,
    EMBEDDING,
    GIVEN_LABEL_SCORE,
    GIVEN_VOTER,
    TRAIN,
    UNKNOWN_LABEL,
)
from hf_clsp.core.seeds import shuffled_rows
from hf_clsp.dataset.label_tables import current_votes, read_checked_labels, votes_column
from hf_clsp.dataset.tables import (
    Splits,
    arrow_column,
    class_names,
    has_given_labels,
    read_embeddings,
    read_labels,
    sets_column,
    vectors_column,
    with_columns,
)
from hf_clsp.resolving.resolver import Resolver
from hf_clsp.resolving.settings import ResolvingSettings
from hf_clsp.sources.label_role import given_votes

# Features misjudge a few rows of any data. Where the model disputes a smaller share of the labels than this, most of
# those disputes are its own mistakes, so the odds of the given labels are raised, at most by the other number.
_FEW_DISPUTES, _MOST_BENEFIT = 0.04, 5
_DOUBTFUL_BELOW = 0.5
_MOST_TRAINING_ROWS = 50_000


def read_given_labels(train: Dataset) -> np.ndarray | None:
    """From the votes, with -1 where a row came with none. None unless the label column counts as a voter."""
    if not has_given_labels(train) or (votes := current_votes(train)) is None:
        return None
    votes, labels = votes.keep(votes.voters == votes.voter_names.index(GIVEN_VOTER)), np.full(len(train), UNKNOWN_LABEL)
    labels[votes.rows] = votes.labels
    return labels


def favouring(beliefs: Beliefs, given: np.ndarray) -> Beliefs:
    """The beliefs with the benefit of the doubt for the given labels."""
    disputed = np.mean((beliefs.best != given)[given != UNKNOWN_LABEL])
    if disputed >= _FEW_DISPUTES:
        return beliefs
    benefit = _FEW_DISPUTES / max(disputed, _FEW_DISPUTES / _MOST_BENEFIT)
    values = beliefs.values * np.where(beliefs.labels == given[:, None], benefit, 1)
    values /= 1 + (values - beliefs.values).sum(axis=1, keepdims=True)
    order = np.argsort(-values, axis=1, kind="stable")
    labels, values = (np.take_along_axis(each, order, 1) for each in (beliefs.labels, values.astype(np.float32)))
    return replace(beliefs, labels=labels, values=values)


def given_scores(beliefs: Beliefs, given: np.ndarray) -> np.ndarray:
    """The belief in each given label, and NaN without one. Classes that a row does not list share the rest."""
    listed = beliefs.of(np.arange(len(given)), given)
    unlisted = np.maximum(beliefs.num_classes - np.count_nonzero(beliefs.values, axis=1), 1)
    rest = np.clip((1 - beliefs.values.sum(axis=1, dtype=float)) / unlisted, 0, beliefs.values[:, -1])
    return np.where(given == UNKNOWN_LABEL, np.nan, np.minimum(np.where(listed > 0, listed, rest), 1))


def held_out_scores(splits: Splits, given: np.ndarray, settings: ResolvingSettings) -> dict[str, np.ndarray]:
    """From a fit of their own beside the training rows, so that no held-out label has a say in a training row."""
    train, names = splits[TRAIN], class_names(splits[TRAIN], CANDIDATES) or []
    held = {split: rows for split, rows in splits.items() if split != TRAIN and _can_be_scored(rows)}
    if not held or EMBEDDING not in train.column_names:
        return {}
    sample = np.sort(shuffled_rows(len(train), settings.seed)[:_MOST_TRAINING_ROWS])
    parts = [given[sample], *map(read_labels, held.values())]
    labels = np.concatenate(parts)
    vectors = np.concatenate([read_embeddings(train)[sample], *(read_embeddings(rows)[:] for rows in held.values())])
    votes, checked = given_votes(labels, len(names)), np.full(len(labels), UNKNOWN_LABEL)
    checked[: len(sample)] = read_checked_labels(train)[sample]
    columns = sets_column(CANDIDATES, votes.to_sets(), names), votes_column(votes, names)
    joined = {TRAIN: with_columns(vectors_column(EMBEDDING, vectors), *columns)}
    beliefs = Resolver(joined, ResolvingSettings(index=settings.index, seed=settings.seed)).believe(checked)
    scores = np.split(given_scores(favouring(beliefs, labels), labels), np.cumsum(list(map(len, parts)))[:-1])
    return dict(zip(held, scores[1:], strict=True))


def doubtful_rows(splits: Splits) -> dict[str, list[int]]:
    """Of each split with scores: the rows whose label is more likely wrong than right, the likeliest mistake first."""
    found = {}
    for split, rows in splits.items() if has_given_labels(splits[TRAIN]) else ():
        if GIVEN_LABEL_SCORE in rows.column_names:
            scores = np.asarray(arrow_column(rows, GIVEN_LABEL_SCORE).fill_null(1))
            found[split] = np.argsort(scores, kind="stable")[: np.sum(scores < _DOUBTFUL_BELOW)].tolist()
    return found


def _can_be_scored(rows: Dataset) -> bool:
    has_vectors = EMBEDDING in rows.column_names and not arrow_column(rows, EMBEDDING).null_count
    return has_vectors and bool(np.any(read_labels(rows) != UNKNOWN_LABEL))
