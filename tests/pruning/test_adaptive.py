"""The adaptive method's beliefs against dense arithmetic, and its automatic coverage."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.special import softmax
from threadpoolctl import threadpool_limits

from hf_clsp.core.candidates import CandidateSets
from hf_clsp.neighbours import graph
from hf_clsp.neighbours.search import nearest_neighbours
from hf_clsp.pruning.adaptive import Adaptive
from hf_clsp.pruning.budget import Audit
from hf_clsp.pruning.evidence import Evidence
from hf_clsp.pruning.scorer import ScoringInput
from hf_clsp.pruning.settings import pruning_settings
from hf_clsp.resolving import probes


def clusters(rows=300, classes=6, distance=4.0, rate=0.4):
    rng = np.random.default_rng(0)
    labels = rng.integers(classes, size=rows)
    mask = (rng.random((rows, classes)) < rate) | np.eye(classes, dtype=bool)[labels]
    return mask, (distance * np.eye(10)[labels] + rng.normal(size=(rows, 10))).astype(np.float32), labels


def gather(mask, vectors):
    neighbours = nearest_neighbours(vectors, pruning_settings().k_for(len(mask)))
    return Evidence.score(Adaptive(), ScoringInput.of_sets(CandidateSets.from_mask(mask), vectors, neighbours))


def automatic_choice(mask, vectors):
    evidence, nobody = gather(mask, vectors), Audit(np.full(len(mask), -1), np.zeros(len(mask), dtype=bool))
    return evidence.choose_cut(evidence.ladder("keep"), pruning_settings(), nobody)[1].as_dict()


def test_graph_beliefs_match_dense_propagation():
    mask, vectors, _ = clusters(60)
    neighbours, weights = nearest_neighbours(vectors, 7), np.zeros((60, 60))
    weights[np.arange(60)[:, None], neighbours] = 1 / np.arange(2, 9)
    weights = (weights + weights.T) / (weights + weights.T).sum(axis=1, keepdims=True)
    expected = mask / mask.sum(axis=1, keepdims=True)
    for _ in range(5):
        expected = mask * (weights @ expected + 0.01 / 6) / (expected.sum(axis=0) + 1) ** 0.25
        expected /= expected.sum(axis=1, keepdims=True)
    found = graph.graph_beliefs(CandidateSets.from_mask(mask), graph.Graph(neighbours))
    assert found == pytest.approx(expected[mask], abs=1e-5)


@pytest.mark.parametrize("threads", [1, 3])
def test_the_graph_gives_the_same_in_any_chunks_and_on_any_threads(monkeypatch, threads):
    mask, vectors, _ = clusters(60)
    sets, links, rows = CandidateSets.from_mask(mask), graph.Graph(nearest_neighbours(vectors, 7)), np.arange(5, 60, 2)
    whole = graph.graph_beliefs(sets, links)
    likeliest = graph.likeliest_classes(sets, links, whole, rows)
    monkeypatch.setattr(graph, "_CELLS_PER_CHUNK", 150)
    with threadpool_limits(threads):
        np.testing.assert_array_equal(graph.graph_beliefs(sets, links), whole)
        np.testing.assert_array_equal(graph.likeliest_classes(sets, links, whole, rows), likeliest)


def test_class_means_leave_out_the_row_that_they_judge():
    mask, vectors, _ = clusters(40)
    features, weights = probes.probe_features(vectors, np.random.default_rng(0)), mask / mask.sum(1, keepdims=True)
    sums, counts = weights.T @ features, weights.sum(axis=0) + 1
    within = (features.T @ features - (sums.T / counts) @ sums) / 40
    precision, expected = np.linalg.inv(within + 0.3 * np.trace(within) / 10 * np.eye(10)), []
    for row in range(40):
        gaps = features[row] - (sums - np.outer(weights[row], features[row])) / (counts - weights[row])[:, None]
        expected += softmax(-np.vecdot(gaps @ precision, gaps)[mask[row]] / 2 / 3).tolist()
    found = probes.class_mean_beliefs(CandidateSets.from_mask(mask), features, weights[mask])
    assert found == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("copies", [1, 210], ids=["narrow", "wider than the probes take"])
def test_each_model_finds_the_true_labels(copies):
    mask, vectors, labels = clusters(150)
    for name, beliefs in gather(mask, np.tile(vectors, copies)).named_scores.items():
        dense = np.zeros(mask.shape)
        dense[mask] = beliefs
        assert np.mean(dense.argmax(axis=1) == labels) > 0.9, name


def test_chunks_unused_classes_and_the_classes_order_change_nothing(monkeypatch):
    mask, vectors, _ = clusters(150)
    expected, found = np.zeros(mask.shape), np.zeros((150, 9))
    expected[mask] = gather(mask, vectors).scores.values
    monkeypatch.setattr(graph, "_CELLS_PER_CHUNK", 100)
    monkeypatch.setattr(probes, "_CELLS_PER_CHUNK", 100)
    wider = np.pad(mask[:, ::-1], ((0, 0), (3, 0)))
    found[wider] = gather(wider, vectors).scores.values
    assert found[:, :2:-1] == pytest.approx(expected, abs=1e-3)


@settings(max_examples=20)
@given(st.integers(2, 8), st.integers(1, 4), st.integers(1, 3), st.data())
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_degenerate_data_gets_beliefs_and_a_coverage(rows, classes, width, data):
    mask = data.draw(arrays(bool, (rows, classes)))
    mask[~mask.any(axis=1), 0] = True
    vectors = data.draw(arrays(np.float32, (rows, width), elements=st.sampled_from([0.0, 1.0, -2.0, 2.0**100])))
    evidence = gather(mask, vectors)
    assert np.add.reduceat(evidence.scores.values, evidence.sets.offsets[:-1]) == pytest.approx(1, abs=1e-5)
    assert 0 <= automatic_choice(mask, vectors)["coverage"] <= 1


def test_the_automatic_coverage_follows_the_features():
    strong, weak, none = (automatic_choice(*clusters(600, distance=each)[:2])["coverage"] for each in (5, 2, 0))
    assert strong > 0.8
    assert 0.1 < weak < 0.6
    assert none == 0


def test_labels_that_always_appear_together_hold_the_automatic_coverage_back():
    _, vectors, labels = clusters(600, distance=5)
    choice = automatic_choice(np.arange(6) // 2 == labels[:, None] // 2, vectors)
    assert choice["predictability"] > 0.9
    assert choice["coverage"] < 0.05


def test_false_labels_that_follow_weak_features_hold_the_automatic_coverage_back():
    _, vectors, labels = clusters(1000, distance=1.5)
    chances = softmax(2 * vectors[:, :6], axis=1)
    mask = (np.random.default_rng(1).random(chances.shape) < 2 * chances) | np.eye(6, dtype=bool)[labels]
    choice = automatic_choice(mask, vectors)
    assert choice["coverage"] < 0.75 * min(choice["predictability"] ** 2, 1 - choice["entanglement"])
