import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import transformers
from datasets import DatasetDict, load_dataset

import hf_clsp
from hf_clsp.cli.main import main, parse
from hf_clsp.training import EmbeddingClassifier
from tests.support.data import blob_splits, blobs, image_dataset, pictures, snapshot, typed_dataset, write_splits


def lines_beside_the_columns(messages):
    """Reading a source always prints the roles of its columns."""
    return re.sub(r"\AColumns:\n(  .*\n)+", "", messages).splitlines()


@pytest.fixture
def images():
    return write_splits(DatasetDict(train=pictures(48), test=pictures(12, seed=1)), "images")


@pytest.fixture
def vectors():
    return write_splits(blob_splits(), "vectors")


def python(*words, **environment):
    return subprocess.run(
        [sys.executable, *words], env=os.environ | environment, capture_output=True, text=True, check=False
    )


def test_from_images_to_a_model_and_the_hub(cli, images, hub, repo_id):
    pruned = cli(
        "prune",
        images,
        "--limit",
        40,
        "--simulate",
        "uniform:0.4",
        "--encoder",
        "pixels",
        "--k",
        8,
        "--tau",
        0.6,
        "--out",
        "data",
    )
    assert "Embedding" in cli.err
    assert pruned["rows"] == 40
    assert pruned["mean_candidates_after"] < pruned["mean_candidates_before"]
    assert pruned["alpha"] < 0.1 < 0.5 < pruned["beta"]

    report = cli("train", "data", "--method", "proden", "--model", "linear", "--epochs", 10, "--out", "model")
    assert (report["test_accuracy"], report["world_size"]) == (1, 1)
    assert report["transductive_accuracy"] == 1 - pruned["alpha"]
    assert EmbeddingClassifier.from_pretrained("model").config.embedding_size == 3072
    assert json.loads(Path("model/training.json").read_text())["provenance"]["embedding"]["encoder"] == "pixels"
    assert hub.requests == []

    assert cli("push", "data", repo_id)["commit"] == hub.dataset(repo_id).sha
    assert load_dataset(repo_id).num_rows == {"train": 40, "test": 12}
    assert not any(str(Path.cwd()).encode() in content for content in (snapshot("data") | snapshot("model")).values())


def test_the_stages_one_by_one_give_the_same_as_all_at_once(cli, images):
    sets, encoder, rule = ["--simulate", "uniform:0.4", "--seed", 3], ["--encoder", "pixels"], ["--k", 4, "--tau", 0.5]
    at_once = cli("prune", images, *sets, *encoder, *rule, "--out", "whole")
    assert cli("build", images, *sets, "--out", "a")["beta"] == 0
    cli("embed", "a", *encoder, "--out", "a")
    cli("prune", "a", *rule, "--out", "a")
    cli("embed", images, *encoder, "--out", "b")
    cli("prune", "b", *sets, *rule, "--out", "b", "--config", "pruned")
    expected = load_dataset("whole")["train"].remove_columns("img")[:]
    assert load_dataset("a")["train"].remove_columns("img")[:] == expected
    assert load_dataset("b", "pruned")["train"].remove_columns("img")[:] == expected
    assert (
        json.loads(Path("a/default/metrics.json").read_text())["provenance"]["candidates"]
        == at_once["provenance"]["candidates"]
    )


def test_the_summary_reads_well_and_its_next_step_runs(cli, vectors):
    cli("build", vectors, "--out", "my data")
    facts = cli("prune", vectors, "--k", 3, "--tau", 1, "--out", "other")
    summary = cli.text("prune", vectors, "--k", 3, "--tau", 1, "--out", "my data", "--config", "bold")
    assert f"{facts['mean_candidates_before']:.2f} → {facts['mean_candidates_after']:.2f}" in summary
    assert f"β (coverage)    {facts['beta']:.3f}" in summary
    assert f"α (error)       {facts['alpha']:.2%}" in summary
    suggested = shlex.split(summary.split("Next:\n")[1].splitlines()[0])
    assert "Test accuracy" in cli.text(*suggested[1:], "--epochs", 1)
    assert json.loads(Path("model/training.json").read_text())["provenance"]["pruning"]["settings"]["tau"] == 1


def test_without_true_labels(cli):
    blobs().remove_columns("label").to_parquet("sets.parquet")
    assert cli("prune", "sets.parquet", "--out", "data")["alpha"] is None
    assert "unknown" in cli.text("prune", "sets.parquet", "--out", "data")
    report = cli("train", "data", "--epochs", 1, "--out", "model")
    assert (report["test_accuracy"], report["transductive_accuracy"]) == (None, None)


def test_training_on_the_original_sets_of_a_validation_only_dataset(cli):
    source = write_splits(DatasetDict(train=blobs(), valid=blobs(20, seed=1)), "source")
    cli("prune", source, "--k", 3, "--tau", 1, "--out", "data")
    report = cli("train", "data", "--candidates-column", "original_candidates", "--epochs", 2, "--out", "a")
    assert report["test_split"] == "valid"
    assert "pruning" not in json.loads(Path("a/training.json").read_text())["provenance"]
    cli("train", source, "--epochs", 2, "--out", "b")
    assert snapshot("a")["model.safetensors"] == snapshot("b")["model.safetensors"]
    Path("a/notes.txt").write_text("mine")
    cli("train", "data", "--epochs", 2, "--out", "a")
    assert snapshot("a")["model.safetensors"] != snapshot("b")["model.safetensors"]
    assert Path("a/notes.txt").read_text() == "mine"


def test_an_encoder_replaces_broken_embeddings(cli):
    pictures(4).add_column("embedding", [[np.nan]] * 4).to_parquet("old.parquet")
    assert "NaN" in cli.fails("embed", "old.parquet", "--out", "data")
    assert cli("embed", "old.parquet", "--encoder", "pixels", "--out", "data")["rows"] == 4


def test_push_to_hub_flag(cli, vectors, hub, repo_id, monkeypatch):
    assert "commit_url" in cli("prune", vectors, "--out", "data", "--push-to-hub", repo_id, "--private")
    assert hub.dataset(repo_id).private
    monkeypatch.setenv("HF_TOKEN", "hf_wrong")
    assert f"`hf-clsp push kept {repo_id}-2`" in cli.fails(
        "prune", vectors, "--out", "kept", "--push-to-hub", f"{repo_id}-2"
    )
    assert len(hf_clsp.load("kept")["train"]) == 120


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("prune images --simulate uniform:0.4 --k 48", "at most 47"),
        ("prune images --simulate uniform:0.4 --limit 5 --method clsp", "at most 4"),
        ("prune images --simulate uniform:0.4 --tau 60", "from 0 to 1, not 60"),
        ("prune images --simulate uniform:0.4 --tau 0,6", "invalid float value: '0,6'"),
        ("prune images --simulate uniform:0.4 --limit 0", "limit must be"),
        ("prune images --simulate uniform:0.4 --image-size 0", "image size must be"),
        ("prune images --simulate uniform:0.4 --label-column fine", "no column 'fine'"),
        ("prune images --simulate uniform:0.4 --config a/b", "config cannot be called"),
        ("prune images --simulate uniform:0.4 --encoder dino", "Unknown encoder"),
        ("prune images --simulate uniform:0.4 --push-to-hub me/x", "needs a Hugging Face token"),
        ("prune images --simulate uniform:0.4 --private", "needs --push-to-hub"),
        ("prune images --simulate uniform:0.4 --candidates-column label", "Choose one"),
        ("prune images --simulate normal", "Unknown simulation"),
        ("prune images", "no column 'candidates'"),
        ("build images", "no column 'candidates'"),
        ("prune nowhere", "no file or folder 'nowhere'"),
        ("prune images --sim uniform:0.4", "unrecognized arguments"),
        ("train images --config first", "--source-config names the one to read"),
        ("train images --simulate uniform:0.4 --model gpt", "Unknown model 'gpt'"),
        ("train images --simulate uniform:0.4 --method magic", "'cc', 'proden'"),
        ("train images --simulate uniform:0.4 --epochs 0", "epochs must be"),
    ],
)
def test_bad_input_is_refused_before_an_encoder_is_fetched(cli, images, hub, monkeypatch, tmp_path, words, message):
    monkeypatch.delenv("HF_TOKEN")
    assert message in cli.fails(*words.split(), "--out", "out")
    assert len(lines_beside_the_columns(cli.err)) == 1
    assert hub.requests == []
    assert [path.name for path in tmp_path.iterdir()] == ["images"]


def test_bad_data_ends_with_status_2(cli):
    typed_dataset([[0], [1]], [[0], []]).to_parquet("empty.parquet")
    assert "row 1" in cli.fails("prune", "empty.parquet", "--out", "out")
    image_dataset([b"junk"]).to_parquet("broken.parquet")
    assert "row 0" in cli.fails("embed", "broken.parquet", "--encoder", "pixels", "--out", "out")
    assert not Path("out").exists()


@pytest.mark.parametrize("command", ["prune", "build", "embed", "train"])
def test_the_source_is_never_an_output(cli, vectors, command):
    before = snapshot(vectors)
    assert "already holds other files" in cli.fails(command, vectors, "--out", vectors)
    assert snapshot(vectors) == before


def test_a_config_is_not_rewritten_with_less_of_itself(cli, vectors):
    cli("build", vectors, "--out", "data")
    before = snapshot("data")
    for flag in (["--limit", 10], ["--simulate", "uniform:0.1"], ["--encoder", "pixels"]):
        assert "another --config" in cli.fails("prune", "data", *flag, "--out", "data")
    assert "another --config" in cli.fails("prune", "me/x", "--limit", 10, "--out", "new", "--push-to-hub", "me/x")
    assert "already holds other files" in cli.fails("train", "data", "--out", "data")
    assert snapshot("data") == before


@pytest.mark.parametrize("words", ["push data me/x", "prune me/x --out out", "prune data --out out --push-to-hub me/x"])
def test_no_network(words, closed_port):
    hf_clsp.save(blobs(), "data")
    finished = python("-m", "hf_clsp", *words.split(), HF_ENDPOINT=f"http://127.0.0.1:{closed_port}")
    assert (finished.returncode, finished.stdout) == (2, "")
    assert len(finished.stderr.splitlines()) == 1
    assert "could not be reached" in finished.stderr
    assert not Path("out").exists()


def test_no_network_for_an_encoder(images, closed_port):
    finished = python(
        "-m",
        "hf_clsp",
        "embed",
        images,
        "--encoder",
        "me/x",
        "--out",
        "out",
        HF_ENDPOINT=f"http://127.0.0.1:{closed_port}",
    )
    assert finished.returncode == 2
    assert len(lines_beside_the_columns(finished.stderr)) == 1
    assert "could not be reached" in finished.stderr


def test_a_cached_encoder_works_without_a_network(images, hub, closed_port):
    model = transformers.ResNetModel(transformers.ResNetConfig(embedding_size=4, hidden_sizes=[4], depths=[1]))
    model.save_pretrained("tiny")
    transformers.ConvNextImageProcessorPil(size={"shortest_edge": 16}).save_pretrained("tiny")
    hub.add_repo("me/cached", snapshot("tiny"), kind="models")
    hf_clsp.embed(pictures(1), "me/cached")
    words = ["-m", "hf_clsp", "embed", images, "--encoder", "me/cached", "--out", "out"]
    finished = python(*words, HF_ENDPOINT=f"http://127.0.0.1:{closed_port}")
    assert finished.returncode == 0, finished.stderr
    assert "Retrying" not in finished.stderr


def test_a_threshold_of_zero_does_not_replace_the_sets_that_are_read(cli):
    hf_clsp.save(blobs().add_column("logits", [[1.0, -1.0, -1.0, -1.0]] * 120), "data")
    assert "With --threshold, writing over" in cli.fails("build", "data", "--threshold", 0, "--out", "data")


def imported_by(*words):
    finished = python("-X", "importtime", "-m", "hf_clsp", *words)
    assert finished.returncode == 0, finished.stderr
    return {line.rpartition("|")[2].strip() for line in finished.stderr.splitlines()}


@pytest.mark.parametrize("command", ["prune", "resolve", "audit", "train", "compare"])
def test_help_starts_with_a_short_usage_and_the_most_used_flags(capsys, command):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    usage, _, _, first, *rest = capsys.readouterr().out.split("\n\n")
    assert len(usage.splitlines()) == 1
    assert first.startswith("most used:")
    assert "\n  --out " in first
    assert "\n  --out " not in "\n".join(rest)
    assert any("--source-config" in group for group in rest)


def test_the_command_lines_in_the_manual_of_release_2_are_understood():
    for line in Path(__file__).with_name("release_2_commands.txt").read_text(encoding="utf-8").splitlines():
        _, *words = shlex.split(line)
        assert parse(words).command == words[0]


@pytest.mark.parametrize("command", ["prune --help", "presets"])
def test_help_imports_nothing_heavy(command):
    modules = imported_by(*command.split())
    assert "hf_clsp.cli.prune" in modules
    assert not modules & {"numpy", "pyarrow", "datasets", "huggingface_hub", "torch", "faiss"}


def test_pruning_embeddings_imports_neither_torch_nor_transformers(vectors):
    modules = imported_by("prune", vectors, "--k", "5", "--out", "out")
    assert "faiss" in modules
    assert not modules & {"torch", "transformers", "evaluate", "accelerate"}
