"""How far to prune data that has votes or class names, when nobody says. It is a rule of thumb and no guarantee.

Beliefs from votes are far too sure, so they order the labels and cannot say when to stop. The votes can: a label is
about as often true as reliable voters chose it.
"""

import math

import numpy as np

from hf_clsp.core.beliefs import Beliefs
from hf_clsp.core.candidates import CandidateSets
from hf_clsp.core.votes import Votes
from hf_clsp.resolving.ballots import Ballots
from hf_clsp.resolving.shortlist import as_shares

# The removed labels may hold this much of the mean row's votes, with each one's belief counted 20 times on top.
# Empirical, from the sets of benchmarks/resolving.py.
_MOST_SUPPORT, _WEIGHT_OF_BELIEF = 0.06, 20
_LEAST_SKILL = 0.05
_MOST_BY_NAMES = 0.02


def vote_shares(votes: Votes, sets: CandidateSets, beliefs: Beliefs) -> np.ndarray:
    """For each entry, its share of its row's votes. Each voter counts by how far it is above chance."""
    ballots = Ballots.of(votes)
    given = np.maximum(ballots.per_voter(), 1e-9)
    accuracy = ballots.per_voter(beliefs.of(ballots.rows, ballots.labels)) / given
    shares = as_shares(np.bincount(beliefs.labels.ravel(), beliefs.values.ravel(), sets.num_classes))
    chance = ballots.per_voter(shares[ballots.labels]) / given
    skills = np.clip((accuracy - chance) / np.maximum(1 - chance, 1e-9), _LEAST_SKILL, 1)
    support = ballots.tally(skills[ballots.voters])
    return support[sets.rows, sets.values] / np.maximum(support.sum(axis=1), 1)[sets.rows]


def coverage_by_votes(sets: CandidateSets, beliefs: np.ndarray, shares: np.ndarray) -> float:
    return _coverage_within(sets, beliefs, shares + _WEIGHT_OF_BELIEF * beliefs, _MOST_SUPPORT)


def coverage_by_names(sets: CandidateSets, beliefs: np.ndarray, by_names: np.ndarray) -> float:
    """The names have learnt nothing from the sets but how sure to be, so their probabilities estimate α."""
    return _coverage_within(sets, beliefs, by_names, _MOST_BY_NAMES)


def _coverage_within(sets: CandidateSets, beliefs: np.ndarray, costs: np.ndarray, most: float) -> float:
    """The largest β whose labels, taken from the least believed on, cost the mean row at most so much."""
    is_extra = beliefs < np.maximum.reduceat(beliefs, sets.offsets[:-1])[sets.rows]
    costs = costs[is_extra][np.argsort(beliefs[is_extra], kind="stable")]
    removed = np.searchsorted(np.cumsum(costs), most * len(sets))
    return math.floor(100 * removed / max(len(beliefs) - len(sets), 1)) / 100
