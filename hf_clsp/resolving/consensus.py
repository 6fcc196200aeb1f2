"""Each row's probabilities, from all the witnesses: voters, models' scores, class names and features."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hf_clsp.core.columns import UNKNOWN_LABEL
from hf_clsp.core.seeds import random_stream
from hf_clsp.core.votes import Votes
from hf_clsp.resolving.arrays import agreement, class_shares, log_ratios_in_place, softmax_in_place
from hf_clsp.resolving.ballots import Ballots, ranking_models
from hf_clsp.resolving.blend import fit_blend
from hf_clsp.resolving.features import Features
from hf_clsp.resolving.panel import Panel, evened, with_answers
from hf_clsp.resolving.rankings import ranking_logits, scale_for

ROUNDS = 4
_CELLS_TO_FIT_ON, _FEWEST_ROWS_TO_FIT_ON = 500_000, 2000
# What the features' fitted weight is multiplied by, at each agreement with the votes. Features that agree well have
# learnt the voters' shared mistakes too, so the fit rates the votes too highly.
_AGREEMENTS, _TRUSTS = (0, 0.2, 0.5, 0.75), (0, 1, 1, 1.5)
_LEAST_MODEL_WEIGHT = 0.1
# The features may sharpen or flatten the voters' evidence only with strong reason. Scores and first guesses are loose.
_STIFFNESS, _LOOSE = 100, 3
_TRUST_IN_NAMES, _MOST_TRUST_IN_NAMES = 10, 2
_NAME_CENTRING = 0.5


@dataclass(frozen=True, eq=False)
class Consensus:
    # Rows × classes.
    probabilities: np.ndarray
    # Cohen's κ with the votes, or None where there was no such witness. At 0 the witness overruled nothing.
    features_agreement: float | None
    names_agreement: float | None


def find_consensus(
    votes: Votes,
    checked: np.ndarray,
    features: Features | None,
    name_similarities: np.ndarray | None,
    seed: int,
    tick: Callable[[], object] = int,
) -> Consensus:
    """`checked` has a person's answers, or -1. `tick` is called `ROUNDS` times."""
    hearing = _Hearing(votes, checked, features, seed)
    beliefs = taught = hearing.beliefs()
    features_agreement = names_agreement = None
    for number in range(ROUNDS):
        if features is not None:
            beliefs, features_agreement = hearing.beliefs_with(features, taught)
        hearing.learn(beliefs)
        if number == 0 and name_similarities is not None:
            # Only now, once the features have shown how noisy the votes are, may the names contradict them.
            names_agreement = hearing.add_names(name_similarities, features_agreement or 0.0)
            taught = hearing.beliefs()
        elif features is not None:
            # Halfway steps keep the features from merely confirming what they said a round before.
            taught = (taught + beliefs) / 2
        if features is None:
            beliefs = hearing.beliefs()
        tick()
    return Consensus(beliefs, features_agreement, names_agreement)


class _Hearing:
    """What is known of each row by itself, without the other rows' features."""

    def __init__(self, votes: Votes, checked: np.ndarray, features: Features | None, seed: int) -> None:
        self._checked = checked
        self._is_heard = (np.bincount(votes.rows, minlength=votes.num_rows) > 0) | (checked != UNKNOWN_LABEL)
        most = max(_CELLS_TO_FIT_ON // votes.num_classes, _FEWEST_ROWS_TO_FIT_ON)
        self._sample = np.sort(random_stream(seed, "blend").permutation(np.flatnonzero(self._is_heard))[:most])
        self._sharpness = 1.0
        # Log-likelihoods from models' scores and from the names. Their weights are earned once.
        self._advice: np.ndarray | float = 0.0

        models = ranking_models(votes)
        is_ranked = votes.is_score & np.isin(votes.voters, models)
        self._panel = None if models and is_ranked.all() else Panel(Ballots.of(votes.keep(~is_ranked)), checked, seed)
        logits = ranking_logits([votes.keep(is_ranked & (votes.voters == model)) for model in models])
        if self._panel is None:
            self._advice = scores = sum(logits[1:], logits[0])
            # A class that the models favour is in part large, and in part merely favoured.
            self._log_prior = -np.log(evened(class_shares(softmax_in_place(scores[self._is_heard]))))
            if features is not None:
                opinions = features.learn(self.beliefs()).of(self._sample)
                fitted = fit_blend(opinions, self.evidence(self._sample), self._log_prior, _LOOSE)
                scores *= scale_for(fitted.sharpness)
            scores[~self._is_heard] = -2 * self._log_prior
        else:
            self._log_prior = np.log(self._panel.shares)
            self._advice = sum(self._weighed(each, least=_LEAST_MODEL_WEIGHT) for each in logits)

    def evidence(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """A new matrix of log-likelihoods."""
        parts = (self._panel.evidence if self._panel else 0.0), self._advice
        total = np.asarray(sum(part[rows] for part in parts if isinstance(part, np.ndarray)))
        return with_answers(total, self._checked[rows])

    def beliefs(self) -> np.ndarray:
        return softmax_in_place(self.evidence() * self._sharpness + self._log_prior)

    def beliefs_with(self, features: Features, taught: np.ndarray) -> tuple[np.ndarray, float]:
        """The beliefs once features that learnt from `taught` have a say, and their agreement with the evidence."""
        opinions, known = features.learn(taught), self.evidence(self._sample)
        stiffness = None if self._panel is None else _STIFFNESS if self._panel.is_measured else _LOOSE
        blend = fit_blend(opinions.of(self._sample), known, self._log_prior, stiffness)
        self._sharpness, logits = blend.sharpness, opinions.blended(blend.weights)
        logits += blend.offsets
        kappa = self._agreement(logits[self._sample], known)
        logits = log_ratios_in_place(softmax_in_place(logits))
        # In a row without votes the features have nothing to overrule.
        logits *= np.where(self._is_heard, np.interp(kappa, _AGREEMENTS, _TRUSTS), 1).astype(np.float32)[:, None]
        evidence = self.evidence()
        evidence *= self._sharpness
        logits += evidence
        logits += self._log_prior
        return softmax_in_place(logits), kappa

    def learn(self, beliefs: np.ndarray) -> None:
        if self._panel:
            self._panel.learn(beliefs)
            self._log_prior = np.log(self._panel.shares)

    def add_names(self, similarities: np.ndarray, features_agreement: float) -> float:
        """Names count as far as they agree with the evidence, and as far as the features fail to confirm that.

        So names such as `c7` count for nothing, and good names do little against labels that are consistent.
        """
        names = similarities - similarities.mean(axis=1, keepdims=True)
        names -= _NAME_CENTRING * names.mean(axis=0)
        names /= max(names.std(), 1e-6)
        kappa = self._agreement(names[self._sample], self.evidence(self._sample))
        trust = min(_TRUST_IN_NAMES * kappa * (1 - features_agreement), _MOST_TRUST_IN_NAMES)
        self._advice = self._advice + trust * self._weighed(names)
        return kappa

    def _weighed(self, logits: np.ndarray, least: float = 0) -> np.ndarray:
        """A witness's log-likelihoods, as sure as they can be while they predict the evidence best."""
        blend = fit_blend(logits[self._sample][None], self.evidence(self._sample), self._log_prior)
        ratios = log_ratios_in_place(softmax_in_place(max(blend.weights[0], least) * logits + blend.offsets))
        return ratios * logits.any(axis=1, keepdims=True)

    def _agreement(self, logits: np.ndarray, evidence: np.ndarray) -> float:
        return agreement(logits.argmax(axis=1), (evidence + self._log_prior).argmax(axis=1))
