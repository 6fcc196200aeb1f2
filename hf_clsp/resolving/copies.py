"""Voters who repeat each other, and so must not count as several."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from hf_clsp.core.seeds import random_stream
from hf_clsp.resolving.ballots import Ballots

# Cohen's κ up to which two voters may agree just by being right. It is the usual bar for "substantial".
_HONEST_AGREEMENT = 0.6
# Shared rows of mere chance that are added to each pair's, so that a few rows prove nothing.
_DOUBT = 5
_MOST_PAIRS = 20_000_000


@dataclass(frozen=True, eq=False)
class Copies:
    """Arrays with a place for each ordered pair of different voters who share a row."""

    voters: np.ndarray
    others: np.ndarray
    # The share of the voter's rows that the other voted on.
    overlap: np.ndarray
    # From 0 to 1: how far the other repeats the voter.
    likeness: np.ndarray
    num_voters: int

    @classmethod
    def find(cls, ballots: Ballots, is_rule: np.ndarray, seed: int) -> Self:
        """Rules are alike as far as they name one class in the same rows; other voters, as far as they agree."""
        ballots = _sample(ballots.keep(ballots.voters < ballots.num_voters - 1), seed)
        _, answers = np.unique(ballots.rows * ballots.num_classes + ballots.labels, return_inverse=True)
        shared = _meetings(ballots, ballots.rows).tocoo()
        is_pair = shared.row != shared.col
        voters, others, both = shared.row[is_pair], shared.col[is_pair], shared.data[is_pair]
        if not len(voters):
            return cls(voters, others, both, both, ballots.num_voters)
        same, given = _meetings(ballots, answers)[voters, others], ballots.per_voter()
        shares = ballots.said().toarray() / np.maximum(given, 1e-9)[:, None]
        chance = sum(column[voters] * column[others] for column in shares.T)
        kappa = (same - chance * both) / ((1 - chance) * both + _DOUBT)
        overlap = np.minimum(both / given[voters], 1)
        of_people = np.clip((kappa - _HONEST_AGREEMENT) / (1 - _HONEST_AGREEMENT), 0, 1) * overlap
        of_rules = same / np.sqrt(given[voters] * given[others])
        likeness = np.where(is_rule[voters], of_rules, of_people) * (is_rule[voters] == is_rule[others])
        return cls(voters, others, overlap, likeness, ballots.num_voters)

    def worth(self) -> np.ndarray:
        """What each voter's vote counts: n exact copies count 1 / n each."""
        return 1 / (1 + np.bincount(self.voters, self.likeness, self.num_voters))

    def leaders(self, skills: np.ndarray) -> np.ndarray:
        """The voters who are as skilled as any rival on their rows. They may well agree because they are right."""
        is_rival = (self.likeness == 0) & (self.overlap > 0.5)
        best_rival = np.full(self.num_voters, -np.inf)
        np.maximum.at(best_rival, self.voters[is_rival], skills[self.others[is_rival]])
        return skills >= best_rival


def _meetings(ballots: Ballots, places: np.ndarray) -> csr_array:
    """Voters × voters: in how many places both have a vote."""
    shape = ballots.num_voters, int(places.max(initial=0)) + 1
    present = csr_array((ballots.weights, (ballots.voters, places)), shape=shape)
    met = present @ present.T
    met.sort_indices()
    return met


def _sample(ballots: Ballots, seed: int) -> Ballots:
    """The pairs grow with the square of a row's votes."""
    pairs = np.sum(np.bincount(ballots.rows).astype(float) ** 2)
    is_taken = random_stream(seed, "copies").random(ballots.num_rows) * pairs < _MOST_PAIRS
    return ballots.keep(is_taken[ballots.rows])
