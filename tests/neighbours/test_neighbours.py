import numpy as np
import pytest

from hf_clsp import InputError
from hf_clsp.neighbours import indexes
from hf_clsp.neighbours.search import check_k, nearest_neighbours


def test_neighbours_are_by_cosine_at_any_scale(monkeypatch):
    monkeypatch.setattr(indexes, "_QUERIES_PER_BATCH", 16)
    rng = np.random.default_rng(0)
    unit = rng.normal(size=(50, 6))
    unit /= np.linalg.norm(unit, axis=1, keepdims=True)
    scaled = (unit * 10.0 ** rng.integers(-30, 30, size=(50, 1))).astype(np.float32)
    untouched = scaled.copy()
    expected = np.argsort(np.linalg.norm(unit[:, None] - unit, axis=2), axis=1)[:, 1:8]
    assert (nearest_neighbours(scaled, 7) == expected).all()
    assert (scaled == untouched).all()


@pytest.mark.parametrize("k", [1, 2, 5])
def test_a_duplicate_is_never_its_own_neighbour(k):
    found = nearest_neighbours(np.repeat(np.eye(2, dtype=np.float32), 6, axis=0), k)
    for row, others in enumerate(found.tolist()):
        assert row not in others
        assert len(set(others)) == k
        assert {other // 6 for other in others} == {row // 6}


def test_a_zero_vector_is_not_near_everything():
    assert nearest_neighbours(np.array([[1, 0], [0, 0], [0.2, 1]], dtype=np.float32), 1)[[0, 2], 0].tolist() == [2, 0]


def test_k_can_be_every_other_row_but_no_more():
    assert np.sort(nearest_neighbours(np.eye(3, dtype=np.float32), 2)).tolist() == [[1, 2], [0, 2], [0, 1]]
    with pytest.raises(InputError, match=r"k is 3, .* rows, 3\. Choose a k of at most 2"):
        nearest_neighbours(np.eye(3, dtype=np.float32), 3)
    with pytest.raises(InputError, match="the limit is"):
        check_k(10_000, 1_000_000)
