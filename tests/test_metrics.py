import json

import numpy as np
import pytest

from hf_clsp import InputError, metrics
from tests.support.data import as_lists, oracle_cases

BEFORE = [[0, 1, 2], [0, 1], [1, 2], [2], [0, 2]]
AFTER = [[0], [1], [1, 2], [2], [0]]
# Kept, lost, never held, kept, unknown.
LABELS = [0, 0, 0, 2, None]


@pytest.mark.parametrize(("given", "expected"), oracle_cases("clsp"))
def test_oracle(given, expected):
    found = metrics.pruning_metrics(
        as_lists(given["candidates"]), as_lists(expected["candidates_after"]), given["labels"]
    )
    for name in ("alpha", "beta", "f_half"):
        assert found[name] == pytest.approx(expected[name], abs=1e-9)


def test_worked_example():
    found = metrics.pruning_metrics(BEFORE, AFTER, LABELS)
    assert found["alpha"] == metrics.alpha(BEFORE, AFTER, LABELS) == 1 / 4
    assert found["beta"] == metrics.beta(BEFORE, AFTER) == 4 / 5
    assert found["missing_before"] == 1 / 4
    assert found["f1"] == pytest.approx(2 * 0.75 * 0.8 / (0.75 + 0.8))
    assert (found["mean_candidates_before"], found["mean_candidates_after"]) == (2.0, 1.2)
    assert json.loads(json.dumps(found)) == found


def test_loss_by_class_and_set_sizes():
    assert metrics.loss_by_class(BEFORE, AFTER, LABELS, ["a", "b", "c"]) == [
        {"class": "a", "rows": 3, "lost": 1, "alpha": 1 / 3},
        {"class": "c", "rows": 1, "lost": 0, "alpha": 0.0},
    ]
    assert metrics.set_sizes(BEFORE) == {"mean": 2.0, "min": 1, "max": 3, "singletons": 0.2, "counts": [0, 1, 3, 1]}


@pytest.mark.parametrize("labels", [None, [-1] * 5, [None] * 5, np.full(5, np.nan)])
def test_without_true_labels_the_cost_is_unknown(labels):
    found = metrics.pruning_metrics(BEFORE, AFTER, labels)
    assert [found[name] for name in ("alpha", "f1", "f_half", "missing_before", "loss_by_class")] == [None] * 5
    assert found["beta"] == 0.8


def test_nothing_to_remove():
    assert metrics.beta([[0], [1]], [[0], [1]]) == 0
    assert metrics.f_score(1.0, 0.0) == 0


def test_boolean_masks_are_sets():
    assert metrics.beta(np.ones((2, 3), dtype=bool), np.eye(3, dtype=bool)[:2]) == 1


@pytest.mark.parametrize(
    ("before", "after", "message"),
    [
        (BEFORE, AFTER[:2], "5 sets before pruning, 2 after"),
        (AFTER, BEFORE, "Row 0 has a candidate after pruning that it lacked before"),
        ([[0, 1]], [[]], "Row 0 has an empty candidate set"),
        ([["cat"]], [["cat"]], "class numbers"),
        ([[-1, 0]], [[0]], "negative"),
        (np.ones((2, 3)), np.ones((2, 3)), "could be a mask"),
        ([], [], "no rows"),
    ],
)
def test_bad_input(before, after, message):
    with pytest.raises(InputError, match=message):
        metrics.pruning_metrics(before, after)
