"""Sets that came without votes. They are taken to hold their true label, unless they are single noisy labels."""

import numpy as np

from hf_clsp.core.candidates import CandidateSets
from hf_clsp.core.columns import UNKNOWN_LABEL

_SINGLE_LABELS = 0.9
_ROUNDS = 10


def are_single_labels(sets: CandidateSets) -> bool:
    """Whether nearly all rows that say anything have one label. There is then nothing to choose within the sets."""
    sizes = sets.sizes[sets.sizes < sets.num_classes]
    return bool(np.sum(sizes == 1) >= _SINGLE_LABELS * len(sizes))


def beliefs_by_class_size(sets: CandidateSets, answers: np.ndarray) -> np.ndarray:
    """For each entry, where there are no features: the classes' sizes, estimated by expectation-maximisation."""
    is_open = (answers == UNKNOWN_LABEL)[sets.rows]
    sizes, answered = np.ones(sets.num_classes), np.bincount(answers[answers >= 0], minlength=sets.num_classes)
    for _ in range(_ROUNDS):
        beliefs = sizes[sets.values] / np.add.reduceat(sizes[sets.values], sets.offsets[:-1])[sets.rows]
        sizes = np.bincount(sets.values, beliefs * is_open, sets.num_classes) + answered + 1
    return beliefs
