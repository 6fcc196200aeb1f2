import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch
import yaml
from datasets import ClassLabel, List
from transformers import AutoModel

import hf_clsp
from hf_clsp.training import CcTrainer, PicoTrainer
from tests.support.data import TESTS, blob_splits, snapshot, written
from tests.support.training import picture_sets, trained


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    return hf_clsp.prune(blob_splits(), k=5, tau=0.5).save(tmp_path_factory.mktemp("data"))


@pytest.fixture
def data(stored):
    return shutil.copytree(stored, "data")


def header(card):
    return yaml.safe_load(card.split("---\n")[1])


def stop_after(monkeypatch, epoch):
    def interrupt(self, finished):
        if finished == epoch:
            raise KeyboardInterrupt

    monkeypatch.setattr(PicoTrainer, "after_epoch", interrupt)


def test_the_card_and_the_record_hold_the_results_the_settings_and_the_provenance(cli, data):
    words = ["--method", "PiCO", "--model", "mlp", "--epochs", 3, "--set", "temperature=0.2", "--batch-size", 40]
    report = cli("train", data, *words, "--choose-by", "covering-rate", "--out", "model")
    record, card = json.loads(Path("model/training.json").read_text()), Path("model/README.md").read_text()
    assert record["settings"] == report["settings"]
    assert (report["settings"]["temperature"], report["settings"]["per_device_train_batch_size"]) == (0.2, 40)
    assert [entry["epoch"] for entry in report["by_epoch"]] == [1, 2, 3]
    for entry in report["by_epoch"]:
        assert f"| {entry['epoch']} | {entry['test_accuracy']:.2%} | {entry['transductive_accuracy']:.2%} |" in card
    assert "k = 5 and τ = 0.5" in card
    assert str(Path.cwd()) not in card + json.dumps(record)
    assert header(card)["library_name"] == "transformers"
    assert sorted(snapshot("model")) == ["README.md", "config.json", "model.safetensors", "training.json"]


def test_the_cards_code_runs_as_it_stands(cli, data, hub, repo_id):
    cli("train", data, "--epochs", 1, "--out", "model", "--push-to-hub", repo_id)
    code = hub.model(repo_id).files["README.md"].decode().split("```python\n")[1].split("```")[0]
    exec(code, names := {})
    assert names["logits"].shape == (1, 4)


def test_users_text_stays_text_in_the_card(cli):
    name = "<img src=x>|[a](b)\n---\n`$(x)`"
    data = blob_splits(rows=20)
    label = ClassLabel(names=[name, "b", "c", "d"])
    data["train"] = data["train"].cast_column("candidates", List(label))
    data.cast_column("label", label)["train"].to_parquet("<b>|odd.parquet")
    cli("train", "<b>|odd.parquet", "--epochs", 1, "--out", 'my "model"; ls')
    card = Path('my "model"; ls/README.md').read_text()
    assert "model-index" not in header(card)
    assert "odd" in (body := card.split("---\n", 2)[2])
    assert not any(text in body for text in ("<img", "<b>|", '"model"; ls'))


def test_a_model_is_pushed_in_one_commit_and_predicts_from_the_hub(cli, data, hub, repo_id):
    hub.add_repo(repo_id, {"README.md": b"---\nlicense: mit\n---\nMy words.\n", "notes.txt": b"mine"}, kind="models")
    report = cli("train", data, "--epochs", 3, "--out", "model", "--push-to-hub", repo_id)
    repo = hub.model(repo_id)
    assert (repo.commits, repo.files["notes.txt"]) == (2, b"mine")
    assert repo.sha in report["commit_url"]
    card = repo.files["README.md"].decode()
    assert (header(card)["license"], card.count("My words."), card.count("### Results")) == ("mit", 1, 1)
    assert f"hf-clsp predict {repo_id}" in card
    assert AutoModel.from_pretrained(repo_id).classifier.weight.equal(
        AutoModel.from_pretrained("model").classifier.weight
    )
    assert cli("predict", repo_id, data, "--split", "test") == cli("predict", "model", data, "--split", "test")


def test_pushing_another_kind_of_model_leaves_none_of_the_first(cli, data, hub, repo_id):
    hf_clsp.train(picture_sets(8), "images", model="convnet", epochs=1)
    cli("push", "images", repo_id, "--private")
    assert hub.model(repo_id).private
    assert "preprocessor_config.json" in hub.model(repo_id).files
    cli("push", TESTS / "stored/v1/linear", repo_id)
    files = hub.model(repo_id).files
    assert sorted(files) == ["README.md", "config.json", "model.safetensors", "training.json"]
    assert b"convnet" not in files["README.md"]


def test_a_trainer_pushes_its_model_with_our_card(hub, repo_id):
    trained(CcTrainer, eval_dataset=blob_splits()["test"], hub_model_id=repo_id).push_to_hub()
    files = hub.model(repo_id).files
    assert b"| Test accuracy | " in files["README.md"]
    assert not any(name.startswith("checkpoint") for name in files)


def test_a_killed_command_continues_to_the_same_model(cli, data):
    words = ["train", data, "--method", "pico", "--epochs", "40"]
    environment = os.environ | {"OMP_NUM_THREADS": str(torch.get_num_threads())}
    with subprocess.Popen([sys.executable, "-m", "hf_clsp", *words, "--out", "killed"], env=environment) as process:
        while process.poll() is None and not list(Path().glob("killed.checkpoints/*/checkpoint-10")):
            time.sleep(0.01)
        process.kill()
    assert (process.returncode, Path("killed").exists()) == (-signal.SIGKILL, False)
    resumed = cli(*words, "--resume", "--out", "killed")
    assert "Continuing the stopped run" in cli.err
    assert resumed["by_epoch"] == cli(*words, "--out", "whole")["by_epoch"]
    assert snapshot("killed")["model.safetensors"] == snapshot("whole")["model.safetensors"]
    assert not Path("killed.checkpoints").exists()


def test_resuming_on_other_sets_or_settings_is_refused(cli, data, monkeypatch):
    words = ["train", data, "--method", "pico", "--epochs", 4, "--out", "model"]
    assert "no stopped run" in cli.fails(*words, "--resume")
    stop_after(monkeypatch, 2)
    cli.run(130, *words)
    stopped = snapshot("model.checkpoints")
    assert "mtime" not in cli.err
    assert "other candidate sets" in cli.fails(*words, "--resume", "--candidates-column", "original_candidates")
    assert "other settings" in cli.fails(*words, "--resume", "--seed", 1)
    assert snapshot("model.checkpoints") == stopped


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--method pica", "Unknown training method 'pica'. Choose from 'cc', 'proden', 'lws'"),
        ("--model resnet", "Unknown model 'resnet'"),
        ("--model convnet", "'convnet' reads images, and there is no such column among"),
        ("--model convnet --encoder pixels", "--encoder has no use"),
        ("--learning-rate 1e30", "The loss became"),
        ("--set temperature", "NAME=VALUE"),
        ("--set temperature=0.1", "temperature"),
        ("--method pico --set temperature=warm", "'warm'"),
        ("--method pico --consistency", "consistency"),
        ("--recipe none.yaml", "no recipe 'none.yaml'"),
        ("--push-to-hub a/b/c", "cannot name a Hub repository"),
    ],
)
def test_a_mistake_ends_with_one_message_and_leaves_nothing(cli, data, words, message):
    assert message in cli.fails("train", data, *words.split(), "--out", "model")
    assert [path.name for path in Path().iterdir()] == ["data"]


def test_a_recipe_is_followed_and_flags_override_it(cli, data):
    written("mine.yaml", "method: cr\nmodel: mlp\nepochs: 20\nramp_epochs: 10\nlr: 0.02\n")
    report = cli("train", data, "--recipe", "mine.yaml", "--epochs", 4, "--out", "model")
    assert (report["method"], report["model"]) == ("cr", "mlp")
    assert [report["settings"][name] for name in ("num_train_epochs", "ramp_epochs", "learning_rate")] == [4, 2, 0.02]
