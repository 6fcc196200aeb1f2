import json

import numpy as np
import pytest
from datasets import ClassLabel, Dataset, Features, Value
from scipy.special import expit
from scipy.stats import binom

from hf_clsp import InputError
from hf_clsp.core.beliefs import Beliefs
from hf_clsp.resolving.calibrate import calibrate
from hf_clsp.resolving.calibration import Calibration
from tests.support.votes import votes_from

ROWS = 3000
RNG = np.random.default_rng(0)
ODDS = np.abs(RNG.normal(0, 12, ROWS))
# The scores say class 0 of every row, and are far too sure of it.
TRUTH = (RNG.random(ROWS) > expit(ODDS / 3)).astype(int)
AUDITED = np.arange(ROWS) < 400
KINDS = {"label": ClassLabel(num_classes=2), "checked_label": ClassLabel(num_classes=2), "audit_drawn": Value("bool")}


def table(**columns):
    return Dataset.from_dict(columns, features=Features({name: KINDS[name] for name in columns}))


def audited(answered=AUDITED, drawn=AUDITED):
    return table(checked_label=np.where(answered, TRUTH, -1), audit_drawn=drawn)


def believe(checked):
    """It repeats any answer that it is shown, which would look like a perfect score."""
    shown = np.eye(2)[checked] + 1e-30
    return Beliefs.from_matrix(np.where(checked[:, None] < 0, expit(np.column_stack([ODDS, -ODDS])), shown))


def calibrated(train, **options):
    return calibrate(train, believe, votes_from([0 * TRUTH], 2), **options)


def test_an_audit_makes_the_confidence_a_probability_and_keeps_the_ranking():
    found = calibrated(audited())
    rest = np.flatnonzero(~AUDITED)[np.argsort(ODDS[~AUDITED])]
    gaps = [abs(found.confidences[rows].mean() - np.mean(TRUTH[rows] == 0)) for rows in np.array_split(rest, 10)]
    assert found.record.calibrated
    assert np.mean(gaps) < 0.04
    assert np.all(np.diff(found.confidences[rest]) > 0)
    assert np.array_equal(found.beliefs.to_matrix()[AUDITED], np.eye(2)[TRUTH[AUDITED]])
    assert set(found.confidences[AUDITED]) == {1}


def test_no_audited_row_is_measured_by_a_fit_that_saw_its_answer():
    reviewed, shown = np.arange(ROWS) >= 2900, []
    train, wrong = audited(AUDITED | reviewed), votes_from([1 - TRUTH], 2)
    record = calibrate(train, lambda checked: shown.append(checked >= 0) or believe(checked), wrong).record
    assert np.array_equal(np.sum(shown, axis=0), 2 * AUDITED + 3 * reviewed)
    right = np.sum(TRUTH[AUDITED] == 0)
    assert (record.audited_rows, record.checked_rows, record.accuracy.value) == (400, 500, right / 400)
    assert binom.cdf(right, 400, record.accuracy.high) == pytest.approx(0.025)
    assert binom.sf(right - 1, 400, record.accuracy.low) == pytest.approx(0.025)
    assert record.majority_accuracy.value == 0
    assert Calibration.from_dict(json.loads(json.dumps(record.as_dict()))) == record


def test_true_labels_and_reviews_are_no_audit():
    found = calibrated(table(label=TRUTH, checked_label=np.where(AUDITED, TRUTH, -1)))
    assert (found.record.calibrated, found.record.accuracy) == (False, None)
    assert found.confidences[~AUDITED] == pytest.approx(0.9 * expit(ODDS[~AUDITED]))
    assert "is an estimate" in found.record.lines()[-1]
    with pytest.raises(InputError, match="at least 59 rows, and this data has 0"):
        calibrated(table(label=TRUTH), min_accuracy=0.95)
    with pytest.raises(InputError, match=r"Write 95% as 0\.95"):
        calibrated(audited(), min_accuracy=95)


def test_skipping_the_wrong_rows_does_not_flatter():
    whole, skipped = (calibrated(audited(rows), min_accuracy=0.95) for rows in (AUDITED, AUDITED & (TRUTH == 0)))
    assert (skipped.record.accuracy.low, skipped.record.accuracy.high) == (whole.record.accuracy.low, 1)
    assert np.array_equal(skipped.accepted[~AUDITED], whole.accepted[~AUDITED])
    half_done = calibrated(audited(np.arange(ROWS) < 200)).record
    assert not half_done.calibrated
    assert "fill in the blank rows" in half_done.lines()[-1]


def test_the_accepted_rows_hold_the_accuracy_and_new_rows_are_not_among_them():
    found = calibrated(audited(drawn=[*AUDITED[:2500].tolist(), *[None] * 500]), min_accuracy=0.95)
    assert np.mean(TRUTH[found.accepted & ~AUDITED] == 0) >= 0.95
    assert found.accepted[400:2500].mean() > 0.4
    assert found.accepted[:400].all()
    assert not found.accepted[2500:].any()
    assert "covers the old rows only" in " ".join(found.record.lines())


def test_an_audit_of_release_1_measures_and_teaches_nothing():
    found = calibrated(table(label=np.where(AUDITED, TRUTH, -1), audit_drawn=AUDITED))
    assert found.record.accuracy == calibrated(audited()).record.accuracy
    assert not found.beliefs.best.any()
