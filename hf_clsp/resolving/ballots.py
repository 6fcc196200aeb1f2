"""The votes as the model counts them: one label each, with a weight."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from hf_clsp.core.votes import NO_VOTER, Votes
from hf_clsp.resolving.majority import answer_keys, first_choices

_BY_CHANCE = 0.01


@dataclass(frozen=True, eq=False)
class Ballots:
    """In the order of the rows, and no two alike. All votes without a name share the last voter's number."""

    rows: np.ndarray
    voters: np.ndarray
    labels: np.ndarray
    # How many votes each stands for.
    weights: np.ndarray
    num_rows: int
    num_voters: int
    num_classes: int

    @classmethod
    def of(cls, votes: Votes, *, by_sureness: bool = True) -> Self:
        """A voter who gave a row several labels still has one vote in it."""
        votes, num_voters = first_choices(votes), len(votes.voter_names) + 1
        _, answer, labels_given = np.unique(answer_keys(votes), return_inverse=True, return_counts=True)
        is_named = votes.voters != NO_VOTER
        voters = np.where(is_named, votes.voters, num_voters - 1).astype(np.int64)
        weights = np.where(is_named, 1 / labels_given[answer], votes.counts)
        if by_sureness:
            weights = weights * _sureness(votes, voters)
        shape = votes.num_rows, num_voters, votes.num_classes
        keys, ballot = np.unique(np.ravel_multi_index((votes.rows, voters, votes.labels), shape), return_inverse=True)
        rows, voters, labels = np.unravel_index(keys, shape)
        return cls(rows, voters, labels, np.bincount(ballot, weights).astype(np.float32), *shape)

    def __len__(self) -> int:
        return len(self.rows)

    def keep(self, kept: np.ndarray | slice) -> Self:
        return replace(self, **{name: getattr(self, name)[kept] for name in ("rows", "voters", "labels", "weights")})

    def per_voter(self, numbers: np.ndarray | float = 1.0) -> np.ndarray:
        """Each voter's weighted sum of a number per vote."""
        return np.bincount(self.voters, self.weights * numbers, self.num_voters)

    def per_row(self, numbers: np.ndarray | float = 1.0) -> np.ndarray:
        return np.bincount(self.rows, self.weights * numbers, self.num_rows)

    def said(self) -> csr_array:
        """Voters × classes: how often each voter named each class."""
        return csr_array((self.weights, (self.voters, self.labels)), shape=(self.num_voters, self.num_classes))

    def tally(self, numbers: np.ndarray | float = 1.0) -> csr_array:
        """Rows × classes: the weighted sum of a number per vote."""
        values = (self.weights * numbers).astype(np.float32)
        return csr_array((values, (self.rows, self.labels)), shape=(self.num_rows, self.num_classes))

    @cached_property
    def is_rule(self) -> np.ndarray:
        """For each voter, whether it only ever names one class.

        A person with a handful of votes may do so by chance, and counts as a rule only where most voters are rules.
        """
        said, given = self.said(), np.bincount(self.voters, minlength=self.num_voters)
        has_one_class = np.diff(said.indptr) == 1
        if np.sum(has_one_class & (given > 2)) > np.sum(given > 2) / 2:
            return has_one_class
        shares = said.sum(axis=0) / max(said.sum(), 1)
        return has_one_class & (shares[said.argmax(axis=1)] ** np.maximum(given - 1, 0) < _BY_CHANCE)


def _sureness(votes: Votes, voters: np.ndarray) -> np.ndarray:
    """A vote that comes with a probability counts by that, relative to its voter's mean."""
    has_probability = votes.is_score & (votes.scores > 0) & (votes.scores <= 1)
    scores = np.where(has_probability, votes.scores, 0)
    means = np.bincount(voters, scores) / np.maximum(np.bincount(voters, has_probability), 1)
    return np.divide(scores, means[voters], out=np.ones(len(votes)), where=has_probability)
