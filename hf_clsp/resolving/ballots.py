"""Sort the voters into the three kinds that need a model each: people, rules, and models that rank the classes."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from hf_clsp.core.votes import NO_VOTER, Votes
from hf_clsp.resolving.majority import answer_keys, first_choices

# With more, their best labels alone show who confuses what, and that is worth more than their other scores.
_MOST_RANKING_MODELS = 2
_BY_CHANCE = 0.01


@dataclass(frozen=True, eq=False)
class Ballots:
    """Votes for one label each, in the order of the rows. All votes without a name share the last voter's number."""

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
        votes, unnamed = first_choices(votes), len(votes.voter_names)
        _, answer, labels_given = np.unique(answer_keys(votes), return_inverse=True, return_counts=True)
        is_named = votes.voters != NO_VOTER
        voters = np.where(is_named, votes.voters, unnamed).astype(np.int64)
        weights = np.where(is_named, 1 / labels_given[answer], votes.counts)
        if by_sureness:
            weights = weights * _sureness(votes, voters)
        return cls(
            votes.rows, voters, votes.labels, weights.astype(np.float32), votes.num_rows, unnamed + 1, votes.num_classes
        )

    def __len__(self) -> int:
        return len(self.rows)

    def keep(self, kept: np.ndarray | slice) -> Self:
        return replace(self, **{name: getattr(self, name)[kept] for name in ("rows", "voters", "labels", "weights")})

    def per_voter(self, numbers: np.ndarray | float = 1.0) -> np.ndarray:
        """Each voter's weighted sum of a number per vote."""
        return np.bincount(self.voters, self.weights * numbers, self.num_voters)

    def said(self) -> csr_array:
        """Voters × classes: how often each voter named each class."""
        return csr_array((self.weights, (self.voters, self.labels)), shape=(self.num_voters, self.num_classes))

    def add_to(self, matrix: np.ndarray, worth: np.ndarray) -> None:
        """Add each vote's weight, times its voter's `worth`, to its place in a rows × classes matrix."""
        np.add.at(matrix, (self.rows, self.labels), (self.weights * worth[self.voters]).astype(matrix.dtype))


def ranking_models(votes: Votes) -> list[int]:
    """The voters whose scores are used whole. They score several classes in most of their rows."""
    scored = votes.keep(votes.is_score)
    _, first, listed = np.unique(answer_keys(scored), return_index=True, return_counts=True)
    voters, voter = np.unique(scored.voters[first], return_inverse=True)
    models = voters[np.bincount(voter, listed > 1) > np.bincount(voter) / 2]
    return models.tolist() if len(models) <= _MOST_RANKING_MODELS else []


def find_rules(ballots: Ballots) -> np.ndarray:
    """For each voter, whether it only ever names one class, and is silent on the other rows.

    A person with a handful of votes may do so by chance, and counts as a rule only where most voters are rules.
    """
    said, given = ballots.said(), np.bincount(ballots.voters, minlength=ballots.num_voters)
    has_one_class = (np.diff(said.indptr) == 1) & (given < ballots.num_rows)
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
