"""Voters who repeat each other, and so must not count as several."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from hf_clsp.core.seeds import random_stream
from hf_clsp.resolving.ballots import Ballots
from hf_clsp.resolving.shortlist import row_chunks

_ROUNDS, _STANDARD_ERRORS = 30, 3
_MOST_PAIRS = 20_000_000


def likeness(ballots: Ballots, seed: int) -> csr_array:
    """Voters × voters, from 0 to 1: the share of two voters' expected disagreements that do not happen.

    Independent voters agree beyond chance by the product of their skills. Pairs that agree most say least of the
    skills, since they may be copies. Rules cannot disagree with their copies, so they are alike as they fire together.
    """
    is_rule, size = ballots.is_rule, ballots.num_voters
    ballots = _sample(ballots.keep(ballots.voters < size - 1), seed)
    ballots = replace(ballots, weights=np.minimum(ballots.weights, 1))
    shared = _meetings(ballots, ballots.rows).tocoo()
    is_pair = (shared.row != shared.col) & (is_rule[shared.row] == is_rule[shared.col])
    one, other, both = shared.row[is_pair], shared.col[is_pair], shared.data[is_pair]
    if not len(one) or ballots.num_classes == 1:
        return csr_array((size, size))
    _, answers = np.unique(ballots.rows * ballots.num_classes + ballots.labels, return_inverse=True)
    same, by_chance = _meetings(ballots, answers)[one, other], both * (1 - 1 / ballots.num_classes)
    differ = np.maximum(both - same, 0)
    agree, at_most = np.maximum(1 - differ / by_chance, 0), differ + _STANDARD_ERRORS * np.sqrt(differ + 1)
    skills, alike = np.full(size, 0.7), np.zeros(len(one))
    for _ in range(_ROUNDS):
        say = both * ((1 - agree) * (1 - alike)) ** 2 * skills[other]
        fitted = (np.bincount(one, say * agree, size) + 0.07) / (np.bincount(one, say * skills[other], size) + 0.1)
        skills = np.sqrt(skills * np.clip(fitted, 0.01, 1))
        alike = np.maximum(1 - at_most / np.maximum((1 - skills[one] * skills[other]) * by_chance, 1e-9), 0)
    given = ballots.per_voter()
    alike = np.where(is_rule[one], same**2 / (given[one] * given[other]), alike)
    return csr_array((alike[alike > 0], (one[alike > 0], other[alike > 0])), shape=(size, size))


def independence(ballots: Ballots, seed: int) -> np.ndarray:
    """What each vote counts: n copies in a row count 1 / n each."""
    alike, copies = likeness(ballots, seed), np.zeros(len(ballots))
    present = _present(ballots, ballots.rows).T.tocsr()
    for votes in row_chunks(len(ballots), alike.nnz / ballots.num_voters):
        rows = ballots.rows[votes]
        copies[votes] = (present[rows[0] : rows[-1] + 1] @ alike)[rows - rows[0], ballots.voters[votes]]
    return (1 / (1 + copies)).astype(np.float32)


def _present(ballots: Ballots, places: np.ndarray) -> csr_array:
    shape = ballots.num_voters, int(places.max(initial=0)) + 1
    return csr_array((ballots.weights.astype(float), (ballots.voters, places)), shape=shape)


def _meetings(ballots: Ballots, places: np.ndarray) -> csr_array:
    """Voters × voters: in how many places both have a vote."""
    present = _present(ballots, places)
    return (present @ present.T).sorted_indices()


def _sample(ballots: Ballots, seed: int) -> Ballots:
    """The pairs grow with the square of a row's votes."""
    pairs = np.sum(np.bincount(ballots.rows).astype(float) ** 2)
    is_taken = random_stream(seed, "copies").random(ballots.num_rows) * pairs < _MOST_PAIRS
    return ballots.keep(is_taken[ballots.rows])
