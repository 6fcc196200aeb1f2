import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from hf_clsp import InputError
from hf_clsp.core.candidates import CandidateSets
from hf_clsp.pruning.budget import Audit, rows_needed, upper_bound
from hf_clsp.pruning.ladder import Ladder


def pairs(rows):
    """Every set is {0, 1}, and the n-th cut takes class 1 from the first n rows."""
    sets = CandidateSets.from_mask(np.ones((rows, 2), dtype=bool))
    return Ladder(sets, np.column_stack([np.full(rows, np.inf), np.arange(rows)]).ravel())


def audit(labels, blank=()):
    return Audit(np.where(np.isin(np.arange(len(labels)), blank), -1, labels), labels >= 0)


@given(st.integers(1, 5000), st.data())
def test_the_bound_is_the_error_at_which_so_few_losses_have_a_chance_of_5_percent(rows, data):
    errors = data.draw(st.integers(0, rows - 1))
    assert binom.cdf(errors, rows, upper_bound(errors, rows)) == pytest.approx(0.05)
    assert upper_bound(rows, rows) == 1


@given(st.floats(0.001, 0.9))
def test_the_rows_needed_follow_the_closed_form(budget):
    assert rows_needed(budget) == math.ceil(math.log(0.05) / math.log(1 - budget))


def test_testing_stops_just_before_the_first_cut_that_fails():
    labels = np.isin(np.arange(100), [20, 50, 70]).astype(int)
    cut, facts = audit(labels).boldest_cut(pairs(100), np.arange(101), 0.05)
    # Among 100 rows, one error bounds α by 4.66% and two by 6.16%.
    assert (cut, facts["errors"], facts["audited_rows"]) == (50, 1, 100)
    assert facts["alpha_bound"] == pytest.approx(0.0466, abs=5e-5)


def test_a_blank_row_is_an_error_at_every_cut():
    labels = np.isin(np.arange(100), [20, 50, 70]).astype(int)
    cut, facts = audit(labels, blank=[99]).boldest_cut(pairs(100), np.arange(101), 0.05)
    assert (cut, facts["errors"], facts["blank_rows"], facts["audited_rows"]) == (20, 1, 1, 100)
    with pytest.raises(InputError, match="at least 59 audited rows, and 124 with 2 left blank"):
        audit(labels, blank=[98, 99]).boldest_cut(pairs(100), np.arange(101), 0.05)


def test_a_row_that_came_after_the_audit_is_an_error_once_it_loses_a_label():
    uncovered = np.arange(200) % 2 == 1
    labels = np.where(uncovered, -1, 0)
    cut, facts = Audit(labels, ~uncovered, uncovered).boldest_cut(pairs(200), np.arange(201), 0.05)
    # No error in 100 old rows bounds theirs by 2.95, which leaves room for 7 new rows among the 10 errors allowed.
    assert (cut, facts["uncovered_rows"], facts["errors"]) == (15, 100, 0)
    assert facts["alpha_bound"] == pytest.approx((2.95 + 7) / 200, abs=1e-4)


def test_the_bound_says_how_many_audited_rows_never_had_their_label():
    labels = np.where(np.arange(100) < 7, 2, 0)
    assert audit(labels, blank=[0]).boldest_cut(pairs(100), np.arange(101), 0.05)[1]["audited_missing"] == 6


def test_a_budget_is_broken_about_as_often_as_promised():
    rng, rows, ladder = np.random.default_rng(0), 4000, pairs(4000)
    truth, steps = (rng.random(rows) < 0.2).astype(int), ladder.steps(200)
    samples = (np.where(rng.permutation(rows) < 300, truth, -1) for _ in range(1000))
    cuts = np.array([audit(labels).boldest_cut(ladder, steps, 0.05)[0] for labels in samples])
    assert 0.01 < np.mean(ladder.losses(truth, cuts) / rows > 0.05) <= 0.05
