"""`compare --search` tunes every method alike, without true labels, and goes on after a stop."""

import json
import math
from pathlib import Path

import pytest
from datasets import DatasetDict

import hf_clsp
from hf_clsp import InputError
from hf_clsp.experiments import search as searching
from hf_clsp.experiments.search import best_trial, search
from hf_clsp.training.plan import plan_training
from tests.support.data import blobs

ROWS = blobs(80, rate=0.4)
PLAN = plan_training(method="cc", epochs=2)


def searched(rows=ROWS, count=3, folder="kept", plan=PLAN):
    return search(rows, plan, count, "approximated_accuracy", Path(folder))


def test_a_search_reads_no_true_label():
    wrong = ROWS.map(lambda row: {"label": (row["label"] + 1) % 4}, features=ROWS.features, keep_in_memory=True)
    found = searched()
    assert found == searched(wrong, folder="other")
    assert found["trials"][0]["settings"] == {}
    assert len({trial["score"] for trial in found["trials"]}) == 3


def test_a_stopped_search_ends_as_an_unbroken_one(monkeypatch):
    # Optuna's sampler learns from the earlier trials only after eight of them.
    plan = plan_training(method="cc", epochs=1)
    unbroken, hold_trial, held = searched(count=13, folder="unbroken", plan=plan), searching._hold_trial, []

    def stop_once(trainer, ranges, earlier):
        held.append(len(earlier))
        if len(held) == 13:
            raise KeyboardInterrupt
        return hold_trial(trainer, ranges, earlier)

    monkeypatch.setattr(searching, "_hold_trial", stop_once)
    with pytest.raises(KeyboardInterrupt):
        searched(count=13, plan=plan)
    assert searched(count=13, plan=plan) == unbroken
    assert held == [*range(13), 12]


@pytest.mark.parametrize("seed", [0, 1])
def test_a_few_trials_cover_every_range(seed):
    tried = [trial["settings"] for trial in searched(count=5, plan=plan_training(epochs=1, seed=seed))["trials"][1:]]
    noise = sorted(each["feature_noise"] for each in tried)
    rates = sorted(math.log(each["learning_rate"] / 0.01, 30) for each in tried)
    # One in each quarter of its range, whose ends count: a value is rounded to two digits.
    assert noise == pytest.approx([1 / 8, 3 / 8, 5 / 8, 7 / 8], abs=1 / 8 + 1e-9)
    assert rates == pytest.approx([1 / 8, 3 / 8, 5 / 8, 7 / 8], abs=1 / 8 + 1e-9)


def test_the_defaults_stay_unless_a_trial_beats_them_by_more_than_chance():
    def trials(*scores):
        return [{"score": score, "error": 0.02 * bool(place)} for place, score in enumerate(scores)]

    assert best_trial(trials(0.80, 0.81, 0.7, None)) == 0
    assert best_trial(trials(0.80, 0.81, 0.85, 0.83)) == 2
    assert best_trial(trials(None, 0.1)) == 1


def test_a_trial_that_diverges_does_not_end_the_search():
    plan = plan_training(method="cc", model="mlp", epochs=3, settings={"learning_rate": 1e30})
    assert [trial["score"] for trial in searched(count=2, plan=plan)["trials"]] == [None, None]


def test_a_comparison_trains_with_what_it_chose_and_records_that(cli, monkeypatch):
    monkeypatch.setattr(searching, "best_trial", lambda trials: 1)
    hf_clsp.prune(DatasetDict(train=ROWS, test=blobs(20, seed=1)), k=5, tau=0.6).save("pruned")
    flags = ("--methods", "cr", "--epochs", 1, "--seeds", 2, "--weight-decay", 0.02, "--skip-true-labels")
    cli("compare", "pruned", *flags, "--search", 2, "--choose-by", "approximated-accuracy", "--out", "table")
    facts = json.loads(Path("table/comparison.json").read_text())
    assert (facts["search"], facts["choose_by"], len(facts["results"])) == (2, "approximated_accuracy", 2)
    for result in facts["results"]:
        (found,) = result["searches"]
        assert set(found["settings"]) == {"learning_rate", "consistency_weight", "feature_noise"}
        assert result["settings"] == result["settings"] | found["settings"] | {"weight_decay": 0.02, "choose_by": None}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"search": 1}, "The number of trials"),
        ({"search": 2, "choose_by": "accuracy"}, "Choose from 'covering_rate'"),
        ({"choose_by": "covering_rate"}, "Give both"),
        ({"search": 2, "model": "auto"}, "tunes itself"),
        ({"search": 2, "settings": {"learning_rate": 0.1, "weight_decay": 0, "feature_noise": 0}}, "Leave one"),
    ],
)
def test_a_search_that_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        hf_clsp.compare(hf_clsp.prune(ROWS, k=5, tau=0.6).dataset, methods="cc", **arguments)
