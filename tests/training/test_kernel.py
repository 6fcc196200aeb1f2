"""The kernel ridge regression that the model `auto` joins to its network."""

import json
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from datasets import DatasetDict

import hf_clsp
from hf_clsp.training import CcTrainer, EmbeddingClassifier, ResolvedTrainer
from hf_clsp.training.kernel import KernelRidge
from hf_clsp.training.models.embedding import Kernel
from tests.support.data import typed_dataset
from tests.support.training import everything, make, resolved, trained


def crossed(rows=160, seed=0, scale=lambda points: points):
    """The signs of two products make four classes, which no line parts."""
    points = np.random.default_rng(seed).normal(size=(rows, 8))
    points[:, :4] += 2 * np.sign(points[:, :4])
    truth = 2 * (points[:, 0] * points[:, 1] > 0) + (points[:, 2] * points[:, 3] > 0)
    data = typed_dataset(scale(points), [[label, (label + 1) % 4] for label in truth.tolist()], truth.tolist())
    return resolved(data, 0.8 * np.eye(4)[truth] + 0.05)


def test_with_enough_landmarks_it_is_kernel_ridge_regression(monkeypatch):
    # Landmarks span the whole kernel only for directions of length 1.
    monkeypatch.setattr(Kernel, "softening", 0)
    rng = np.random.default_rng(0)
    vectors, weights = torch.tensor(rng.normal(size=(60, 3))).float(), torch.tensor(rng.dirichlet([1] * 4, 60))
    ridge = KernelRidge(vectors, weights, [np.arange(20)], seed=0)
    logits, fit = ridge.fit(0.1, lambda logits: torch.nn.functional.cross_entropy(logits, weights[:20]))
    kernel = ridge.on_all_rows(fit)
    directions = kernel.directions(vectors).double()
    # A large constant in the kernel is a bias without a penalty.
    gram = (1.5 * (directions @ directions.T - 1)).exp() + 1e4

    def exact(train, test):
        solved = torch.linalg.solve(gram[train][:, train] + 0.1 * torch.eye(len(train)), weights[train])
        return ((gram[test][:, train] @ solved - weights.mean(dim=0)) * fit.factors + fit.offsets).float()

    rows = torch.arange(60)
    torch.testing.assert_close(logits, exact(rows[20:], rows[:20]), atol=0.005, rtol=0)
    torch.testing.assert_close(kernel(vectors), exact(rows, rows), atol=0.005, rtol=0)


def test_a_joined_model_beats_its_network_and_is_saved_whole_without_its_rows():
    data = DatasetDict(train=crossed(), test=crossed(100, seed=1))
    report = hf_clsp.train(data, "model", epochs=2)
    assert report["model_choice"]["kernel"]["is_joined"]
    assert json.loads(Path("model/config.json").read_text())["format_version"] == 2
    assert "kernel ridge regression" in Path("model/README.md").read_text()
    predicted = hf_clsp.predict("model", data["test"])["prediction"][:]
    assert np.mean(np.equal(predicted, data["test"]["label"][:])) == report["test_accuracy"] > 0.9

    model = EmbeddingClassifier.from_pretrained("model")
    rows = model.kernel.directions(torch.tensor(data["train"]["embedding"][:]))
    assert (rows @ torch.nn.functional.normalize(model.kernel.landmarks).T).max() < 0.995
    further = make(CcTrainer, "model", data["train"], data["test"], num_train_epochs=1, learning_rate=1e-9)
    assert further.results()["test_accuracy"] == report["test_accuracy"]
    further.train()
    assert further.model.kernel is None
    assert further.results()["test_accuracy"] < report["test_accuracy"] - 0.1


def test_a_joined_model_on_numeric_columns_is_exported():
    rows = crossed(64)
    table = rows.rename_column("embedding", "features")
    assert hf_clsp.train(table, "model", epochs=2)["model_choice"]["kernel"]["is_joined"]
    facts = hf_clsp.export_model("model", "exported")
    assert (facts["takes"], facts["largest_difference"] < 1e-3) == ("columns", True)

    # An empty cell is the training rows' mean, as in `predict`.
    values = np.array(table["features"][:], dtype=float)
    gap, filled = values[:1].copy(), values[:1].copy()
    gap[0, 0], filled[0, 0] = np.nan, values[:, 0].mean()
    session = onnxruntime.InferenceSession("exported/model.onnx")
    np.testing.assert_allclose(*(session.run(["probabilities"], {"features": x}) for x in (gap, filled)), atol=1e-4)


def test_a_joined_model_resumes():
    unbroken = trained(ResolvedTrainer, "auto", crossed(64), save_steps=2)
    assert unbroken.model.kernel is not None
    assert everything(trained(ResolvedTrainer, "auto", crossed(64), resume="run/checkpoint-2")) == everything(unbroken)


def test_a_kernel_is_tried_on_sets_too_so_that_a_comparison_is_one_of_labels():
    sets = crossed(96).remove_columns(["resolved_label", "resolved_beliefs"])
    assert make(CcTrainer, "auto", sets).results()["model_choice"]["kernel"]["score"] < np.log(2)


def test_no_kernel_is_tried_on_an_encoders_embeddings():
    trainer = make(ResolvedTrainer, "auto", crossed(32, scale=lambda p: p / np.linalg.norm(p, axis=1, keepdims=True)))
    assert trainer.results()["model_choice"]["kernel"] is None
    assert trainer.model.config.format_version == 1


@pytest.mark.parametrize("scale", [np.zeros_like, lambda points: points[:, :1], lambda points: 1e15 * points])
def test_odd_features_give_finite_logits(scale):
    rows = crossed(32, scale=scale)
    assert np.isfinite(trained(ResolvedTrainer, "auto", rows).predict(rows).predictions).all()
