"""Trainer's ways to choose a checkpoint or settings go by held-out candidate sets, and never by true labels."""

from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from transformers import EarlyStoppingCallback

from hf_clsp import InputError
from hf_clsp.training import CcTrainer, PicoTrainer, ProdenTrainer, RecordsTrainer
from tests.support.data import blobs
from tests.support.training import everything, make, trained

ROWS, TEST = blobs(120, rate=0.3), blobs(40, seed=1)
BEST = {"load_best_model_at_end": True, "eval_strategy": "epoch", "save_strategy": "epoch"}


def with_wrong_labels(rows):
    return rows.map(lambda row: {"label": (row["label"] + 1) % 4}, features=rows.features, keep_in_memory=True)


@pytest.mark.parametrize("trainer_class", [ProdenTrainer, RecordsTrainer])
@pytest.mark.parametrize("evaluated", [None, TEST, {"a": TEST, "b": blobs(20, seed=2)}], ids=["none", "one", "two"])
def test_early_stopping_ends_with_the_best_checkpoint(trainer_class, evaluated):
    trainer = make(trainer_class, "linear", ROWS, evaluated, num_train_epochs=30, choose_by="covering_rate", **BEST)
    trainer.add_callback(EarlyStoppingCallback(early_stopping_patience=2))
    trainer.train()
    rates = [entry["eval_covering_rate"] for entry in trainer.state.log_history if "eval_covering_rate" in entry]
    assert len(rates) == np.argmax(rates) + 3 == trainer.state.epoch < 30
    best = load_file(Path(trainer.state.best_model_checkpoint, "model.safetensors"))
    torch.testing.assert_close(dict(trainer.model.state_dict()), best)
    assert trainer.evaluate()["eval_covering_rate"] == max(rates)
    assert trainer.results()["chosen_epoch"] == len(rates) - np.argmax(rates[::-1])


def test_early_stopping_goes_on_while_the_model_learns_and_the_covering_rate_stands_still():
    trainer = make(ProdenTrainer, "linear", ROWS, num_train_epochs=8, load_best_model_at_end=True)
    trainer.add_callback(EarlyStoppingCallback(early_stopping_patience=2))
    trainer.train()
    rates = [entry["eval_covering_rate"] for entry in trainer.state.log_history if "eval_covering_rate" in entry]
    assert np.argmax(rates) + 3 < trainer.state.epoch == 8


def test_a_resumed_run_stops_where_an_unbroken_one_does():
    def run(checkpoint=None):
        settings = BEST | {"choose_by": "covering_rate", "num_train_epochs": 30}
        trainer = make(ProdenTrainer, "linear", ROWS, **settings)
        trainer.add_callback(EarlyStoppingCallback(early_stopping_patience=3))
        trainer.train(checkpoint)
        return trainer

    unbroken = run()
    last, per_epoch = unbroken.state.global_step, unbroken.run_size.steps_per_epoch
    resumed = run(f"run/checkpoint-{last - per_epoch}")
    assert resumed.state.global_step == last < 30 * per_epoch
    torch.testing.assert_close(resumed.model.state_dict(), unbroken.model.state_dict())


def test_early_stopping_without_evaluations_is_refused():
    trainer = make(CcTrainer, "linear", ROWS, choose_by="covering_rate")
    trainer.add_callback(EarlyStoppingCallback())
    with pytest.raises(InputError, match="Set load_best_model_at_end"):
        trainer.train()


@pytest.mark.parametrize(
    ("settings", "every"),
    [
        ({}, 4),
        ({"eval_strategy": "epoch"}, 4),
        ({"save_strategy": "no"}, 4),
        ({"save_strategy": "best"}, 4),
        ({"save_steps": 3}, 3),
        ({"eval_steps": 3}, 3),
        ({"eval_strategy": "steps", "eval_steps": 3}, 3),
        ({"eval_strategy": "steps", "eval_steps": 3, "save_steps": 300, "save_total_limit": 1}, 3),
    ],
)
def test_the_best_model_is_loaded_however_it_is_asked_for(settings, every):
    settings = {"save_strategy": "steps", "metric_for_best_model": "approximated-accuracy"} | settings
    trainer = trained(CcTrainer, "linear", ROWS, load_best_model_at_end=True, feature_noise=20, **settings)
    scores = {e["step"]: e[name] for e in trainer.state.log_history if (name := "eval_approximated_accuracy") in e}
    assert list(scores) == list(range(every, 13, every))
    assert trainer.state.best_model_checkpoint == f"run/checkpoint-{max(scores, key=scores.get)}"
    assert trainer.evaluate()[name] == max(scores.values())


def test_the_best_checkpoint_does_not_depend_on_true_labels():
    settings = BEST | {"metric_for_best_model": "eval_approximated_accuracy"}
    right = trained(CcTrainer, "linear", ROWS, TEST, **settings)
    wrong = trained(CcTrainer, "linear", with_wrong_labels(ROWS), with_wrong_labels(TEST), **settings)
    assert everything(right) == everything(wrong)
    assert right.evaluate()["eval_accuracy"] > wrong.evaluate()["eval_accuracy"]
    assert "eval_covering_rate" not in right.evaluate(blobs(20, seed=3))


def test_a_trial_is_the_run_that_its_settings_give():
    def space(trial):
        return {
            "num_train_epochs": trial.suggest_int("num_train_epochs", 5, 5),
            "queue_size": trial.suggest_int("queue_size", 16, 16),
            "learning_rate": trial.suggest_float("learning_rate", 0.02, 0.02),
        }

    def objective(metrics):
        seen.append((set(metrics), trainer.method_state, trainer.run_size))
        return metrics["eval_approximated_accuracy"]

    seen, trainer = [], make(PicoTrainer, data=ROWS, eval_dataset=TEST, choose_by="covering_rate")
    before = trainer.fingerprint()
    best = trainer.hyperparameter_search(space, objective, n_trials=2)
    alone = trained(PicoTrainer, data=ROWS, choose_by="covering_rate", **best.hyperparameters)
    assert best.objective == alone.results()["by_epoch"][-1]["approximated_accuracy"]
    assert [each[0] for each in seen] == [{"eval_covering_rate", "eval_approximated_accuracy"}] * 2
    assert seen[-1][2] == alone.run_size
    torch.testing.assert_close(seen[-1][1], alone.method_state)
    assert trainer.fingerprint() == before


def test_a_trial_that_diverges_fails_alone():
    def search(*rates):
        def space(trial):
            return {"learning_rate": trial.suggest_float("learning_rate", rates[trial.number], rates[trial.number])}

        return make(CcTrainer, "mlp", ROWS, choose_by="covering_rate").hyperparameter_search(space, n_trials=len(rates))

    assert search(1e30, 0.05, 1e30)[:3] == ("1", *search(0.05)[1:3])
    with pytest.raises(InputError, match="Every trial diverged"):
        search(1e30, 1e30)


def test_the_default_search_varies_the_settings_that_matter():
    trainer = make(PicoTrainer, data=ROWS, choose_by="covering_rate", num_train_epochs=1)
    best = trainer.hyperparameter_search(n_trials=2)
    assert set(best.hyperparameters) == {"learning_rate", "weight_decay", "feature_noise", "contrastive_weight"}
    assert trainer.hyperparameter_search(n_trials=2) == best


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        ({"choose_by": None}, {}, "needs choose_by"),
        ({}, {"compute_objective": lambda metrics: metrics["eval_accuracy"]}, "cannot read 'eval_accuracy'"),
        ({}, {"hp_space": lambda trial: {"learning_rat": 0.1}}, "cannot set 'learning_rat'"),
        ({}, {"direction": "minimize"}, "Leave out direction"),
        ({}, {"backend": "ray"}, "runs on Optuna"),
    ],
)
def test_a_search_that_is_refused(settings, arguments, message):
    trainer = make(CcTrainer, "linear", ROWS, TEST, **{"choose_by": "covering_rate"} | settings)
    with pytest.raises(InputError, match=message):
        trainer.hyperparameter_search(n_trials=1, **arguments)
