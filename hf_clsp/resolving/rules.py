"""What the votes of rules say. A rule names one class or is silent, so it has a precision and no confusion matrix.

Only conflicts count against a rule: how often it fires on rows that other voters give to another class. Agreement
does not count for it, since rules repeat each other, and nor do features, which learn the rules' own keywords.
"""

import numpy as np

from hf_clsp.resolving.ballots import Ballots

# A rule starts as if 1 of 10 votes had been wrong.
_FIRST_WRONG, _FIRST_VOTES = 1, 10
# Even the vaguest rule breaks a tie.
_LEAST_STRENGTH = 0.2


class Rules:
    def __init__(self, ballots: Ballots, worth: np.ndarray, voices: np.ndarray) -> None:
        """`voices` is the total worth of each row's voters of any kind."""
        self.ballots, self._worth = ballots, worth
        self._class_of = np.zeros(ballots.num_voters, dtype=np.int64)
        self._class_of[ballots.voters] = ballots.labels
        self._has_company = voices[ballots.rows] > ballots.weights * worth[ballots.voters] + 0.01
        self._voted_rows = np.count_nonzero(voices)
        # For each rule: the logarithm of how much likelier it fires on its class than on another.
        self._strengths = np.full(ballots.num_voters, np.log(4 * max(ballots.num_classes - 1, 1)))

    def add_evidence(self, evidence: np.ndarray) -> None:
        self.ballots.add_to(evidence, self._worth * self._strengths)

    def learn(self, beliefs: np.ndarray, shares: np.ndarray) -> None:
        """Move halfway to the strengths that these beliefs, which used the present ones, imply."""
        ballots, share = self.ballots, shares[self._class_of].astype(float)
        believed = np.clip(beliefs[ballots.rows, ballots.labels].astype(float), 1e-9, 1 - 1e-9)
        without_the_rule = 1 / (1 + (1 - believed) / believed * np.exp(self._strengths[ballots.voters]))

        # The rows on which other voters can contradict the rule, and those of them that are of its class.
        judged = self._voted_rows - ballots.per_voter(~self._has_company)
        of_its_class = beliefs.sum(axis=0, dtype=float)[self._class_of] * self._voted_rows / ballots.num_rows
        of_its_class += ballots.per_voter(without_the_rule * self._has_company - believed)
        misfiring = ballots.per_voter((1 - believed) * self._has_company) / np.maximum(judged - of_its_class, 1)

        fired = np.maximum(ballots.per_voter(), 1)
        error = np.minimum(misfiring * (1 - share) * self._voted_rows / fired, 1)
        tested = fired * judged / max(self._voted_rows, 1)
        precision = 1 - (error * tested + _FIRST_WRONG) / (tested + _FIRST_VOTES)
        # A rule that fires on more rows than its class has cannot be right on all of them.
        precision = np.clip(np.minimum(precision, share * ballots.num_rows / fired), 0.01, 0.99)
        strengths = np.log(precision / (1 - precision) * np.maximum(1 - share, 1e-9) / share)
        self._strengths = (self._strengths + np.maximum(strengths, _LEAST_STRENGTH)) / 2
