"""The plain majority, which a resolved label is compared with."""

import numpy as np

from hf_clsp.core.candidates import CandidateSets
from hf_clsp.core.seeds import random_stream
from hf_clsp.core.votes import NO_VOTER, Votes


def as_votes(sets: CandidateSets) -> Votes:
    """Each candidate as one vote without a voter. A set of every class says nothing, and gives none."""
    says = (sets.sizes < sets.num_classes)[sets.rows]
    voters, scores = np.full(says.sum(), NO_VOTER, np.int32), np.full(says.sum(), np.nan, np.float32)
    return Votes(sets.rows[says], voters, sets.values[says], scores, (), len(sets), sets.num_classes)


def first_choices(votes: Votes) -> Votes:
    """The votes without each model's lower scores. Only its best label for a row is its vote."""
    scored = np.flatnonzero(votes.is_score)
    _, answer = np.unique(answer_keys(votes)[scored], return_inverse=True)
    best = np.full(len(scored), -np.inf, np.float32)
    np.maximum.at(best, answer, votes.scores[scored])
    kept = np.ones(len(votes), dtype=bool)
    kept[scored] = votes.scores[scored] == best[answer]
    return votes.keep(kept)


def answer_keys(votes: Votes) -> np.ndarray:
    """A number that is the same for all that one voter said of one row."""
    return votes.rows.astype(np.int64) * (len(votes.voter_names) + 1) + votes.voters + 1


def most_voted(votes: Votes) -> CandidateSets:
    """Each row's labels with the most votes: several in a tie, and none in a row without a vote."""
    votes = first_choices(votes)
    cells, cell = np.unique(votes.rows * votes.num_classes + votes.labels, return_inverse=True)
    rows, labels = np.divmod(cells, votes.num_classes)
    counts, most = np.bincount(cell, votes.counts), np.zeros(votes.num_rows)
    np.maximum.at(most, rows, counts)
    leads = counts == most[rows]
    return CandidateSets.from_pairs(rows[leads], labels[leads], votes.num_rows, votes.num_classes)


def majority_credit(leaders: CandidateSets, truth: np.ndarray) -> np.ndarray:
    """How far the majority is right in each row. Tied labels share the row, and without a vote all classes tie."""
    return np.where(leaders.sizes > 0, leaders.holds(truth) / np.maximum(leaders.sizes, 1), 1 / leaders.num_classes)


def majority_labels(votes: Votes, seed: int = 0) -> np.ndarray:
    """The label with the most votes. Ties are broken at random, as is a row without a vote."""
    leaders = most_voted(votes)
    rng = random_stream(seed, "majority ties")
    picks = rng.integers(np.where(leaders.sizes > 0, leaders.sizes, leaders.num_classes))
    voted = leaders.sizes > 0
    picks[voted] = leaders.values[leaders.offsets[:-1][voted] + picks[voted]]
    return picks
