"""How far to prune when nobody says, judged from the sets alone. It is a rule of thumb and no guarantee."""

import math

import numpy as np

from hf_clsp.core.candidates import CandidateSets
from hf_clsp.core.entries import class_totals, row_best
from hf_clsp.core.pruning_methods import ADAPTIVE_K
from hf_clsp.core.seeds import random_stream
from hf_clsp.neighbours.graph import ROUNDS, Graph, graph_beliefs, likeliest_classes, neighbour_means
from hf_clsp.resolving.set_beliefs import without_unused_classes
from hf_clsp.runtime.progress import progress

_FOLDS = 5
# With so many guesses, more would not change the estimate.
_ENOUGH_GUESSES = 4000
_STANDARD_ERRORS = 2
# Empirical, from the sets of benchmarks/adaptive.py.
_WEIGHT_OF_DOUBT = 26
# A class that nearly every set holds has no room above chance to be measured in.
_LEAST_ROOM = 0.05


def automatic_coverage(predictability: float, entanglement: float, doubt: float) -> float:
    """The gravest of three dangers decides: weak features, labels that travel together, and the two at once.

    In the last, false labels follow the weak features. That makes the sets predictable, and only the doubt shows it.
    """
    limits = predictability**2, 1 - entanglement, math.exp(-_WEIGHT_OF_DOUBT * entanglement * doubt)
    return math.floor(100 * min(limits)) / 100


def as_beliefs(sets: CandidateSets, neighbours: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The scores if they are shares of each row. Otherwise they have no scale, and the graph's beliefs stand in."""
    if scores.min() >= 0 and np.allclose(np.add.reduceat(scores, sets.offsets[:-1]), 1, atol=1e-3):
        return scores
    return graph_beliefs(without_unused_classes(sets), Graph(neighbours[:, :ADAPTIVE_K]))


def predictability(sets: CandidateSets, neighbours: np.ndarray, seed: int) -> float:
    """How often the graph's guess for a row falls in that row's hidden set: 0 is chance, and 1 is always.

    Chance is how often the guessed class is in anyone's set. The estimate errs low, which matters with few rows.
    """
    sets, graph = without_unused_classes(sets), Graph(neighbours[:, :ADAPTIVE_K])
    fold_of_row = random_stream(seed, "predictability folds").permutation(len(sets)) % _FOLDS
    folds = min(_FOLDS, len(sets), math.ceil(_FOLDS * _ENOUGH_GUESSES / len(sets)))
    guesses = np.full(len(sets), -1)
    with progress("Testing the features", folds * ROUNDS, unit="steps") as bar:
        for fold in range(folds):
            hidden = np.flatnonzero(fold_of_row == fold)
            known = graph_beliefs(sets, graph, voting=fold_of_row != fold, tick=bar.update)
            guesses[hidden] = likeliest_classes(sets, graph, known, hidden)
    return _above_chance(sets, guesses)


def predictability_by_vote(sets: CandidateSets, neighbours: np.ndarray, seed: int) -> float:
    """The same for the class that most of a row's neighbours hold. It looks at a sample of the rows alone."""
    rows = random_stream(seed, "predictability sample").permutation(len(sets))[:_ENOUGH_GUESSES]
    guesses = np.full(len(sets), -1)
    for row in rows:
        classes, counts = np.unique(sets.values[sets.entries_of(neighbours[row, :ADAPTIVE_K])], return_counts=True)
        guesses[row] = classes[counts.argmax()]
    return _above_chance(sets, guesses)


def _above_chance(sets: CandidateSets, guesses: np.ndarray) -> float:
    guessed = guesses >= 0
    hits, trials = int(sets.holds(guesses).sum()), int(guessed.sum())
    chance = np.mean(np.bincount(sets.values)[guesses[guessed]]) / len(sets)
    surely = _wilson_lower(hits, trials)
    return float((surely - chance) / (1 - chance)) if surely > chance else 0.0


def entanglement(sets: CandidateSets, neighbours: np.ndarray, beliefs: np.ndarray) -> float:
    """How far the neighbours hold a row's extra labels as they hold its best: 0 is by chance, and 1 is as often.

    Neighbours cannot tell apart labels that they all hold, however sure the beliefs come out.
    """
    if len(beliefs) == len(sets):
        return 0.0
    held = neighbour_means(sets, Graph(neighbours[:, :ADAPTIVE_K]), np.ones_like(beliefs, dtype=np.float32))
    # How often a class is in the set of a row that is not of that class.
    chance = class_totals(sets, 1 - beliefs) / np.maximum(len(sets) - class_totals(sets, beliefs), 1)
    of_all = of_best = 0.0
    for _, entries, part in sets.parts():
        excess = (held[entries] - chance[part.values]) / np.maximum(1 - chance[part.values], _LEAST_ROOM)
        is_best = beliefs[entries] == row_best(part, beliefs[entries])
        of_best += np.maximum.reduceat(np.where(is_best, excess, -np.inf), part.offsets[:-1]).sum()
        of_all += excess.sum()
    # Means come before the ratio, so that chance meetings above and below the expected rate cancel.
    of_extra = (of_all - of_best) / (len(beliefs) - len(sets))
    return float(np.clip(of_extra * len(sets) / of_best, 0, 1)) if of_best > 0 else 1.0


def doubt(sets: CandidateSets, beliefs: np.ndarray) -> float:
    """The mean belief that a row puts outside its best label."""
    return 1 - float(np.maximum.reduceat(beliefs, sets.offsets[:-1]).mean(dtype=float))


def _wilson_lower(hits: int, trials: int) -> float:
    z = _STANDARD_ERRORS
    return (hits + z**2 / 2 - z * math.sqrt(hits * (trials - hits) / trials + z**2 / 4)) / (trials + z**2)
