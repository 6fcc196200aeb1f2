"""What models' scores say together, whether they are probabilities, logits or ratings."""

import numpy as np
from scipy.sparse import csr_array

from hf_clsp.core.seeds import random_stream
from hf_clsp.core.votes import Votes
from hf_clsp.resolving.ballots import Ballots
from hf_clsp.resolving.majority import answer_keys
from hf_clsp.resolving.shortlist import TINY, as_shares, row_chunks, softmax
from hf_clsp.resolving.weighing import rows_to_fit_on, weigh

# In the usual row the best class leads by this logit at least, so that scores count as much as a vote.
_USUAL_LEAD, _LARGEST_GAP = 4, 28
# How firmly scores are taken as they are, against the other voters.
_FIRMNESS = 10


def scoring_models(votes: Votes) -> np.ndarray:
    """The voters who score several classes in most of their rows. A lone score is a vote that says how sure it is."""
    scored = votes.keep(votes.is_score)
    _, first, listed = np.unique(answer_keys(scored), return_index=True, return_counts=True)
    voters, voter = np.unique(scored.voters[first], return_inverse=True)
    return voters[np.bincount(voter, listed > 1) > np.bincount(voter) / 2]


class Scores:
    """The mean of the models' logits, each scaled and shifted so that it predicts the other voters best."""

    def __init__(self, votes: Votes, models: np.ndarray, ballots: Ballots, worth: np.ndarray, seed: int) -> None:
        """`ballots` has the best labels of these models too."""
        shape = votes.num_rows, votes.num_classes
        order = random_stream(seed, "scores").permutation(votes.num_rows)
        self._logits, offsets = csr_array(shape, dtype=np.float32), []
        parts = ballots.weights * worth, (ballots.rows, ballots.voters)
        self._say = csr_array(parts, shape=(ballots.num_rows, ballots.num_voters))[:, models].tocsc()
        for place, model in enumerate(models):
            logits, say = _logits(votes.keep(votes.voters == model)), self._say[:, [place]]
            others = ballots.tally(worth * (ballots.voters != model))
            has_both = (others.sum(axis=1) > 0) & (say.sum(axis=1) > 0)
            rows = rows_to_fit_on(order[has_both[order]], votes.num_classes)
            shares = others[rows].toarray() / others[rows].sum(axis=1)[:, None]
            weighing = weigh(logits[rows].toarray()[None], shares, usual=1, firmness=_FIRMNESS)
            self._logits += logits.multiply(say.toarray() * weighing.weights)
            offsets.append(weighing.offsets)
        self._say, self._offsets, self._scale = self._say.tocsr(), np.array(offsets), 1.0
        self.is_scored = self._say.sum(axis=1) > 0
        best_two = np.sort(self._mean(rows_to_fit_on(order[self.is_scored[order]], votes.num_classes)))[:, -2:]
        self._scale = max(_USUAL_LEAD / _usual(np.ptp(best_two, axis=1)), 1)
        chunks = row_chunks(*shape)
        self.shares = as_shares(np.sum([self.is_scored[rows] @ softmax(self._mean(rows)) for rows in chunks], axis=0))

    def log_ratios(self, rows: slice) -> np.ndarray:
        return np.log(softmax(self._mean(rows)) / self.shares + TINY) * self.is_scored[rows, None]

    def _mean(self, rows: slice | np.ndarray) -> np.ndarray:
        say = self._say[rows]
        total = self._logits[rows].toarray() + say @ self._offsets
        return (self._scale * total / np.maximum(say.sum(axis=1), 1e-9)[:, None]).astype(np.float32)


def _logits(scores: Votes) -> csr_array:
    """Of one model, counted from the classes that it left out. Those are together as likely as the last it listed."""
    cells, first = np.unique(scores.rows * scores.num_classes + scores.labels, return_index=True)
    (rows, labels), values = np.divmod(cells, scores.num_classes), np.nan_to_num(scores.scores[first], nan=1)
    _, starts, listed = np.unique(rows, return_index=True, return_counts=True)
    are_probabilities = np.all((values >= 0) & (values <= 1))
    values = np.log(values + TINY) if are_probabilities else values.astype(float)
    gaps = np.repeat(np.maximum.reduceat(values, starts), listed) - values
    lead = _usual(np.minimum.reduceat(np.where(gaps > 0, gaps, np.inf), starts))
    scale = 1 if are_probabilities else _USUAL_LEAD / lead
    gaps = np.minimum(gaps * scale, _LARGEST_GAP)
    left_out = np.maximum(np.maximum.reduceat(gaps, starts), lead * scale) + np.log1p(scores.num_classes - listed)
    logits = (np.repeat(left_out, listed) - gaps).astype(np.float32)
    return csr_array((logits, (rows, labels)), shape=(scores.num_rows, scores.num_classes))


def _usual(leads: np.ndarray) -> float:
    leads = leads[np.isfinite(leads) & (leads > 1e-6)]
    return float(np.median(leads)) if leads.size else _USUAL_LEAD
