"""The reference values, on real CIFAR data and pretrained encoders. Skipped without HF_CLSP_DATA."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from datasets import load_dataset

import hf_clsp
from tests.support.data import vectors_of


def run(environment, *words):
    command = [sys.executable, "-m", "hf_clsp", *map(str, words), "--json"]
    finished = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert finished.returncode == 0, finished.stderr
    return json.loads(finished.stdout), finished.stderr


@pytest.mark.parametrize(
    ("source", "label", "references"),
    [
        ("cifar10-embeddings", "label", [(0.4, 0.0100, 0.691), (0.6, 0.0097, 0.645)]),
        ("cifar100-embeddings", "fine_label", [(0.05, 0.0120, 0.629), (0.1, 0.0152, 0.596)]),
    ],
)
def test_reference_values(cli, real_data, source, label, references):
    for rate, alpha, beta in references:
        words = ["--label-column", label, "--simulate", f"uniform:{rate}", "--k", 150, "--tau", 0.6]
        found = cli("prune", real_data / source, *words, "--out", "out")
        assert found["alpha"] == pytest.approx(alpha, rel=0.2)
        assert found["beta"] == pytest.approx(beta, abs=0.01)


def test_annotators_sets(cli, real_data):
    found = cli("build", real_data / "cifar10-embeddings", "--candidates-column", "annotator_labels", "--out", "out")
    assert (found["mean_candidates_before"], found["missing_before"]) == pytest.approx((1.458, 1 - 0.9787), abs=5e-4)


@pytest.mark.parametrize(
    ("words", "rows", "mean"),
    [
        ("voc2007-sample.tar", 444, 1.9302),
        ("voc2007-sample.tar --skip-difficult", 363, 1.7603),
        ("voc2007-sample.tar --min-classes 2", 300, 2.3767),
        ("tiny-imagenet-sample.zip --simulate uniform:0", 800, 1),
        ("banking77 --simulate uniform:0", 10_003, 1),
        ("cifar10-embeddings --votes", 20_000, pytest.approx(1.458, abs=5e-4)),
        ("cifar100-images --limit 150 --simulate hierarchical:1", 150, 5),
    ],
)
def test_each_source_builds(cli, real_data, words, rows, mean):
    source, *flags = words.split()
    found = cli("build", real_data / source, *flags, "--out", "out")
    assert (found["rows"], round(found["mean_candidates_before"], 4)) == (rows, mean)


def test_crowd_dogs(cli, real_data):
    votes = pd.read_csv(real_data / "crowd-dogs/answer.csv").groupby("question", sort=False)["answer"].unique()
    truth = pd.read_csv(real_data / "crowd-dogs/truth.csv").set_index("question")["truth"]
    cli("build", real_data / "crowd-dogs", "--votes", "--out", "out")
    train = load_dataset("out")["train"]
    assert train["candidates"][:] == [sorted(answers) for answers in votes]
    assert train["label"][:] == truth[votes.index].tolist()
    assert "can be built but not pruned" in cli.fails("prune", "out", "--out", "pruned")


@pytest.mark.parametrize(
    ("name", "alpha", "beta"), [("lost", 0.0829, 0.503), ("MSRCv2", 0.1104, 0.269), ("FG-NET", 0.0419, 0.047)]
)
def test_the_mat_benchmarks(cli, real_data, name, alpha, beta):
    found = cli("prune", real_data / f"mat/{name}.mat", "--k", 5, "--tau", 0.1, "--out", "out")
    assert (found["alpha"], found["beta"]) == pytest.approx((alpha, beta), abs=0.003)


def test_banking77_through_the_real_text_model(real_data, real_hub_environment):
    words = ["prune", real_data / "banking77/train.csv", "--simulate", "uniform:0.1", "--k", 50, "--tau", 0.6]
    found, messages = run(real_hub_environment, *words, "--out", "out")
    assert "all-MiniLM-L6-v2" in messages
    assert found["alpha"] == pytest.approx(0.0086, rel=0.2)
    assert found["beta"] == pytest.approx(0.577, abs=0.01)
    assert np.linalg.norm(vectors_of(load_dataset("out")["train"]), axis=1) == pytest.approx(1, abs=1e-4)


def test_600_images_train_a_linear_model_past_80_percent(cli, real_data, real_hub_environment):
    images = hf_clsp.load(real_data / "cifar10-images", limit=600)
    images["train"].to_parquet("images/train.parquet")
    images["test"].take(100).to_parquet("images/test.parquet")
    words = [
        "prune",
        "images",
        "--simulate",
        "uniform:0.4",
        "--k",
        20,
        "--tau",
        0.6,
        "--image-size",
        140,
        "--out",
        "c10",
    ]
    first, messages = run(real_hub_environment, *words)
    assert "facebook/dinov2-small" in messages

    # The reference embeddings are this model's class token at this size, rounded to eighths.
    reference = vectors_of(hf_clsp.load(real_data / "cifar10-embeddings", limit=600)["train"])
    assert np.abs(vectors_of(load_dataset("c10")["train"]) - reference).max() < 1 / 16 + 0.01

    second, messages = run(real_hub_environment, *words)
    assert second == first
    assert "Reusing cached embeddings for 700 of 700" in messages
    assert cli("train", "c10", "--method", "proden", "--model", "linear", "--out", "model")["test_accuracy"] > 0.8


def test_a_real_timm_checkpoint_finds_same_class_neighbours(real_data, real_hub_environment):
    words = [
        "embed",
        real_data / "cifar10-images",
        "--limit",
        200,
        "--encoder",
        "timm/resnet18.a1_in1k",
        "--image-size",
        96,
    ]
    run(real_hub_environment, *words, "--out", "out")
    train = load_dataset("out")["train"]
    unit = vectors_of(train) / np.linalg.norm(vectors_of(train), axis=1, keepdims=True)
    labels = np.array(train["label"][:])
    assert np.mean(labels[np.argsort(unit @ unit.T)[:, -2]] == labels) > 0.35


def test_the_automatic_index_prunes_as_the_exact_one_does(real_data):
    data = hf_clsp.simulate(hf_clsp.load(real_data / "cifar100-embeddings", limit=20_000), "uniform:0.1")
    exact, auto = (hf_clsp.prune(data, k=30, tau=0.6, index=index) for index in ("exact", "auto"))
    assert (auto.search["index"], auto.search["recall"] > 0.97) == ("cells", True)
    assert auto.metrics["alpha"] == pytest.approx(exact.metrics["alpha"], abs=0.001)
    assert auto.metrics["beta"] == pytest.approx(exact.metrics["beta"], abs=0.01)


@pytest.mark.parametrize("method", ["lws", "pop"])
def test_an_mlp_passes_90_percent_without_true_training_labels(real_data, method):
    data = hf_clsp.simulate(hf_clsp.load(real_data / "cifar10-embeddings", limit=5000), "uniform:0.4")
    data["train"] = data["train"].remove_columns("label")
    assert hf_clsp.train(data, "model", method=method, model="mlp", epochs=8)["test_accuracy"] > 0.9
