import json
import shutil

import numpy as np
import pytest
import torch
from datasets import load_dataset

import hf_clsp
from hf_clsp.training import EmbeddingClassifier, PicoConfig, PicoTrainer, ProdenConfig, ProdenTrainer
from tests.support.data import TESTS, snapshot, vectors_of

V1 = TESTS / "stored" / "v1"
RESOLVED = TESTS / "stored" / "v1-resolved"
EXPECTED = json.loads((V1 / "expected.json").read_text())
MORE = json.loads((V1 / "expected-more.json").read_text())


@pytest.mark.parametrize("read", [hf_clsp.load, load_dataset])
def test_a_dataset_folder_opens_whole(read):
    train = read(str(V1 / "dataset"))["train"]
    assert train.remove_columns("img")[:] == EXPECTED["train"]
    assert train[0]["img"].size == (20, 20)


def test_a_dataset_folder_takes_a_new_config_and_is_pushed(hub, repo_id):
    shutil.copytree(V1 / "dataset", "copy")
    hf_clsp.prune(hf_clsp.load("copy"), k=3).save("copy", "new")
    assert snapshot("copy/pruned") == snapshot(V1 / "dataset" / "pruned")
    hf_clsp.push("copy", repo_id)
    assert load_dataset(repo_id)["train"]["candidates"][:] == EXPECTED["train"]["candidates"]
    assert hub.dataset(repo_id).files["README.md"].count(b"probability 0.5 (uniform, seed 0)") == 3


@pytest.mark.parametrize("name", ["linear", "mlp"])
def test_a_model_predicts_as_it_did(name):
    embeddings = torch.tensor(vectors_of(hf_clsp.load(V1 / "dataset")["test"]))
    logits = EmbeddingClassifier.from_pretrained(V1 / name)(embedding=embeddings).logits
    np.testing.assert_allclose(logits.detach(), EXPECTED["test_logits"][name], atol=1e-4)


def test_a_model_with_a_kernel_predicts_as_it_did():
    expected = json.loads((V1.with_name("v2-kernel") / "expected.json").read_text())
    model = EmbeddingClassifier.from_pretrained(V1.with_name("v2-kernel") / "model")
    logits = model(embedding=torch.tensor(expected["embeddings"])).logits
    np.testing.assert_allclose(logits.detach(), expected["logits"], atol=1e-4)


def test_a_checkpoint_resumes_to_the_same_end():
    args = ProdenConfig(output_dir="run", num_train_epochs=4, per_device_train_batch_size=4, save_steps=4)
    trainer = ProdenTrainer("linear", args, hf_clsp.load(V1 / "dataset", "original")["train"])
    trainer.train(str(V1 / "checkpoint-4"))
    np.testing.assert_allclose(trainer.method_state["weights"], EXPECTED["weights_after_resuming"], atol=1e-5)


def test_an_image_model_predicts_as_it_did():
    found = hf_clsp.predict(V1 / "convnet", hf_clsp.load(V1 / "dataset")["test"], top_k=4)
    assert found["top_labels"][:] == MORE["convnet"]["top_labels"]
    np.testing.assert_allclose(found["top_confidences"][:], MORE["convnet"]["top_confidences"], atol=1e-4)


def test_a_checkpoint_with_further_networks_resumes_to_the_same_end():
    args = PicoConfig(output_dir="run", num_train_epochs=4, per_device_train_batch_size=4, save_steps=4)
    trainer = PicoTrainer("linear", args, hf_clsp.load(V1 / "dataset", "original")["train"])
    trainer.train(str(V1 / "pico-checkpoint"))
    np.testing.assert_allclose(trainer.method_state["weights"], MORE["pico_weights"], atol=1e-5)


def test_an_adaptive_pruning_opens_and_is_explained(cli):
    assert hf_clsp.load(V1 / "adaptive")["train"]["candidates"][:] == MORE["adaptive_candidates"]
    explained = cli("explain", V1 / "adaptive", "--row", 0)
    assert sum(each["kept"] for each in explained["candidates"]) == len(MORE["adaptive_candidates"][0])


@pytest.mark.parametrize("read", [hf_clsp.load, load_dataset])
def test_a_resolved_folder_opens_whole(read):
    expected = json.loads((RESOLVED / "expected.json").read_text())
    assert read(str(RESOLVED / "dataset"))["train"].select_columns(list(expected))[:] == expected


def test_a_resolved_folder_keeps_its_voters_answers_and_audit(cli):
    shutil.copytree(RESOLVED / "dataset", "copy")
    explained = cli("explain", "copy", "--row", 0)
    assert [vote["voter"] for vote in explained["votes"]] == ["annotator_1", "annotator_2", "annotator_3"]
    assert explained["calibrated"]
    cli("resolve", "copy", "--min-accuracy", 0.8, "--out", "again")
    before, after = hf_clsp.load("copy")["train"], hf_clsp.load("again")["train"]
    assert after["checked_label"][:] == before["checked_label"][:]
    assert all(after["resolved_accepted"])
