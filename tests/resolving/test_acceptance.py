import numpy as np
import pytest

from hf_clsp.resolving.acceptance import rows_to_accept, rows_to_show

ROWS = 4000


@pytest.mark.parametrize("rates", [np.full(ROWS, 0.101), np.linspace(0, 0.3, ROWS), np.linspace(0.2, 0.01, ROWS)])
def test_the_accuracy_is_broken_in_at_most_5_percent_of_audits(rates):
    rng = np.random.default_rng(0)
    is_wrong = np.diff(np.ceil(np.cumsum(rates)), prepend=0) > 0
    counts = [rows_to_accept(rng.random(ROWS) < 0.075, is_wrong, 0.9) for _ in range(500)]
    assert np.mean([count > 0 and is_wrong[:count].mean() > 0.1 for count in counts]) <= 0.05


def test_the_smallest_audit_accepts_all_only_if_it_has_no_error():
    audited, is_wrong = np.arange(590) % 10 == 0, np.zeros(590, dtype=bool)
    assert rows_to_show(0.95) == 59
    assert rows_to_accept(audited, is_wrong, 0.95) == 590
    assert rows_to_accept(audited[:580], is_wrong[:580], 0.95) == 0
    assert rows_to_accept(audited, np.arange(590) == 580, 0.95) == 0


def test_a_few_confident_errors_do_not_end_the_testing():
    places = np.arange(1000)
    assert 800 <= rows_to_accept(places >= 0, (places < 8) | (places >= 850), 0.95) < 900
