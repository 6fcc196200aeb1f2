import numpy as np
import pytest

from hf_clsp.core.candidates import CandidateSets
from hf_clsp.experiments.sweep import distinguishability
from hf_clsp.pruning.clsp import down_votes


def test_delta_and_rho_of_a_worked_example():
    sets = CandidateSets.from_mask(np.array([[1, 1, 0], [1, 0, 0], [1, 1, 1], [0, 1, 1]], dtype=bool))
    neighbours = np.array([[1, 2], [0, 3], [0, 3], [2, 1]])
    votes = down_votes(sets, neighbours)
    # Only row 3 lacks a label, row 1's. Of the four labelled neighbours, two are of another class.
    found = distinguishability(sets, neighbours, votes, np.array([0, 0, 1, -1]))
    assert found == pytest.approx({"delta": 1 / 6, "delta_true_labels": 2 / 4, "rho": (1 / 2 + 0 + 1 / 2) / 3})
    assert set(distinguishability(sets, neighbours, votes, np.full(4, -1)).values()) == {None}
