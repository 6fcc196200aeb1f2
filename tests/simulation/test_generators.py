from pathlib import Path

import numpy as np
import pytest
from datasets import ClassLabel, Dataset, DatasetDict
from hypothesis import given
from hypothesis import strategies as st

import hf_clsp
from hf_clsp import InputError
from hf_clsp.core.candidates import CandidateSets
from hf_clsp.dataset.provenance import provenance_of
from hf_clsp.dataset.tables import read_sets
from hf_clsp.simulation import generators
from hf_clsp.simulation.generators import long_tail_counts, with_noise
from tests.support.data import blobs, oracle_cases, pictures, typed_dataset, written


@pytest.mark.parametrize(("given", "expected"), oracle_cases("generators"))
def test_oracle(given, expected):
    if "logits" in given:
        found = generators.instance_dependent_chances(
            np.array(given["logits"]), np.array(given["labels"]), given["rate"]
        )
    elif "imbalance" in given:
        found = long_tail_counts(given["largest"], given["num_classes"], given["imbalance"])
    else:
        found = generators.label_dependent_chances(np.arange(given["num_classes"]), given["num_classes"])
    np.testing.assert_allclose(found, *expected.values(), rtol=1e-5, atol=1e-9)


def balanced(classes, each, **columns):
    labels = np.arange(classes * each) % classes
    data = Dataset.from_dict(
        {"label": labels, "id": np.arange(len(labels))} | {name: make(labels) for name, make in columns.items()}
    )
    return data.cast_column("label", ClassLabel(num_classes=classes))


def inclusion(dataset):
    mask, labels = read_sets(dataset, "candidates").to_mask(), np.array(dataset["label"][:])
    return np.stack([mask[labels == label].mean(axis=0) for label in range(mask.shape[1])])


def test_label_dependent_sets(monkeypatch):
    monkeypatch.setattr(generators, "_CELLS_PER_CHUNK", 7777)
    found = inclusion(hf_clsp.simulate(balanced(10, 3000), "label-dependent"))
    assert found[8] == pytest.approx([0.4, 0.3, 0.2, 0.1, 0, 0, 0, 0, 1, 0.5], abs=0.03)
    assert found.sum(axis=1).mean() == pytest.approx(2.5, abs=0.02)
    assert generators.label_dependent_chances(np.array([1]), 3).tolist() == [[0.4, 1, 0.5]]


def test_hierarchical_sets_stay_in_their_group():
    data = balanced(100, 100, coarse_label=lambda labels: labels % 20).rename_column("label", "fine_label")
    found = inclusion(hf_clsp.simulate(data, "hierarchical:0.5"))
    assert ((found > 0) == (np.arange(100)[:, None] % 20 == np.arange(100) % 20)).all()
    assert found.sum(axis=1).mean() == pytest.approx(3, abs=0.03)
    families = balanced(4, 2, family=lambda labels: labels // 2, size=lambda labels: labels * 1.5)
    embedded = hf_clsp.embed(hf_clsp.simulate(families, "hierarchical:1", group_column="family"))
    assert provenance_of({"train": embedded})["embedding"]["standardised"] == ["size"]
    with pytest.raises(InputError, match="--group-column"):
        hf_clsp.simulate(balanced(4, 2), "hierarchical:0.5")
    with pytest.raises(InputError, match=r"row 4 .* puts class '0' in a second group"):
        hf_clsp.simulate(balanced(4, 2), "hierarchical:0.5", group_column="id")


def test_a_flip_matrix_from_an_array_or_a_file():
    data = Dataset.from_dict({"label": ["a", "b", "c"] * 2000})
    matrix = [[1, 0.9, 0], [0, 1, 0.25], [0, 0, 1]]
    expected = hf_clsp.simulate(data, matrix)
    assert inclusion(expected) == pytest.approx(np.array(matrix), abs=0.03)
    np.save("m.npy", matrix)
    np.savetxt("m.txt", matrix)
    written("m.json", str(matrix))
    written("m.csv", "My matrix\n;c;a;b\nb;0,25;0;1\n\na;0;1;0,9\nc;1;0;0\n")
    for name in ("m.npy", "m.txt", "m.json", "m.csv"):
        assert hf_clsp.simulate(data, f"matrix:{name}")[:] == expected[:]


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (np.eye(3), r"shape \(3, 3\)"),
        ([[1, 40], [0, 1]], "40.0 in row '0', column '1'"),
        ([[0.9, 0.1], [0, 1]], "--noise"),
        ("matrix:no.csv", "no file"),
    ],
)
def test_bad_matrices(matrix, message):
    with pytest.raises(InputError, match=message):
        hf_clsp.simulate(balanced(2, 2), matrix)


@pytest.mark.parametrize(
    ("classes", "each", "imbalance", "total"),
    [(10, 5000, 50, 13_996), (10, 5000, 100, 12_406), (100, 500, 100, 10_847)],
)
def test_long_tails_have_the_papers_sizes(classes, each, imbalance, total):
    data = hf_clsp.simulate(
        DatasetDict(train=balanced(classes, each), test=balanced(classes, 2)), "uniform:0.1", imbalance=imbalance
    )
    assert data.num_rows == {"train": total, "test": 2 * classes}
    assert np.bincount(data["train"]["label"][:]).tolist() == long_tail_counts(each, classes, imbalance).tolist()
    assert (np.diff(data["train"]["id"][:]) > 0).all()


def test_a_long_tail_alone_keeps_the_sets_and_follows_the_seed():
    data = blobs(400).add_column("id", range(400))
    tail = hf_clsp.simulate(data, None, imbalance=10)
    assert tail["candidates"][:] == data[tail["id"][:]]["candidates"]
    assert tail["id"][:] != hf_clsp.simulate(data, None, imbalance=10, seed=1)["id"][:]


@given(st.lists(st.sets(st.integers(0, 4), min_size=1), min_size=1, max_size=20), st.integers(0, 99))
def test_noise_swaps_the_truth_for_an_outsider_and_spares_full_sets(rows, seed):
    mask = np.array([[label in row for label in range(5)] for row in rows])
    labels = np.array([max(row) for row in rows])
    noisy = with_noise(CandidateSets.from_mask(mask), labels, 1, np.random.default_rng(seed))
    assert (noisy.sizes == mask.sum(axis=1)).all()
    assert (noisy.holds(labels) == mask.all(axis=1)).all()
    assert ((noisy.to_mask() & ~mask).sum(axis=1) == ~mask.all(axis=1)).all()


def test_noise_has_its_rate_and_favours_no_outsider():
    found = inclusion(hf_clsp.simulate(balanced(4, 5000), "uniform:0", noise=0.3))
    assert found == pytest.approx(np.where(np.eye(4), 0.7, 0.1), abs=0.02)


def test_instance_dependent_sets_hold_the_look_alikes():
    rng, labels = np.random.default_rng(0), np.arange(400) % 4
    centres = np.array([[5, 1, 0], [5, -1, 0], [-5, 0, 1], [-5, 0, -1]])
    data = hf_clsp.simulate(
        typed_dataset(centres[labels] + rng.normal(size=(400, 3)), labels=labels.tolist()), "instance-dependent:0.25"
    )
    found = inclusion(data)
    assert (found.diagonal() == 1).all()
    look_alikes, strangers = found[range(4), [1, 0, 3, 2]], np.r_[found[:2, 2:], found[2:, :2]]
    assert look_alikes.min() > 0.5 > strangers.max()
    assert look_alikes.mean() > 3 * strangers.mean()
    assert read_sets(data, "candidates").sizes.min() == 2


def test_on_images_it_trains_its_own_network_and_says_so(hub):
    first, second = (hf_clsp.simulate(pictures(), "instance-dependent:0.4") for _ in range(2))
    assert first["candidates"][:] == second["candidates"][:]
    assert 2 <= read_sets(first, "candidates").sizes.mean() <= 1 + 0.4 * 4 + 0.5
    hf_clsp.save(first, "out")
    assert (
        "a small ResNet on the images confuses them; that model was trained on the true labels"
        in Path("out/README.md").read_text()
    )
    assert hub.requests == []


@pytest.mark.parametrize("options", [{"imbalance": 0.01}, {"noise": 2}, {"noise": float("nan")}])
def test_bad_settings(options):
    with pytest.raises(InputError, match="must be a number from"):
        hf_clsp.simulate(balanced(2, 2), "uniform:0.1", **options)
