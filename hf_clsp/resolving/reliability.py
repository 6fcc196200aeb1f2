"""What the votes say of each row, once each voter's reliability has been estimated from its other rows.

A voter knows the answer with some *skill*, and otherwise answers by *habit*. Its confusion matrix (Dawid and Skene,
1979) is shrunk towards that. Its *class mix*, the classes of the rows that it was given, is estimated apart.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array
from scipy.special import logsumexp

from hf_clsp.resolving.ballots import Ballots
from hf_clsp.resolving.shortlist import Shortlist, row_chunks

# How many rows the simpler estimate is worth, the simplest first. One that predicts the votes clearly better wins.
_FOR_MIXES, _FOR_MATRICES, _CLEARLY = (1e6, 20, 2), (1e6, 100, 20, 2), 3
# A voter starts with so many votes of the crowd's skill, and so many guesses of the crowd's habit.
_CROWD_VOTES, _CROWD_GUESSES = 5, 30
# The crowd, and each rule, start with so many votes that are this often a guess, or wrong.
_FIRST_VOTES, _GUESSES_PER_CLASS, _MOST_GUESSES, _RULE_ERROR = 10, 0.03, 0.28, 0.1
_LEAST_SKILL, _MOST_SKILL, _UNJUDGED, _STEPS = 0.02, 0.99, 0.01, 8


@dataclass(frozen=True, eq=False)
class Evidence:
    """Logarithms, in the form of a shortlist."""

    # The classes' shares, among the rows that the row's voters were given.
    prior: np.ndarray
    # The votes' likelihood by each voter's skill alone, and by the richest model that predicts them better.
    simple: np.ndarray
    full: np.ndarray


class VoterModel:
    def __init__(self, ballots: Ballots, worth: np.ndarray, is_rule: np.ndarray, shortlist: Shortlist) -> None:
        """`worth` and `is_rule` are for each vote."""
        self._ballots, self._worth, self._is_rule, self._shortlist = ballots, worth, is_rule, shortlist
        width = shortlist.num_classes + 1
        # Only the cells of the confusion matrices that some row needs exist: (voter, answer, class).
        answers, self._answer = np.unique(ballots.voters * width + ballots.labels, return_inverse=True)
        cells, self._cell = _numbered(self._answer[:, None] * width + shortlist.classes[ballots.rows])
        # And the same for (voter, class).
        _, self._pair_of_cell = _numbered(answers[cells // width] // width * width + cells % width)
        self._place = (shortlist.classes[ballots.rows] == ballots.labels[:, None]).argmax(axis=1)
        self._is_listed = shortlist.classes[ballots.rows, self._place] == ballots.labels
        _, self._turn = _numbered(ballots.rows * ballots.num_voters + ballots.voters)
        self._in_turn = np.bincount(self._turn, ballots.weights).astype(np.float32)[self._turn]
        self._voices = ballots.per_row(worth)
        self._chunks = row_chunks(ballots.num_rows, shortlist.classes.shape[1] * len(ballots) / ballots.num_rows)

    def evidence(
        self, beliefs: np.ndarray, steady: np.ndarray, shares: np.ndarray, judged: np.ndarray, others: np.ndarray
    ) -> Evidence:
        """One step of expectation-maximisation.

        `steady` are beliefs that stay near the majority, for the class mixes, which would otherwise drift.
        `judged` says for each vote, from 0 to 1, whether anything else is known of its row. Only then does it say
        something of its voter. `others` is the log-likelihood of all that is no vote.
        """
        ballots, base = self._ballots, self._shortlist.of(shares)
        weights, right = ballots.weights, beliefs[ballots.rows, self._place] * self._is_listed
        strengths = self._strengths_of_rules(beliefs, shares, right, judged) if self._is_rule.any() else 0 * right
        judged = (judged * ~self._is_rule).astype(np.float32)
        by_cell = self._count(beliefs, weights * judged)
        by_pair = np.bincount(self._pair_of_cell, by_cell).astype(np.float32)
        skill, habit = self._skill_and_habit(right, judged, shares)
        # In the simple model no habit is learnt: guesses are nearly even, and lean towards the large classes.
        even = (np.cbrt(shares) / np.cbrt(shares).sum())[ballots.labels]
        given = np.bincount(self._pair_of_cell, self._count(steady, weights))
        given, given_rows = given.astype(np.float32), self._of_other_rows(1.0).astype(np.float32)

        first, is_alone = _first_skill(len(shares)), judged < _UNJUDGED
        priors = np.empty((len(_FOR_MIXES), *base.shape), np.float32)
        likelihoods = np.empty((1 + len(_FOR_MATRICES), *base.shape), np.float32)
        for rows in self._chunks:
            votes, add_up = self._votes_of(rows)
            cell, own, is_rule = self._cell[votes], beliefs[ballots.rows[votes]], self._is_rule[votes, None]
            pair, in_turn, usual = self._pair_of_cell[cell], self._in_turn[votes, None], base[ballots.rows[votes]]
            met, voices = np.maximum(given[pair] - steady[ballots.rows[votes]] * in_turn, 0), self._voices[rows, None]
            for prior, pull in zip(priors, _FOR_MIXES, strict=True):
                mix = np.where(is_rule, usual, (met + pull * usual) / (given_rows[votes, None] + pull))
                prior[rows] = np.log((add_up @ mix + 1e-6 * base[rows]) / (voices + 1e-6))

            said = self._shortlist.classes[ballots.rows[votes]] == ballots.labels[votes, None]
            own, knows = own * judged[votes, None], skill[votes, None]
            alike = np.maximum(by_cell[cell] - own * weights[votes, None], 0)
            seen = np.maximum(by_pair[pair] - own * in_turn, 0)
            simple, personal = ((1 - knows) * each[votes, None] + knows * said for each in (even, habit))
            matrices = ((alike + pull * personal) / (seen + pull) for pull in _FOR_MATRICES)
            # Votes without a name share a habit, and it counts once in a row. The rest of them count as a majority.
            plain = said * np.where(is_rule, strengths[votes, None], np.log1p(knows / (1 - knows) * len(shares)))
            # Where voters meet may be just where they err. A vote that nothing can judge gets a new voter's trust.
            alone = (1 - first) * shares[ballots.labels[votes], None] + first * said
            once = ~is_rule / np.maximum(in_turn, 1)
            for likelihood, table in zip(likelihoods, [simple, *matrices], strict=True):
                likelihood[rows] = add_up @ (
                    plain + once * (np.log(np.where(is_alone[votes, None], alone, table)) - plain)
                )
        prior = _simplest_of_the_best(priors, likelihoods[0] + others)
        return Evidence(prior, likelihoods[0].copy(), _simplest_of_the_best(likelihoods, prior + others))

    def _skill_and_habit(
        self, right: np.ndarray, judged: np.ndarray, shares: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each vote: its voter's skill, and how often that voter's guess is this label.

        A wrong vote was a guess, and a right one may have been. Counting only the wrong ones would make a large class
        seem a rare guess, so that it would grow with each round.
        """
        ballots, others = self._ballots, self._of_other_rows
        weights, first = ballots.weights * judged, _first_skill(len(shares))
        skill, habit, votes = np.full(len(right), 0.5), shares[ballots.labels], others(judged)
        for _ in range(_STEPS):
            guessed = 1 - right * skill / (skill + (1 - skill) * habit)
            crowd = (weights @ (1 - guessed) + first * _FIRST_VOTES) / (weights.sum() + _FIRST_VOTES)
            guesses = others(guessed * judged)
            skill = np.clip(
                (votes - guesses + _CROWD_VOTES * crowd) / (votes + _CROWD_VOTES), _LEAST_SKILL, _MOST_SKILL
            )
            usual = np.bincount(ballots.labels, weights * guessed, len(shares)) + _CROWD_GUESSES * shares
            usual = (usual / usual.sum())[ballots.labels]
            so_guessed = np.bincount(self._answer, weights * guessed)[self._answer] - weights * guessed
            habit = (so_guessed + _CROWD_GUESSES * usual) / (guesses + _CROWD_GUESSES)
        return skill.astype(np.float32), habit.astype(np.float32)

    def _strengths_of_rules(
        self, beliefs: np.ndarray, shares: np.ndarray, right: np.ndarray, judged: np.ndarray
    ) -> np.ndarray:
        """For each vote, the logarithm of how much likelier its voter fires on its own class than on another.

        Agreement cannot show a rule's precision, as rules repeat or avoid each other. How often it fires on other
        classes can. Those count equally, or one wide rule would make all the others look wrong.
        """
        ballots, is_voted = self._ballots, (self._voices > 0)[:, None]
        share, voted, fired = shares[ballots.labels], is_voted.sum(), ballots.per_voter()[ballots.voters]
        totals, is_judged = self._shortlist.totals(beliefs * is_voted, shares), judged >= _UNJUDGED

        def in_other_classes(by_class: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            """The judged rows of other classes on which the rule fired, and all of them."""
            listed = np.append(by_class, by_class @ shares)[self._shortlist.classes]
            wrong = np.vecdot(beliefs, listed)[ballots.rows] - right * by_class[ballots.labels]
            seen, unseen = (ballots.per_voter(wrong * each)[ballots.voters] for each in (is_judged, ~is_judged))
            return seen, np.maximum(totals @ by_class - (totals * by_class)[ballots.labels] - unseen, 1e-9)

        misfiring = np.divide(*in_other_classes(1 / (shares * ballots.num_rows + _FIRST_VOTES)))
        elsewhere = np.maximum(1 - share, 1e-9)
        error = np.minimum(misfiring * elsewhere * voted / fired, 1)
        tested = fired * in_other_classes(np.ones_like(shares))[1] / (voted * elsewhere)
        error = np.clip((error * tested + _FIRST_VOTES * _RULE_ERROR * elsewhere) / (tested + _FIRST_VOTES), 0.01, 0.99)
        return np.maximum(np.log((1 - error) / error * elsewhere / share), _LEAST_SKILL).astype(np.float32)

    def _of_other_rows(self, numbers: np.ndarray | float) -> np.ndarray:
        """For each vote, its voter's sum over all other rows. So no row vouches for itself."""
        ballots = self._ballots
        in_turn = np.bincount(self._turn, ballots.weights * numbers)[self._turn]
        return np.maximum(ballots.per_voter(numbers)[ballots.voters] - in_turn, 0)

    def _count(self, beliefs: np.ndarray, weights: np.ndarray) -> np.ndarray:
        counts = np.zeros(len(self._pair_of_cell))
        for votes in row_chunks(len(weights), beliefs.shape[1]):
            values = beliefs[self._ballots.rows[votes]] * weights[votes, None]
            np.add.at(counts, self._cell[votes].ravel(), values.ravel().astype(float))
        return counts.astype(np.float32)

    def _votes_of(self, rows: slice) -> tuple[slice, csr_array]:
        """The votes of these rows, and the matrix that adds them up in each row."""
        starts = np.searchsorted(self._ballots.rows, np.arange(rows.start, rows.stop + 1))
        votes, count = slice(starts[0], starts[-1]), starts[-1] - starts[0]
        parts = self._ballots.weights[votes] * self._worth[votes], np.arange(count), starts - starts[0]
        return votes, csr_array(parts, shape=(len(starts) - 1, count))


def _first_skill(num_classes: int) -> float:
    return 1 - min(_GUESSES_PER_CLASS * num_classes, _MOST_GUESSES)


def _numbered(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `np.unique` with its inverse, but by hashing, which is several times as fast and as small."""
    encoded = pa.array(keys.ravel()).dictionary_encode()
    return np.asarray(encoded.dictionary), np.asarray(encoded.indices).reshape(keys.shape)


def _simplest_of_the_best(options: np.ndarray, others: np.ndarray) -> np.ndarray:
    likelihoods = [logsumexp(option + others, axis=1).sum(dtype=float) for option in options]
    return options[np.argmax(likelihoods - _CLEARLY * np.arange(len(options)))].copy()
