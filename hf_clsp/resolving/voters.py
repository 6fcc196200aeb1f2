"""What the resolved labels say of each voter."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array

from hf_clsp.core.beliefs import Beliefs
from hf_clsp.core.votes import Votes
from hf_clsp.resolving.ballots import Ballots
from hf_clsp.resolving.copies import likeness

# A habit needs so many votes to show.
_FEWEST_VOTES = 20
_NEAR_CHANCE = 0.1
# A favourite class gets twice its share of the voter's votes, or half of the other classes' share, and this much more.
_FAVOUR = 0.1
_OFTEN, _FEWEST_CONFUSIONS = 0.3, 5
_COPYING = 0.5


@dataclass(frozen=True)
class Voter:
    """One person, model or rule.

    Attributes:
        name: None stands for all votes that came without a name.
        votes: How many rows it voted on. A model's best label in a row is its vote.
        accuracy: Our mean belief in its votes. That is an estimate without true labels, and tends to be too high.
        habits: What stands out, in words.
    """

    name: str | None
    votes: int
    accuracy: float
    habits: list[str]


def describe_voters(votes: Votes, beliefs: Beliefs, class_names: list[str]) -> list[Voter]:
    """Those with the most votes first."""
    ballots = Ballots.of(votes, by_sureness=False)
    given, is_rule = ballots.per_voter(), ballots.is_rule
    accuracies = ballots.per_voter(beliefs.of(ballots.rows, ballots.labels)) / np.maximum(given, 1e-9)
    names: list[str | None] = [*votes.voter_names, None]
    habits: list[list[str]] = [[] for _ in names]

    said, truths = ballots.said(), beliefs.best[ballots.rows]
    seen = coo_array((ballots.weights, (ballots.voters, truths)), shape=said.shape).tocsr()
    for voter in np.flatnonzero(is_rule | (given >= _FEWEST_VOTES)).tolist():
        own, met = (matrix[[voter]].toarray()[0] / given[voter] for matrix in (said, seen))
        if is_rule[voter]:
            habits[voter].append(f"only says {class_names[own.argmax()]!r}")
            continue
        if accuracies[voter] - own @ met < _NEAR_CHANCE * (1 - own @ met):
            habits[voter].append("no better than chance")
        if np.max(excess := own - np.minimum(2 * met, (1 + met) / 2)) > _FAVOUR:
            habits[voter].append(f"says {class_names[excess.argmax()]!r} in {own[excess.argmax()]:.0%} of its votes")

    for voter, truth, label in _confusions(ballots, truths):
        if not habits[voter] and given[voter] >= _FEWEST_VOTES:
            habits[voter].append(f"often says {class_names[label]!r} for {class_names[truth]!r}")
    copies = likeness(ballots, seed=0).tocoo()
    repeats = np.flatnonzero(copies.data > _COPYING)
    repeats = repeats[np.argsort(copies.data[repeats], kind="stable")]
    for voter, other in dict(zip(copies.row[repeats], copies.col[repeats], strict=True)).items():
        habits[voter].append(f"mostly votes like {names[other]!r}")

    order = np.argsort(-given, kind="stable")[: np.count_nonzero(given)]
    return [Voter(names[each], round(given[each]), float(min(accuracies[each], 1)), habits[each]) for each in order]


def _confusions(ballots: Ballots, truths: np.ndarray) -> list[tuple[int, int, int]]:
    """Each voter, class and wrong answer where the voter often gives that answer for that class; commonest first."""
    pairs, pair = np.unique(ballots.voters * ballots.num_classes + truths, return_inverse=True)
    counts = coo_array((ballots.weights, (pair, ballots.labels)), shape=(len(pairs), ballots.num_classes))
    counts.sum_duplicates()
    voters, classes = np.divmod(pairs[counts.row], ballots.num_classes)
    least = np.maximum(_OFTEN * np.bincount(pair, ballots.weights)[counts.row], _FEWEST_CONFUSIONS)
    found = np.flatnonzero((counts.data >= least) & (classes != counts.col))
    found = found[np.argsort(-counts.data[found], kind="stable")]
    return list(zip(voters[found].tolist(), classes[found].tolist(), counts.col[found].tolist(), strict=True))
