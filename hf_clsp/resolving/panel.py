"""What the people and the rules say together, once each one's reliability has been estimated."""

import numpy as np

from hf_clsp.core.columns import UNKNOWN_LABEL
from hf_clsp.resolving.arrays import class_shares, log_ratios_in_place, softmax_in_place
from hf_clsp.resolving.ballots import Ballots, find_rules
from hf_clsp.resolving.copies import Copies
from hf_clsp.resolving.people import People
from hf_clsp.resolving.rules import Rules

_FIRST_DOUBT = 0.4
_MOST_ROUNDS, _SETTLED = 20, 1e-3
# Where fewer rows have two votes, the voters cannot be judged by each other.
_FEW_ROWS = 0.05
# Rules cover some classes far better than others. With this share of the votes, they distort the classes' sizes.
_MANY_RULES = 0.3
# A logit that outweighs all else.
CERTAIN = 1000


def evened(shares: np.ndarray) -> np.ndarray:
    """Halfway between these class shares and equal ones, for voters whose liking for a class may be bias."""
    return np.sqrt(shares) / np.sqrt(shares).sum()


def with_answers(logits: np.ndarray, checked: np.ndarray) -> np.ndarray:
    """Changes the logits in place, so that a person's answer decides its row."""
    rows = np.flatnonzero(checked != UNKNOWN_LABEL)
    logits[rows] = -CERTAIN
    logits[rows, checked[rows]] = 0
    return logits


class Panel:
    """`evidence` has the log-likelihoods of each row's votes, and `shares` the classes' estimated sizes."""

    def __init__(self, ballots: Ballots, checked: np.ndarray, seed: int) -> None:
        is_rule = find_rules(ballots)
        copies = Copies.find(ballots, is_rule, seed)
        self._checked, self._worth = checked, copies.worth()
        self._people = People(ballots.keep(~is_rule[ballots.voters]))
        beliefs = np.zeros((ballots.num_rows, ballots.num_classes), dtype=np.float32)
        ballots.add_to(beliefs, self._worth)
        voices = beliefs.sum(axis=1)
        self._rules = Rules(ballots.keep(is_rule[ballots.voters]), self._worth, voices + (checked != UNKNOWN_LABEL))
        self._has_many_rules = len(self._rules.ballots) > _MANY_RULES * len(ballots)

        beliefs /= np.maximum(voices, 1e-9)[:, None]
        self.shares = class_shares(beliefs)
        beliefs *= 1 - _FIRST_DOUBT
        beliefs += np.where(voices > 0, _FIRST_DOUBT, 1).astype(np.float32)[:, None] * self.shares
        votes_per_row = np.bincount(ballots.rows, ballots.weights)
        has_company = (np.bincount(ballots.rows) > 1) | (votes_per_row >= 2)
        # Whether the evidence is more than a first guess at how often the voters are right.
        self.is_measured = has_company.sum() > _FEW_ROWS * np.count_nonzero(voices) or self._has_many_rules
        if not self.is_measured:
            self.evidence = log_ratios_in_place(beliefs)
            return

        self._settle(beliefs)
        leaders = copies.leaders(np.where(is_rule, -np.inf, self._people.skills(beliefs))) & ~is_rule
        if np.any(self._worth[leaders] < 1):
            self._worth[leaders] = 1
            self._settle(beliefs)

    def learn(self, beliefs: np.ndarray) -> None:
        """Estimate the people's reliability again, from beliefs that other witnesses had a part in."""
        shares, self.is_measured = class_shares(beliefs), True
        self.shares = evened(shares) if self._has_many_rules else shares
        self.evidence = self._people.evidence(beliefs, self._worth)
        self._rules.add_evidence(self.evidence)

    def _settle(self, beliefs: np.ndarray) -> None:
        """Expectation-maximisation, which changes `beliefs` in place."""
        for _ in range(_MOST_ROUNDS):
            self.learn(beliefs)
            new = softmax_in_place(with_answers(self.evidence + np.log(self.shares), self._checked))
            self._rules.learn(new, self.shares)
            beliefs -= new
            change = np.abs(beliefs, out=beliefs).sum(dtype=float) / len(beliefs)
            beliefs[:] = new
            if change < _SETTLED:
                break
