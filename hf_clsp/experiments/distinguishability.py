"""The δ and ρ of the CLSP paper, measured on the rows that have a true label."""

import numpy as np

from hf_clsp.core.candidates import CandidateSets
from hf_clsp.core.columns import UNKNOWN_LABEL


def distinguishability(
    sets: CandidateSets, neighbours: np.ndarray, votes: np.ndarray, labels: np.ndarray
) -> dict[str, float | None]:
    """Means over rows, each None where no row can tell.

    `delta` is the share of neighbours whose set lacks the row's true label, as in Definition 2 and the theorems.
    `delta_true_labels` is the share whose own true label is another, as in the program behind Figure 3.
    `rho` is the largest share whose sets hold one of the row's false labels, and 0 in a row that has none.
    """
    k, labelled = neighbours.shape[1], labels != UNKNOWN_LABEL
    is_true = sets.values == labels[sets.rows]
    most_held = np.maximum.reduceat(np.where(is_true, 0, k - votes), sets.offsets[:-1])
    holding = known = other = 0
    for nth_neighbour in neighbours[labelled].T:
        holding += int(sets.take(nth_neighbour).holds(labels[labelled]).sum())
        known += int(labelled[nth_neighbour].sum())
        other += int(np.sum(labelled[nth_neighbour] & (labels[nth_neighbour] != labels[labelled])))
    return {
        "delta": 1 - holding / (k * int(labelled.sum())) if labelled.any() else None,
        "delta_true_labels": other / known if known else None,
        "rho": float(most_held[labelled].mean() / k) if labelled.any() else None,
    }
