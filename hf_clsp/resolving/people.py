"""What the votes of people and language models say: Dawid and Skene's model, made safe for few votes.

Each voter's confusion matrix is shrunk towards a simple one, in which the voter knows the answer with some *skill*
and otherwise answers by *habit*. A row's own votes are left out of the matrices that judge it.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.special import logsumexp

from hf_clsp.resolving.arrays import class_shares, row_chunks
from hf_clsp.resolving.ballots import Ballots

# How many votes of each class the simple matrix is worth. The one that best predicts the votes is taken.
_SHRINKAGES = (5.0, 20.0, 80.0, 1000.0)
# A new voter starts with so many votes of the crowd's accuracy and habits.
_CROWD_VOTES = 5
# And the crowd with 8 right votes of 10.
_FIRST_RIGHT, _FIRST_VOTES = 8, 10
_MOST_TABLE_CELLS, _CELLS_TO_CHOOSE_BY = 200_000_000, 500_000
# Beyond so many votes a row, a crowd without names is taken at its word.
_LARGE_CROWD = 5


@dataclass(frozen=True, eq=False)
class _Counts:
    """What the current beliefs say of each voter."""

    votes: np.ndarray
    right: np.ndarray
    # Accuracy by habit alone.
    chance: np.ndarray
    # For each voter and answer, and for each voter: the rows of each true class. None where that is too large.
    by_answer: np.ndarray | None
    by_voter: np.ndarray | None

    def skills(self, voters: np.ndarray | slice, own_right: np.ndarray | int, own: np.ndarray | int) -> np.ndarray:
        crowd = (self.right.sum() + _FIRST_RIGHT) / (self.votes.sum() + _FIRST_VOTES)
        accuracy = (self.right[voters] - own_right + _CROWD_VOTES * crowd) / (self.votes[voters] - own + _CROWD_VOTES)
        return np.clip((accuracy - self.chance[voters]) / np.maximum(1 - self.chance[voters], 1e-6), 0.01, 0.99)


class People:
    def __init__(self, ballots: Ballots) -> None:
        self.ballots = ballots
        answers, self._answer = np.unique(ballots.voters * ballots.num_classes + ballots.labels, return_inverse=True)
        self._voter_of, self._label_of = np.divmod(answers, ballots.num_classes)
        self._said = np.bincount(self._answer, ballots.weights)
        self._starts = np.searchsorted(ballots.rows, np.arange(ballots.num_rows + 1))
        shape = ballots.num_rows, len(answers)
        self._by_answer = csr_array((ballots.weights, self._answer, self._starts), shape=shape).T
        self._is_crowd = ballots.per_voter()[-1] > _LARGE_CROWD * ballots.num_rows
        self._has_tables = len(answers) * ballots.num_classes <= _MOST_TABLE_CELLS and not self._is_crowd

    def skills(self, beliefs: np.ndarray) -> np.ndarray:
        """For each voter: 0 is no better than its habit, and 1 is always right."""
        return self._count(beliefs, class_shares(beliefs)).skills(slice(None), 0, 0)

    def evidence(self, beliefs: np.ndarray, worth: np.ndarray) -> np.ndarray:
        """The log-likelihood of each row's votes under each class, where each voter counts by its `worth`."""
        evidence, ballots = np.zeros_like(beliefs), self.ballots
        if not len(ballots):
            return evidence
        shares, width = class_shares(beliefs), ballots.num_classes * len(ballots) / ballots.num_rows
        counts = self._count(beliefs, shares)
        step = max(round(len(ballots) * ballots.num_classes / _CELLS_TO_CHOOSE_BY), 1)
        sample = np.arange(0, ballots.num_rows, step)
        tried = self._log_likelihoods(sample, beliefs, shares, worth, counts, _SHRINKAGES)
        best = int(np.argmax([logsumexp(each + np.log(shares), axis=1).sum(dtype=float) for each in tried]))
        if step == 1:
            return tried[best]
        for chunk in row_chunks(ballots.num_rows, width):
            rows = np.arange(chunk.start, chunk.stop)
            (evidence[chunk],) = self._log_likelihoods(rows, beliefs, shares, worth, counts, (_SHRINKAGES[best],))
        return evidence

    def _count(self, beliefs: np.ndarray, shares: np.ndarray) -> _Counts:
        ballots = self.ballots
        votes, right = ballots.per_voter(), ballots.per_voter(beliefs[ballots.rows, ballots.labels])
        by_habit = np.bincount(self._voter_of, self._said * shares[self._label_of], ballots.num_voters)
        chance = (by_habit + _CROWD_VOTES * shares @ shares) / (votes + _CROWD_VOTES)
        if not self._has_tables:
            return _Counts(votes, right, chance, None, None)
        by_answer, places = self._by_answer @ beliefs, np.arange(len(self._voter_of))
        shape = ballots.num_voters, len(places)
        of_voter = csr_array((np.ones(len(places), np.float32), (self._voter_of, places)), shape=shape)
        return _Counts(votes, right, chance, by_answer, of_voter @ by_answer)

    def _log_likelihoods(
        self,
        rows: np.ndarray,
        beliefs: np.ndarray,
        shares: np.ndarray,
        worth: np.ndarray,
        counts: _Counts,
        shrinkages: tuple[float, ...],
    ) -> list[np.ndarray]:
        """Those of some rows, for each shrinkage."""
        sizes = self._starts[rows + 1] - self._starts[rows]
        starts = np.append(0, np.cumsum(sizes))
        places = np.repeat(self._starts[rows] - starts[:-1], sizes) + np.arange(starts[-1])
        votes, answers, each = self.ballots.keep(places), self._answer[places], np.arange(len(places))
        own = beliefs[votes.rows] * votes.weights[:, None]

        skills = counts.skills(votes.voters, own[each, votes.labels], votes.weights)
        habits = (self._said[answers] + _CROWD_VOTES * shares[votes.labels]) / (
            counts.votes[votes.voters] + _CROWD_VOTES
        )
        if self._is_crowd:
            skills[:], habits[:] = 0.5, 1 / votes.num_classes
        simple = np.empty_like(own)
        simple[:] = ((1 - skills) * habits)[:, None]
        simple[each, votes.labels] += skills

        weights = (votes.weights * worth[votes.voters]).astype(np.float32)
        sum_by_row = csr_array((weights, each, starts), shape=(len(rows), len(places)))
        if counts.by_answer is None or counts.by_voter is None:
            return [sum_by_row @ np.log(simple)]
        so_answered = np.maximum(counts.by_answer[answers] - own, 0)
        seen = np.maximum(counts.by_voter[votes.voters] - own, 0)
        return [sum_by_row @ np.log((so_answered + prior * simple) / (seen + prior)) for prior in shrinkages]
