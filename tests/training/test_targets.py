"""Training on resolved labels and on a person's answers."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from datasets import ClassLabel, DatasetDict

import hf_clsp
from hf_clsp import InputError
from hf_clsp.training import AlimTrainer, CcTrainer, LwsTrainer, ProdenTrainer, ResolvedTrainer
from tests.support.data import blobs, snapshot, typed_dataset
from tests.support.training import TRAINERS, checked, everything, make, resolved, trained

BELIEFS = [[0.6, 0.2, 0.2, 0], [0, 0, 0.1, 0.9], [0.25, 0.75, 0, 0], [0, 0, 0, 1]]
FOUR = resolved(typed_dataset(np.eye(4), [[0, 1], [0, 1], [0, 1, 2], [3]], [0, 3, 1, 3]), BELIEFS)


def misled(rows=120):
    """No set holds the truth, and the beliefs know it."""
    data = blobs(rows)
    truth = np.array(data["label"])
    data = typed_dataset(data["embedding"][:], [[label] for label in (truth + 1) % 4], truth.tolist())
    return resolved(data, 0.9 * np.eye(4)[truth] + 0.025)


def weights(*args, **kwargs):
    return make(*args, **kwargs).method_state["weights"].numpy()


def test_resolved_data_needs_no_flag_and_is_learned_outside_its_sets(cli):
    hf_clsp.save(DatasetDict(train=misled(64), test=blobs(40, seed=1, with_sets=False)), "data")
    report = cli("train", "data", "--epochs", 8, "--out", "model")
    assert (report["method"], report["learned_from"]) == ("resolved", "resolved_beliefs")
    assert min(report["test_accuracy"], report["transductive_accuracy"]) > 0.9
    choice = json.loads(Path("model/training.json").read_text())["model_choice"]
    best = min(choice["trials"], key=lambda trial: trial["score"])
    assert choice["trials"][choice["chosen"]] == best
    used = (report["model"], report["settings"]["weight_decay"], report["settings"]["feature_noise"])
    assert used == (best["model"], best["weight_decay"], best["feature_noise"])
    assert f"Chose {best['model']}" in cli.err

    on_sets = cli("train", "data", "--candidates-column", "candidates", "--epochs", 8, "--out", "sets")
    assert (on_sets["method"], on_sets["model"], on_sets["started_from_beliefs"]) == ("proden", "linear", False)
    assert on_sets["test_accuracy"] < 0.1
    named = cli("train", "data", "--method", "pico", "--model", "linear", "--epochs", 1, "--out", "pico")
    assert (named["method"], named["learned_from"], named["started_from_beliefs"]) == ("pico", "candidates", True)


def test_neither_the_choice_of_a_model_nor_its_training_reads_the_true_labels():
    data = misled(40)
    variants = data.remove_columns("label"), data.map(lambda row: {"label": row["candidates"][0]})
    first, second = (hf_clsp.train(rows, f"model{number}", epochs=3) for number, rows in enumerate(variants))
    assert first["model_choice"] == second["model_choice"] is not None
    assert snapshot("model0")["model.safetensors"] == snapshot("model1")["model.safetensors"]


def test_auto_takes_the_mlp_where_no_line_parts_the_classes_and_keeps_a_setting_that_is_given():
    points = np.random.default_rng(0).normal(size=(120, 2))
    crossed = typed_dataset(points, [[int(x * y > 0)] for x, y in points])
    results = make(CcTrainer, "auto", crossed, num_train_epochs=20, feature_noise=0.1).results()
    assert (results["model"], results["settings"]["feature_noise"]) == ("mlp", 0.1)
    assert {trial["feature_noise"] for trial in results["model_choice"]["trials"]} == {0.1}
    assert make(ResolvedTrainer, "auto", FOUR).results()["model"] == "linear"


def test_feature_noise_moves_the_model():
    assert everything(trained(feature_noise=0)) == everything(trained()) != everything(trained(feature_noise=0.5))


def test_the_first_weights_are_the_beliefs_and_a_method_for_sets_keeps_them_within_each_set():
    assert weights(ResolvedTrainer, data=FOUR) == pytest.approx(np.array(BELIEFS))
    within = np.array([[0.75, 0.25, 0, 0], [0.5, 0.5, 0, 0], [0.25, 0.75, 0, 0], [0, 0, 0, 1]])
    for trainer_class in set(TRAINERS) - {CcTrainer}:
        found = weights(trainer_class, data=FOUR) * make(data=FOUR).candidate_table().numpy()
        assert found / found.sum(axis=1, keepdims=True) == pytest.approx(within), trainer_class
    assert weights(data=FOUR, start_from_beliefs=False)[0].tolist() == [0.5, 0.5, 0, 0]
    assert weights(LwsTrainer, data=FOUR)[0].tolist() == [0.375, 0.125, 0.25, 0.25]


def test_a_label_that_was_changed_by_hand_or_has_no_beliefs_is_certain():
    edited = FOUR.map(lambda row, n: {"resolved_label": 2 if n == 0 else row["resolved_label"]}, with_indices=True)
    assert weights(ResolvedTrainer, data=edited) == pytest.approx(np.array([[0, 0, 1, 0], *BELIEFS[1:]]))
    bare = make(ResolvedTrainer, data=FOUR.remove_columns("resolved_beliefs"))
    assert bare.method_state["weights"].equal(torch.eye(4)[[0, 3, 1, 3]])
    assert bare.results()["learned_from"] == "resolved_label"


@pytest.mark.parametrize("trainer_class", [*TRAINERS, ResolvedTrainer])
def test_an_answer_decides_its_row_against_the_set_and_the_beliefs(trainer_class, capsys):
    data, truth = misled(16), misled(16)["label"][:]
    data = resolved(data, np.eye(4)[[each[0] for each in data["candidates"]]])
    certain = resolved(typed_dataset(data["embedding"][:], [[label] for label in truth]), np.eye(4)[truth])
    settings = {"noise_rate": 0} if trainer_class is AlimTrainer else {}
    answered = trained(trainer_class, data=checked(data, dict(enumerate(truth))), **settings)
    assert everything(answered) == everything(trained(trainer_class, data=certain, **settings))
    assert "from the column 'checked_label': 16" in capsys.readouterr().err
    assert (answered.results()["checked_rows"], answered.transductive_accuracy()) == (16, None)


def test_alim_never_moves_a_checked_row_off_its_answer():
    data = blobs(64)
    odd = {row: (data["label"][row] + 1) % 4 for row in range(4)}
    found = trained(AlimTrainer, data=checked(data, odd), noise_rate=0.3, num_train_epochs=6).method_state
    assert found["trust"] > 0
    assert found["weights"][list(odd), list(odd.values())].tolist() == pytest.approx([1] * 4)


def test_checked_rows_do_not_count_in_the_transductive_accuracy(cli):
    # An untrained model picks the lowest candidate, which is right in row 3 only.
    data = checked(typed_dataset(np.eye(4), [[1, 2], [0, 1], [2, 3], [0]], [0, 1, 3, 0]), {0: 0, 1: 1})
    assert make(data=data).transductive_accuracy() == 1 / 2
    hf_clsp.save(data, "data")
    assert "Checked rows           2" in cli.text("train", "data", "--epochs", 1, "--out", "model")


def test_a_run_on_beliefs_resumes_exactly_and_not_on_others():
    common = {"data": misled(64), "feature_noise": 0.3}
    unbroken = trained(ResolvedTrainer, save_steps=3, **common)
    assert everything(trained(ResolvedTrainer, resume="run/checkpoint-3", **common)) == everything(unbroken)
    softer = resolved(common["data"], 0.6 * np.eye(4)[common["data"]["label"][:]] + 0.1)
    with pytest.raises(InputError, match="other candidate sets, beliefs or answers"):
        trained(ResolvedTrainer, data=softer, resume="run/checkpoint-3")


@pytest.mark.parametrize(
    ("trainer_class", "data", "settings", "message"),
    [
        (ResolvedTrainer, lambda: None, {}, "no 'resolved_label' to learn from"),
        (ProdenTrainer, lambda: None, {"start_from_beliefs": True}, "no 'resolved_label' to learn from"),
        (CcTrainer, lambda: FOUR, {"start_from_beliefs": True}, "keeps no label weights"),
        (ResolvedTrainer, lambda: FOUR.map(lambda _: {"resolved_label": -1}), {}, "row 0 of split 'train' is empty"),
        (
            CcTrainer,
            lambda: checked(FOUR, {0: 1}).cast_column("checked_label", ClassLabel(names=list("wxyz"))),
            {},
            "'checked_label' of split 'train' has the classes 'w'",
        ),
    ],
)
def test_bad_input(trainer_class, data, settings, message):
    with pytest.raises(InputError, match=message):
        make(trainer_class, data=data(), **settings)
