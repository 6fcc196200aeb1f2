"""The model: a row's beliefs are its prior, times what the votes, the scores, the features and the names say.

docs/resolving.md states it on one page.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from hf_clsp.core.beliefs import Beliefs
from hf_clsp.core.columns import UNKNOWN_LABEL
from hf_clsp.core.votes import NO_VOTER, Votes
from hf_clsp.resolving.ballots import Ballots
from hf_clsp.resolving.copies import independence
from hf_clsp.resolving.features import Features
from hf_clsp.resolving.names import Names, Rows, beliefs_from_names, consistency
from hf_clsp.resolving.reliability import Evidence, VoterModel
from hf_clsp.resolving.scores import Scores, scoring_models
from hf_clsp.resolving.shortlist import (
    CERTAIN,
    TINY,
    LogRatios,
    Shortlist,
    as_shares,
    dense_rows,
    ranked,
    row_chunks,
    softmax,
)
from hf_clsp.resolving.weighing import Weighing, agreement, rows_to_fit_on, weigh

_VOTER_ROUNDS, _FEATURE_ROUNDS = 10, 3
ROUNDS = _VOTER_ROUNDS + 2 * _FEATURE_ROUNDS
# The voters' skills alone have this part in the beliefs. Confusion matrices alone would let a class change its meaning.
_SIMPLE_PART = 0.25
# The features' fitted weight is multiplied by this, from features that recall no vote to those that recall all. Weak
# features fail where the voters fail. Strong ones have learnt the voters' shared mistakes, so the fit underrates them.
_LEAST_TRUST, _MOST_TRUST = 0.5, 1.4
_FIRST_ODDS, _RISE_OF_NAMES = 5, 30
_ENOUGH_ANSWERS, _ENOUGH_FOR_A_CLASS = 500, 10


@dataclass(frozen=True, eq=False)
class Fit:
    beliefs: Beliefs
    # Cohen's κ with the votes, or None where there were no features or names.
    features_agreement: float | None = None
    names_agreement: float | None = None


def fit(
    votes: Votes, checked: np.ndarray, features: Features | None, seed: int, tick: Callable[[], object] = int
) -> Fit:
    """`checked` has a person's answers, or -1. `tick` is called `ROUNDS` times at most."""
    if not len(votes) and features and features.names and _has_few_answers(checked, votes.num_classes):
        return Fit(beliefs_from_names(features.names, features.neighbours, checked, tick))
    model = _Model(votes, checked, seed)
    for _ in range(_VOTER_ROUNDS):
        model.learn_voters()
        tick()
    if features is None:
        return Fit(ranked(model.beliefs()))
    sample = rows_to_fit_on(features.order[model.has_evidence[features.order]], votes.num_classes)

    def with_features(*, learn_voters: bool) -> float:
        taught = model.beliefs(with_features=False)
        for number in range(_FEATURE_ROUNDS):
            if number and learn_voters:
                model.learn_voters()
            kappa = model.weigh_features(features.learn(taught, with_names=learn_voters), sample)
            # Halfway steps keep the features from merely confirming what they said a round before.
            taught = (taught + model.beliefs()) / 2
            tick()
        return kappa

    kappa, names_kappa = with_features(learn_voters=True), None
    if features.names:
        names_kappa, part = _part_of_names(features.names, features.neighbours, ranked(model.beliefs()).best, sample)
        if part:
            model.weigh_names(features.names, sample, part)
            with_features(learn_voters=False)
    return Fit(ranked(model.beliefs()), kappa, names_kappa)


def _has_few_answers(checked: np.ndarray, num_classes: int) -> bool:
    """Too few for the features to learn the classes from, and for the names to be weighed by."""
    counts = np.bincount(checked[checked != UNKNOWN_LABEL], minlength=num_classes)
    return bool(counts.sum() < _ENOUGH_ANSWERS or np.median(counts) < _ENOUGH_FOR_A_CLASS)


def _part_of_names(names: Names, neighbours: np.ndarray, labels: np.ndarray, sample: np.ndarray) -> tuple[float, float]:
    """The names' κ with the labels, and their part in the evidence, from 0 to 1.

    The features cannot mend a mistake that they have learnt, and the names cannot learn it. So the neighbours judge:
    names take a part only as far as similar rows share the nearest name more often than they share the label.
    """
    named = names.nearest()
    ours, theirs = (consistency(each, neighbours, sample) for each in (labels, named))
    kappa, better = agreement(named[sample], labels[sample]), theirs - ours - 1 / np.sqrt(max(len(sample), 1))
    return kappa, float(1 - np.exp(-_RISE_OF_NAMES * kappa * max(better, 0) / (1 - ours)))


class _Model:
    def __init__(self, votes: Votes, checked: np.ndarray, seed: int) -> None:
        votes = _with_a_name_for_scores(votes)
        ballots, models, self._checked = Ballots.of(votes), scoring_models(votes), checked
        worth, is_person = independence(ballots, seed), ~np.isin(ballots.voters, models)
        scores = Scores(votes, models, ballots, worth, seed) if len(models) else None
        self._ballots, self._worth = ballots.keep(is_person), worth[is_person]
        self._is_rule = ballots.is_rule[self._ballots.voters]
        self.has_evidence = (ballots.per_row() > 0) | (checked != UNKNOWN_LABEL)

        # A rule says as much as it stays silent.
        silence = 1.001 - np.bincount(ballots.voters)[ballots.voters] / ballots.num_rows
        says = worth * np.where(ballots.is_rule[ballots.voters], np.maximum(silence, 0.001), 1)
        voices = ballots.per_row(says)[ballots.rows]
        own = np.minimum(ballots.weights, 1) * says / worth
        self._judged = np.clip(voices - own + (checked != UNKNOWN_LABEL)[ballots.rows], 0, 1)[is_person]
        vote_shares = ballots.tally(says / voices)
        self._first_shares = self._shares = scores.shares if scores else as_shares(vote_shares.sum(axis=0))

        answered = np.flatnonzero(checked != UNKNOWN_LABEL)
        pairs = np.append(votes.rows, answered), np.append(votes.labels, checked[answered])
        listed = csr_array((np.append(np.ones(len(votes)), answered * 0 + CERTAIN), pairs), vote_shares.shape)
        self._proposed = (listed + vote_shares).astype(np.float32)
        self._scores: LogRatios = scores.log_ratios if scores else self._nothing
        self._names: LogRatios = self._nothing
        self._part_of_names = self._noise = 0.0
        self._shortlist = self._list(self._nothing)
        self._voters: VoterModel | None = None
        prior = self._shortlist.of(self._shares)
        self._evidence = Evidence(np.log(prior), np.zeros_like(prior), np.zeros_like(prior))
        self._tally = ballots.tally(says)
        self._beliefs = self._majority()

    def beliefs(self, *, with_features: bool = True) -> csr_array:
        return self._shortlist.sparse(self._beliefs if with_features else self._mixed(with_features=False))

    def learn_voters(self) -> None:
        if not len(self._ballots):
            self._beliefs = self._mixed()
            return
        self._voters = self._voters or VoterModel(self._ballots, self._worth, self._is_rule, self._shortlist)
        others = self._by_scores + self._by_features + self._shortlist.deciding(self._checked)
        steady = (self._beliefs + self._majority()) / 2
        self._evidence = self._voters.evidence(self._beliefs, steady, self._shares, self._judged, others)
        self._beliefs = self._mixed()
        # Halfway back to the votes' shares, or rows that say little would let a class drift away.
        self._shares = (as_shares(self._shortlist.totals(self._beliefs, self._shares)) + self._first_shares) / 2

    def weigh_features(self, predict: Callable[[Rows], np.ndarray], sample: np.ndarray) -> float:
        """Give the features the say that their predictions earn, and return their κ with the other evidence."""
        known, predictions = self.beliefs(with_features=False), predict(sample)
        # Scores may be too sure or too modest, so the features predict only their best label.
        targets = dense_rows(known[sample], self._shares)
        weighing = weigh(predictions, targets if len(self._ballots) else softmax(CERTAIN * targets))
        mean, recalled = self._averages(lambda rows: weighing.logits(predict(rows)), known)
        overall = max(float(recalled @ as_shares(known.sum(axis=0))), TINY)
        # Features may speak against a class only as far as they can see it.
        trust, sight = _LEAST_TRUST + (_MOST_TRUST - _LEAST_TRUST) * overall, np.clip(recalled / overall, 0, 1)

        def log_ratios(rows: slice) -> np.ndarray:
            ratios = trust * np.log(softmax(weighing.logits(predict(rows))) / mean + TINY)
            return np.where(ratios < 0, sight * ratios, ratios)

        self._noise, self._judged = weighing.noise, np.where(self._is_rule, self._judged, 1)
        self._list_again(log_ratios)
        return agreement(weighing.logits(predictions).argmax(axis=1), known[sample].argmax(axis=1))

    def weigh_names(self, names: Names, sample: np.ndarray, part: float) -> None:
        known = self.beliefs(with_features=False)
        weights = weigh(names.logits(sample)[None], dense_rows(known[sample], self._shares)).weights
        weighing = Weighing(weights, np.zeros_like(self._shares), 0)
        mean, _ = self._averages(lambda rows: weighing.logits(names.logits(rows)[None]), known)
        self._names = lambda rows: part * np.log(softmax(weighing.logits(names.logits(rows)[None])) / mean + TINY)
        self._part_of_names, self._noise = part, 0
        self._list_again(self._nothing)

    def _posterior(self, votes: np.ndarray, with_features: bool) -> np.ndarray:
        # Where the names have a part, it comes out of all the rest, the classes' sizes included.
        sizes, part = self._shortlist.of(np.full_like(self._shares, 1 / len(self._shares))), self._part_of_names
        prior = (1 - part) * self._evidence.prior + part * np.log(sizes)
        logits = prior + (1 - part) * (votes + self._by_scores) + self._by_names
        if with_features:
            logits = np.log((1 - self._noise) * softmax(logits) + self._noise * softmax(prior)) + self._by_features
        return softmax(logits + self._shortlist.deciding(self._checked))

    def _mixed(self, *, with_features: bool = True) -> np.ndarray:
        simple, full = (self._posterior(each, with_features) for each in (self._evidence.simple, self._evidence.full))
        return _SIMPLE_PART * simple + (1 - _SIMPLE_PART) * full

    def _averages(self, logits: LogRatios, known: csr_array) -> tuple[np.ndarray, np.ndarray]:
        """For each class, its mean probability, and how far that rises towards 1 in the rows that are of the class."""
        totals, in_class = np.zeros((2, known.shape[1]))
        for rows in row_chunks(*known.shape):
            predicted = softmax(logits(rows)) * self.has_evidence[rows, None]
            totals += predicted.sum(axis=0)
            in_class += known[rows].multiply(predicted).sum(axis=0)
        mean, sizes = as_shares(totals), self.has_evidence @ known
        return mean, ((in_class / np.maximum(sizes, TINY) - mean) / np.maximum(1 - mean, 1e-6)).astype(np.float32)

    def _list(self, features: LogRatios) -> Shortlist:
        shortlist, ratios = Shortlist.choose(self._proposed, self._shares, self._scores, self._names, features)
        self._by_scores, self._by_names, self._by_features = ratios
        return shortlist

    def _list_again(self, features: LogRatios) -> None:
        """A class that joins a row's list has had no vote there, so it inherits what was said of the other classes."""
        before, evidence = self._shortlist, self._evidence
        self._shortlist = after = self._list(features)
        if not np.array_equal(before.classes, after.classes):
            places, self._voters = before.places_of(after), None
            mix = evidence.prior - np.log(before.of(self._shares))
            mix, simple, full = (np.take_along_axis(each, places, 1) for each in (mix, evidence.simple, evidence.full))
            self._evidence = Evidence(mix + np.log(after.of(self._shares)), simple, full)
        self._beliefs = self._mixed()

    def _majority(self) -> np.ndarray:
        """The beliefs that learning starts from. They are surer with each vote that a class leads by."""
        classes, tally = self._shortlist.classes, self._tally
        padded = csr_array((tally.data, tally.indices, tally.indptr), (len(classes), tally.shape[1] + 1))
        votes = padded[np.arange(len(classes)).repeat(classes.shape[1]), classes.ravel()].reshape(classes.shape)
        logits = np.log(self._shortlist.of(self._first_shares)) + votes * np.log1p(
            _FIRST_ODDS * tally.shape[1], dtype="f"
        )
        return softmax(logits + self._shortlist.deciding(self._checked))

    def _nothing(self, rows: slice) -> np.ndarray:
        return np.zeros((rows.stop - rows.start, len(self._shares)), np.float32)


def _with_a_name_for_scores(votes: Votes) -> Votes:
    """Scores without a voter are one model's, which is none of the nameless people."""
    voters = np.where(votes.is_score & (votes.voters == NO_VOTER), len(votes.voter_names), votes.voters)
    return replace(votes, voters=voters, voter_names=(*votes.voter_names, ""))
