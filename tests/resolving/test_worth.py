import numpy as np

from hf_clsp.resolving.worth import by_worth, first_distinct

ROWS = np.arange(1000)
NONE = np.zeros(1000, dtype=bool)


def test_the_doubtful_come_first_and_the_overruled_earlier_than_their_odds():
    order = by_worth(ROWS / 10 + 0.01, ROWS % 10, ROWS == 15, ROWS[1:], seed=0).tolist()
    assert order[:4] == [1, 2, 3, 4]
    assert order.index(15) < order.index(7)


def test_one_doubtful_class_does_not_fill_the_sheet():
    order = by_worth(ROWS / 10, ROWS // 100, NONE, ROWS, seed=0)
    assert np.bincount(order[:100] // 100).tolist() == [20] * 5
    assert sorted(order) == ROWS.tolist()


def test_near_duplicates_and_equal_contents_come_only_when_nothing_else_is_left():
    rng = np.random.default_rng(0)
    vectors = np.repeat(rng.normal(size=(500, 32)), 2, axis=0) + rng.normal(size=(1000, 32)) / 20
    assert first_distinct(ROWS, 400, ROWS, vectors, seed=0).tolist() == list(range(0, 800, 2))
    assert first_distinct(ROWS, 502, ROWS, vectors, seed=0).tolist() == [*range(0, 1000, 2), 1, 3]
    assert first_distinct(ROWS, 3, ROWS // 4, None, seed=0).tolist() == [0, 4, 8]
