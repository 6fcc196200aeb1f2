"""Under its defaults, what sets each method apart changes the result. Nothing here sets a method's own settings,
except to switch that part off."""

from functools import cache

import numpy as np
import pytest
import torch
from transformers import AutoModel

from hf_clsp import training
from hf_clsp.training.methods import find_trainer, solar
from tests.support.data import as_lists, blobs, typed_dataset, vectors_of
from tests.support.training import make, trained

DATA = blobs(96)


def run(method, data=DATA, **settings):
    return trained(find_trainer(method), data=data, **{"num_train_epochs": 10, "save_strategy": "no"} | settings)


@cache
def weights_under_defaults(method):
    return run(method).model.state_dict()


def long_tail(seed):
    rng = np.random.default_rng(seed)
    labels = np.repeat(np.arange(4), [150, 30, 10, 10])
    mask = (rng.random((200, 4)) < 0.3) | np.eye(4, dtype=bool)[labels]
    return typed_dataset(4 * np.eye(8)[labels] + rng.normal(size=(200, 8)), as_lists(mask), labels.tolist())


@pytest.mark.parametrize(
    ("method", "other"),
    [
        *((method, {"consistency": True}) for method in ("cc", "proden", "lws", "lwc", "cavl")),
        ("lws", {"beta": 0}),
        ("lwc", {"beta": 0}),
        ("pico", {"contrastive_weight": 0}),
        ("pico", {"key_momentum": 1}),
        ("pico", {"phi_start": 1, "phi_end": 1}),
        ("cr", {"consistency_weight": 0}),
        ("able", {"contrastive_weight": 0}),
        ("idgp", {"beta": 0}),
        ("idgp", {"auxiliary_learning_rate": 0}),
        ("solar", {"prior_rate": 0, "first_prior_rate": 0}),
        ("solar", {"eta": 0}),
        ("records", {"feature_momentum": 1}),
        ("papi", {"alignment_weight": 0}),
        ("alim", {"mix_weight": 0}),
    ],
    ids=str,
)
def test_a_part_moves_the_model(method, other):
    """By far more than rounding would: the runs draw the same random numbers."""
    start = make(data=DATA).model.state_dict()
    with_it, without = weights_under_defaults(method), run(method, **other).model.state_dict()
    layers = ("hidden.0.weight", "classifier.weight")
    assert max((with_it[name] - without[name]).norm() / (with_it[name] - start[name]).norm() for name in layers) > 0.005


@pytest.mark.parametrize("method", ["pico", "alim", "papi"])
def test_prototypes_part_the_classes_and_the_weights_find_the_truth(method):
    state = run(method, model="mlp", num_train_epochs=30).method_state
    assert state["prototypes"].norm(dim=1) == pytest.approx(1)
    assert (state["prototypes"] @ state["prototypes"].T).fill_diagonal_(0).max() < 0.9
    assert state["weights"][range(96), DATA["label"][:]].mean() > 0.8
    assert state.get("queue_labels", torch.zeros(1)).min() >= 0


def test_pop_removes_most_false_labels_and_few_true_ones():
    trainer = run("pop", model="mlp")
    before, after = trainer.candidate_table(), trainer.method_state["working_sets"]
    assert after.sum() - 96 < 0.5 * (before.sum() - 96)
    assert not (after & ~before).any()
    assert after[range(96), DATA["label"][:]].float().mean() > 0.97


def test_solar_finds_the_long_tail_and_transports_labels_to_it(monkeypatch):
    def spy(masked, prior, power):
        targets = transport(masked, prior, power)
        plain = masked**power / (masked**power).sum(dim=1, keepdim=True)
        distances.append([(each.mean(dim=0) - prior).abs().sum().item() for each in (targets, plain)])
        return targets

    distances, transport = [], solar.transport
    monkeypatch.setattr(solar, "transport", spy)
    prior = run("solar", long_tail(0)).method_state["prior"]
    assert prior.tolist() == pytest.approx([0.75, 0.15, 0.05, 0.05], abs=0.12)
    transported, untransported = np.mean(distances, axis=0)
    assert transported < untransported / 2


def test_solars_second_stage_starts_afresh_but_for_the_prior():
    trained(training.SolarTrainer, num_train_epochs=5, save_strategy="epoch")
    first, restarted = make(training.SolarTrainer, num_train_epochs=5), make(training.SolarTrainer, num_train_epochs=5)
    restarted._load_from_checkpoint("run/checkpoint-4")
    torch.testing.assert_close(restarted.model.state_dict(), first.model.state_dict())
    same = {name for name, tensor in first.method_state.items() if tensor.equal(restarted.method_state[name])}
    assert same == {"weights", "queue", "queued"}
    assert torch.load("run/checkpoint-4/optimizer.pt")["state"] == {}


def test_records_saves_and_predicts_with_its_correction():
    data = long_tail(0)
    trainer = run("records", data, save_strategy="steps")
    trainer.save_model("saved")
    expected = trainer.predict(data).predictions
    for model in (AutoModel.from_pretrained("saved"), AutoModel.from_pretrained("run/checkpoint-70"), trainer.model):
        logits = model.eval()(embedding=torch.tensor(vectors_of(data))).logits.detach()
        assert logits.numpy() == pytest.approx(expected, abs=1e-4)
    # The model had learned to favour the head class, and the corrected one favours none at the mean feature.
    unadjusted = make(training.RecordsTrainer, data=data)
    unadjusted._load_from_checkpoint("run/checkpoint-70")
    chances = [each.model.classifier(trainer.method_state["feature_mean"]).softmax(0) for each in (unadjusted, trainer)]
    assert chances[0][0] > 0.5
    assert chances[1].tolist() == pytest.approx([0.25] * 4, abs=1e-4)


def test_alim_recovers_true_labels_that_the_sets_lack():
    lacking = list(range(0, 200, 25))
    data = blobs(200).map(
        lambda row, n: {"candidates": [(row["label"] + 1) % 4] if n in lacking else row["candidates"]},
        with_indices=True,
    )
    truth = [data["label"][n] for n in lacking]
    assert run("alim", data).method_state["weights"][lacking, truth].mean() > 0.4
    assert run("alim", data, noise_rate=0).method_state["weights"][lacking, truth].max() == 0


def test_idgps_second_network_starts_as_another_and_learns_the_sets():
    fresh = make(training.IdgpTrainer)
    assert not fresh.auxiliary["flip_model"].hidden[0].weight.equal(fresh.model.hidden[0].weight)
    flips = run("idgp").method_state["flips"]
    is_true = torch.eye(4, dtype=torch.bool)[DATA["label"][:]]
    assert flips[is_true].mean() > flips[~is_true & (flips > 0)].mean() + 0.1


@pytest.mark.parametrize("method", ["cr", "idgp", "pop", "solar", "papi", "alim"])
def test_ramps_and_warm_ups_scale_with_the_run(method):
    def phases(epochs):
        args = make(find_trainer(method), num_train_epochs=epochs).args
        own = {name: value for name, value in vars(args).items() if name.endswith("_epochs") and value}
        return np.array([value for name, value in own.items() if name != "num_train_epochs"])

    assert phases(10).sum() < 10
    assert (phases(40) >= 3 * phases(10)).all()
