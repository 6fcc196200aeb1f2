import json
import os
import socket
import subprocess
import sys

import numpy as np
import pytest
import torch
from datasets import ClassLabel, Dataset
from safetensors.torch import load_file
from transformers import AutoModel, TrainingArguments

import hf_clsp
from hf_clsp import InputError
from hf_clsp.training import (
    CcConfig,
    CcTrainer,
    EmbeddingClassifier,
    PartialLabelTrainer,
    ProdenConfig,
    ProdenTrainer,
    cc_loss,
)
from tests.support.data import CLASSES, TESTS, blobs, typed_dataset, vectors_of


def make(trainer_class=ProdenTrainer, model="mlp", data=None, eval_dataset=None, **settings):
    defaults = {"output_dir": "run", "num_train_epochs": 3, "per_device_train_batch_size": 32, "disable_tqdm": True}
    args = trainer_class.config_class(**defaults | settings)
    return trainer_class(model, args, blobs() if data is None else data, eval_dataset)


def trained(*args, resume=None, **kwargs):
    trainer = make(*args, **kwargs)
    trainer.train(resume)
    return trainer


def everything(trainer):
    return {name: tensor.tolist() for name, tensor in (trainer.model.state_dict() | trainer.method_state).items()}


@pytest.mark.parametrize("model", ["linear", "mlp"])
@pytest.mark.parametrize("trainer_class", [CcTrainer, ProdenTrainer])
def test_each_method_learns_and_its_model_loads_again(trainer_class, model):
    test = blobs(100, seed=1, with_sets=False)
    trainer = trained(trainer_class, model, eval_dataset=test, num_train_epochs=12)
    assert trainer.evaluate()["eval_accuracy"] > 0.9
    assert trainer.transductive_accuracy() > 0.9

    trainer.save_model("saved")
    expected = trainer.predict(test.remove_columns("label")).predictions
    for loader in (EmbeddingClassifier, AutoModel):
        loaded = loader.from_pretrained("saved")
        assert loaded(embedding=torch.tensor(vectors_of(test))).logits.detach().numpy() == pytest.approx(
            expected, abs=1e-5
        )
        assert list(loaded.config.id2label.values()) == CLASSES


@pytest.mark.parametrize("trainer_class", [CcTrainer, ProdenTrainer])
def test_true_labels_and_evaluation_change_nothing(trainer_class):
    data = blobs()
    wrong = data.map(lambda row: {"label": (row["label"] + 1) % 4})
    expected = everything(
        trained(trainer_class, data=data.remove_columns("label"), eval_dataset=data, eval_strategy="epoch")
    )
    for labelled in (data, wrong):
        assert (
            everything(trained(trainer_class, data=labelled, eval_dataset=labelled, eval_strategy="epoch")) == expected
        )
    assert set(next(iter(make(trainer_class).get_train_dataloader()))) == {"rows", "candidates", "inputs"}


def test_evaluating_leaves_the_state_alone():
    trainer = trained()
    before = everything(trainer)
    assert trainer.evaluate(blobs(seed=3))["eval_loss"] > 0
    trainer.transductive_accuracy()
    assert everything(trainer) == before


def test_accuracies_count_labelled_rows_and_only_the_transductive_one_uses_the_sets():
    data = typed_dataset(np.eye(4), [[1, 2], [0, 1], [2, 3], [0]], [1, 1, -1, 0])
    # An untrained model scores every class alike, and so picks the lowest one allowed.
    trainer = make(data=data)
    assert trainer.transductive_accuracy() == 2 / 3
    assert trainer.evaluate(data)["eval_accuracy"] == 1 / 3
    assert make(data=data.remove_columns("label")).transductive_accuracy() is None


def test_the_seed_decides_and_the_config_is_not_changed():
    assert everything(trained(seed=1)) == everything(trained(seed=1)) != everything(trained(seed=2))
    args = ProdenConfig(output_dir="run")
    assert ProdenTrainer("linear", args, blobs()).args.learning_rate > 0
    assert args.learning_rate is None


def test_the_original_sets_can_be_trained_on():
    pruned = hf_clsp.prune(blobs(), k=5, tau=1).dataset
    original = everything(trained(data=pruned, candidates_column="original_candidates"))
    assert original == everything(trained()) != everything(trained(data=pruned))


def test_accumulation_equals_a_larger_batch():
    common = {"model": "linear", "data": blobs(128), "num_train_epochs": 2}
    whole = trained(per_device_train_batch_size=64, **common).model.classifier.weight
    parts = trained(per_device_train_batch_size=16, gradient_accumulation_steps=4, **common).model.classifier.weight
    torch.testing.assert_close(parts, whole)


class Counting(PartialLabelTrainer):
    """Has what later methods need: two tables, state of another shape, a second pass and work at an epoch's end."""

    def initial_state(self):
        rows = len(self.candidate_table())
        return {"visits": torch.zeros(rows), "after": torch.zeros(rows, 4), "epochs": torch.zeros((), dtype=torch.long)}

    def batch_loss(self, model, batch):
        output = model(**batch["inputs"])
        self.write_rows(batch["rows"], visits=self.method_state["visits"][batch["rows"]] + 1)
        return cc_loss(output.logits, batch["candidates"]) + 1e-3 * self.method_state["epochs"] * output.features.mean()

    def after_step(self, batch):
        self.write_rows(batch["rows"], after=self.model(**batch["inputs"]).logits)

    def after_epoch(self, epoch):
        assert self.method_state["epochs"] == epoch
        self.method_state["epochs"] += 1


def test_hooks_see_every_row_and_the_weights_after_the_step():
    trainer = trained(Counting, "linear", per_device_train_batch_size=50, gradient_accumulation_steps=3)
    assert trainer.method_state["visits"].tolist() == [3] * 120
    assert trainer.method_state["epochs"] == 3
    assert trainer.method_state["after"].numpy() == pytest.approx(trainer.predict(blobs()).predictions, abs=1e-5)


@pytest.mark.parametrize("step", [4, 6], ids=["epoch's end", "mid-epoch"])
@pytest.mark.parametrize("trainer_class", [CcTrainer, ProdenTrainer, Counting])
def test_a_resumed_run_equals_an_unbroken_one(trainer_class, step):
    unbroken = trained(trainer_class, save_steps=2)
    assert everything(trained(trainer_class, resume=f"run/checkpoint-{step}", output_dir="again")) == everything(
        unbroken
    )


def test_resuming_something_else_is_refused():
    trained()
    with pytest.raises(InputError, match="other candidate sets"):
        trained(data=hf_clsp.prune(blobs()).dataset, resume=True)
    with pytest.raises(InputError, match="trained with Proden, not Cc"):
        trained(CcTrainer, resume=True)
    trained(output_dir="bare", save_only_model=True)
    with pytest.raises(InputError, match="no readable partial_label_state"):
        trained(resume="bare/checkpoint-12")


def test_two_processes_keep_equal_state():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    launch = [
        "--multi_gpu",
        "--num_processes",
        2,
        "--num_machines",
        1,
        "--main_process_ip",
        "127.0.0.1",
        "--main_process_port",
        port,
    ]
    environment = os.environ | {"ACCELERATE_USE_CPU": "true", "OMP_NUM_THREADS": "1", "PYTHONPATH": str(TESTS.parent)}
    command = [
        sys.executable,
        "-m",
        "accelerate.commands.launch",
        *map(str, launch),
        TESTS / "training/two_processes.py",
    ]
    finished = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600, check=False)
    assert finished.returncode == 0, finished.stderr

    first, second = (load_file(f"rank-{rank}.safetensors") for rank in (0, 1))
    assert all(torch.equal(first[name], second[name]) for name in first)
    # Rows that the other process visited have moved too. Only the first step's eight saw an untrained model.
    start = make(data=blobs(61, rate=0.3)).method_state["weights"]
    unmoved = torch.isclose(first["weights"], start).all(dim=1) & (start.max(dim=1).values < 1)
    assert unmoved.sum() <= 8

    (printed,) = [line for line in finished.stdout.splitlines() if line.startswith('{"')]
    report = json.loads(printed)
    assert (report["world_size"], report["rows"]) == (2, 61)
    assert report["test_accuracy"] > 0.9


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": "gpt"}, "Unknown model 'gpt'. Choose from 'linear', 'mlp'"),
        ({"candidates_column": "votes"}, "no column 'votes'"),
        ({"data": {"train": blobs()}}, r"one split, such as data\['train'\]"),
        ({"data": blobs().remove_columns("embedding")}, "hf_clsp.embed"),
        ({"data": typed_dataset([[0], [1]], [[0], []])}, "row 1 of split 'train' has an empty"),
        ({"data": typed_dataset([[0], [1]], [[0], [-1]])}, "row 1 of split 'train' holds -1"),
        ({"data": Dataset.from_dict({"candidates": [[0]], "embedding": [[0.0]]})}, r"must be a List\(ClassLabel\)"),
        ({"eval_dataset": typed_dataset([[0, 1]], labels=[0])}, "takes embeddings of 8 numbers"),
        ({"eval_dataset": blobs().cast_column("label", ClassLabel(names=list("wxyz")))}, "the same ClassLabel"),
        ({"load_best_model_at_end": True}, "may be its true labels"),
        ({"lr_scheduler_type": "reduce_lr_on_plateau", "eval_strategy": "epoch"}, "may be its true labels"),
    ],
)
def test_bad_input(settings, message):
    with pytest.raises(InputError, match=message):
        make(**settings)


def test_a_model_or_config_that_does_not_fit():
    other_classes = make(data=typed_dataset(np.eye(8), [[0]] * 8, classes=list("wxyz"))).model
    with pytest.raises(InputError, match="The model has the classes 'w'"):
        make(model=other_classes)
    for args in (TrainingArguments(output_dir="run"), CcConfig(output_dir="run")):
        with pytest.raises(InputError, match="needs a ProdenConfig"):
            ProdenTrainer("linear", args, blobs())


def test_a_loss_that_blows_up_is_reported():
    with pytest.raises(InputError, match=r"The loss became (nan|inf) at step \d+\. Try a learning rate below"):
        trained(learning_rate=1e30)
