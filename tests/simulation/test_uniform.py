import numpy as np
import pytest

from hf_clsp import InputError
from hf_clsp.simulation.generators import uniform_sets
from hf_clsp.simulation.simulate import parse_simulation
from tests.support.data import as_lists


def draw(labels, classes, rate, seed=0):
    return uniform_sets(np.asarray(labels), classes, rate, np.random.default_rng(seed))


@pytest.mark.parametrize(
    ("classes", "rate", "mean"), [(10, 0.4, 4.6), (10, 0.6, 6.4), (100, 0.05, 5.95), (200, 0.01, 2.99)]
)
def test_mean_sizes_are_the_papers(classes, rate, mean):
    labels = np.arange(40_000) % classes
    sets = draw(labels, classes, rate)
    assert sets.holds(labels).all()
    assert sets.sizes.mean() == pytest.approx(mean, abs=0.04)


def test_false_labels_join_independently_and_none_is_forced():
    labels = np.arange(80_000) % 4
    mask = draw(labels, 4, 0.3).to_mask()
    joined = np.stack([mask[labels == label].mean(axis=0) for label in range(4)])
    assert joined == pytest.approx(np.where(np.eye(4), 1, 0.3), abs=0.012)
    assert np.bincount(mask.sum(axis=1))[1:] / len(mask) == pytest.approx([0.343, 0.441, 0.189, 0.027], abs=0.006)


def test_extremes():
    assert as_lists(draw([2, 0], 3, 0)) == as_lists(draw([2, 0], 3, 1e-300)) == [[2], [0]]
    assert as_lists(draw([2, 0], 3, 1)) == [[0, 1, 2]] * 2
    assert as_lists(draw([0, 0], 1, 0.5)) == [[0], [0]]


def test_the_seed_decides_and_fewer_rows_give_the_same_first_sets():
    labels = np.arange(200) % 10
    assert as_lists(draw(labels[:50], 10, 0.4)) == as_lists(draw(labels, 10, 0.4))[:50]
    assert as_lists(draw(labels, 10, 0.4)) != as_lists(draw(labels, 10, 0.4, seed=1))


def test_cost_follows_the_sets_and_not_the_classes():
    assert draw(np.zeros(1000, dtype=int), 10**9, 2e-9).sizes.mean() == pytest.approx(3, abs=0.2)
    with pytest.raises(InputError, match="the limit is 500,000,000"):
        draw(np.zeros(1000, dtype=int), 10**9, 0.5)


def test_spelling_is_forgiving():
    assert parse_simulation(" Uniform : .4") == parse_simulation("uniform:0.4")


@pytest.mark.parametrize(
    "spec", ["uniform", "uniform:", "uniform:40", "uniform:-0.1", "uniform:nan", "uniform:0,4", "gauss:0.1"]
)
def test_bad_spec(spec):
    with pytest.raises(InputError, match=r"uniform:0\.4"):
        parse_simulation(spec)
