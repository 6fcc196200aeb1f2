import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from datasets import DatasetDict

import hf_clsp
from hf_clsp import InputError
from hf_clsp.core.methods import TRAINING_METHODS
from hf_clsp.dataset.label_tables import read_votes
from hf_clsp.experiments import compare as comparing
from hf_clsp.resolving.majority import majority_labels
from hf_clsp.training import CcTrainer
from hf_clsp.training import train as training
from tests.support.data import blob_splits, blobs, snapshot, vectors_of, written
from tests.support.training import checked

QUICK = ["--methods", "cc", "--epochs", 2, "--seeds", 1]


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    result, folder = hf_clsp.prune(blob_splits(rows=60, rate=0.7), coverage=0.5), tmp_path_factory.mktemp("data")
    result.save(folder, "mild")
    result.reprune(coverage=0.9).save(folder, "bold")
    return result.dataset, folder


@pytest.fixture
def pruned(stored):
    shutil.copytree(stored[1], "data")
    return stored[0]


def voted(rows=48):
    """Three voters, each of whom answers at random in two rows of five."""
    data, rng = blobs(rows), np.random.default_rng(5)
    truth = np.array(data["label"])
    votes = {f"annotator_{n}": np.where(rng.random(rows) < 0.6, truth, rng.integers(4, size=rows)) for n in range(3)}
    return hf_clsp.load(votes | {"embedding": vectors_of(data), "label": truth}, votes=True)["train"]


@pytest.fixture
def runs(monkeypatch):
    started, run = [], training._run
    monkeypatch.setattr(training, "_run", lambda *args: started.append(args[1].method) or run(*args))
    return started


def test_each_arm_is_the_run_that_train_would_make(pruned):
    facts = hf_clsp.compare(pruned, methods="proden", model="mlp", epochs=1, seeds=2, seed=4)
    kinds = {"original": (pruned, "original_candidates"), "pruned": (pruned, None)}
    kinds["true labels"] = (hf_clsp.simulate(pruned, "uniform:0"), None)
    assert [each["arm"] for each in facts["results"]] == list(kinds)
    for result, (data, column) in zip(facts["results"], kinds.values(), strict=True):
        alone = [hf_clsp.train(data, "m", model="mlp", epochs=1, seed=s, candidates_column=column) for s in (4, 5)]
        for measure in ("test_accuracy", "transductive_accuracy"):
            values = [each[measure] for each in alone]
            assert result[measure] == {"mean": np.mean(values), "std": np.std(values, ddof=1), "values": values}
    assert len({each["transductive_accuracy"]["mean"] for each in facts["results"]}) == 3


@pytest.mark.usefixtures("pruned")
def test_configs_stand_side_by_side_and_only_what_is_missing_is_trained(cli, runs):
    words, before = ["compare", "data", "--configs", "mild,bold", *QUICK, "--out", "out"], snapshot("data")
    facts = cli(*words)
    assert [kind["name"] for kind in facts["arms"]] == ["original", "mild", "bold", "true labels"]
    assert json.loads(Path("out/comparison.json").read_text()) | {"out": "out"} == facts
    assert Path("out/comparison.html").read_text().count("<polyline") == 8
    next(Path("out/.runs").glob("*.json")).write_text('{"cut sh')
    assert cli(*words, "--methods", "CC, proden")["results"][:4] == facts["results"]
    assert runs == ["cc"] * 5 + ["proden"] * 4
    assert snapshot("data") == before


@pytest.mark.usefixtures("pruned")
def test_the_arm_of_true_labels_can_be_skipped(cli, runs):
    facts = cli("compare", "data", *QUICK, "--skip-true-labels")
    assert ([kind["name"] for kind in facts["arms"]], len(runs)) == (["original", "pruned"], 2)
    assert facts["measures"] == ["test_accuracy", "transductive_accuracy"]


def test_configs_with_other_features_get_arms_of_their_own(pruned, capsys):
    other = pruned.map(lambda row: {"embedding": row["embedding"][::-1]})
    whole = pruned.map(lambda row: {"candidates": row["original_candidates"] or row["candidates"]})
    facts = hf_clsp.compare({"a": pruned, "b": other, "c": whole}, methods="cc", epochs=1, seeds=1)
    names = ["original (a)", "original (b)", "a", "b", "true labels (a)", "true labels (b)"]
    assert [kind["name"] for kind in facts["arms"]] == names
    assert [kind["baseline"] for kind in facts["arms"]] == [None, None, *names[:2] * 2]
    assert "No label has been pruned from 'c'" in capsys.readouterr().err


def test_several_datasets_pruned_or_not_are_each_compared_as_they_would_be_alone(cli, pruned, runs, tmp_path):
    (tmp_path / "secret").mkdir()
    blobs(40).remove_columns("label").to_parquet(bare := tmp_path / "secret/data.parquet")
    facts = cli("compare", "data", bare, "--skip-true-labels", *QUICK, "--out", "out")["datasets"]
    assert {name: ([kind["name"] for kind in each["arms"]], each["measures"][0]) for name, each in facts.items()} == {
        "data": (["original", "pruned"], "test_accuracy"),
        "data (2)": (["original"], "covering_rate"),
    }
    same = {"folder": "out", "methods": "cc", "epochs": 2, "seeds": 1, "skip_true_labels": True}
    assert hf_clsp.compare(bare, **same) == facts["data (2)"]
    assert hf_clsp.compare(datasets={"data": pruned, "data (2)": bare}, **same) == {"datasets": facts}
    assert len(runs) == 3

    table = pd.read_csv("out/comparison.csv").set_index(["dataset", "labels", "measure"])
    assert table["mean"].to_dict() == {
        (name, result["arm"], measure): pytest.approx(result[measure]["mean"])
        for name, each in facts.items()
        for result in each["results"]
        for measure in each["measures"]
    }
    assert "covering rate (\\%) on data (2)" in Path("out/comparison.tex").read_text()
    assert not any(b"secret" in file.read_bytes() for file in Path("out").glob("comparison.*"))


def test_a_file_of_votes_needs_no_step_before(cli):
    rows = pd.DataFrame(vectors_of(data := blobs(40))).add_prefix("x").assign(label=data["label"][:])
    rows[["annotator_0", "annotator_1", "annotator_2"]] = np.random.default_rng(0).integers(4, size=(40, 3))
    rows.to_csv("votes.csv", index=False)
    facts = cli("compare", "votes.csv", "--votes", "--folds", 2, *QUICK)
    assert [kind["name"] for kind in facts["arms"]] == ["original", "majority", "true labels"]
    assert facts["measures"][0] == "test_accuracy"


def test_all_means_every_method(monkeypatch):
    asked = []
    monkeypatch.setattr(comparing.Comparison, "_measure", lambda self, data: asked.extend(data.plans))
    hf_clsp.compare(blob_splits(), methods="cc, All")
    assert asked == list(TRAINING_METHODS)


@pytest.mark.parametrize("given", [{}, {"datasets": {}}, {"datasets": ["a"]}, {"data": "a", "datasets": {"b": "b"}}])
def test_either_data_or_named_datasets_are_needed(given):
    with pytest.raises(InputError, match="Give either data, or several by name"):
        hf_clsp.compare(**given)


def test_other_test_rows_are_measured_anew(pruned, runs):
    for test in (pruned["test"], pruned["test"].select(range(9))):
        hf_clsp.compare(DatasetDict(train=pruned["train"], test=test), methods="cc", epochs=1, seeds=1)
    assert len(runs) == 6


def test_without_true_labels_it_uses_the_held_out_measures_and_says_so(cli):
    hf_clsp.prune(blobs().remove_columns("label"), coverage=0.5).save("data")
    printed = cli.text("compare", "data", *QUICK)
    assert "They are not accuracies" in printed
    assert [line for line in printed.splitlines() if "(%)" in line] == [
        "Covering rate (%):",
        "Approximated accuracy (%):",
    ]
    assert "108 rows" in printed
    assert "true labels" not in printed.split("(%)", 1)[1]


def test_the_majority_and_the_resolved_labels_are_compared(runs):
    data = DatasetDict(train=hf_clsp.resolve(voted()).dataset, test=voted(30))
    facts = hf_clsp.compare(data, epochs=2, seeds=1)
    results = {each["arm"]: each for each in facts["results"]}
    assert (list(results), facts["model"]) == (["original", "majority", "resolved", "true labels"], "auto")
    assert runs == ["proden", "proden", "resolved", "proden"]
    alone = hf_clsp.train(data, "model", epochs=2)
    assert results["resolved"]["test_accuracy"]["values"] == [alone["test_accuracy"]]
    assert results["resolved"]["settings"] == alone["settings"]
    assert (hf_clsp.compare(data, epochs=2, seeds=1), len(runs)) == (facts, 5)

    # With one label in each row, the transductive accuracy is that of the labels.
    named = hf_clsp.compare(data, methods="cc", model="linear", epochs=1, seeds=1, skip_true_labels=True)["results"]
    truth = data["train"]["label"][:]
    labels = majority_labels(read_votes(data["train"])), data["train"]["resolved_label"][:]
    assert [each["transductive_accuracy"]["mean"] for each in named[1:]] == [
        np.mean(np.equal(x, truth)) for x in labels
    ]


def test_nothing_of_a_folds_held_out_rows_reaches_its_training(monkeypatch):
    def folds_of(rows):
        seen.clear()
        data = hf_clsp.resolve(hf_clsp.prune(rows, coverage=0.6).dataset, within_sets=True).dataset
        facts = hf_clsp.compare(data, model="linear", epochs=1, folds=2, skip_true_labels=True)
        return facts, list(seen)

    seen, measure, rows = [], comparing.measure_run, voted().add_column("number", range(48))
    monkeypatch.setattr(comparing, "measure_run", lambda splits, *rest: seen.append(splits) or measure(splits, *rest))
    facts, before = folds_of(rows)
    assert [(each["arm"], len(each["test_accuracy"]["values"])) for each in facts["results"]] == [
        (kind, 2) for kind in ("original", "pruned", "majority", "resolved")
    ]
    held = before[0]["held out"]["number"][:]
    assert sorted(held + before[4]["held out"]["number"][:]) == list(range(48))
    assert all(row["resolved_label"] in row["original_candidates"] for row in before[3]["train"])
    assert before[0]["train"]["candidates"][:] != before[1]["train"]["candidates"][:]

    # Other features, and answers, in the first fold's held-out rows.
    moved = rows.map(lambda row: {"embedding": row["embedding"][:: -1 if row["number"] in held else 1]})
    _, after = folds_of(checked(moved, dict.fromkeys(held, 0), rows.features["label"].names))
    for first, second in zip(before[:4], after[:4], strict=True):
        assert first["train"][:] == second["train"].select_columns(first["train"].column_names)[:]
    assert before[7]["train"]["resolved_beliefs"][:] != after[7]["train"]["resolved_beliefs"][:]


def test_without_a_test_split_it_points_to_folds_which_need_no_true_labels_either(cli, pruned):
    hf_clsp.save(pruned["train"], "labelled")
    assert cli("compare", "labelled", *QUICK, "--skip-true-labels")["held_out"]
    assert "--folds" in cli.err
    printed = cli.text("compare", "labelled", *QUICK, "--skip-true-labels", "--folds", 2)
    assert all(text in printed for text in ("Test accuracy (%)", "over 2 folds", "30 rows"))
    facts = hf_clsp.compare(pruned["train"].remove_columns("label"), methods="cc", epochs=1, folds=2)
    assert (facts["measures"], facts["rows"]) == (["covering_rate", "approximated_accuracy"], 30)
    with pytest.raises(InputError, match="does not record how it was pruned"):
        hf_clsp.compare(pruned["train"].to_pandas(), folds=2)


def test_a_trainer_of_the_users_own_is_compared_under_its_name_and_is_never_reused(cli, pruned, runs, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    written("own_method.py", "from hf_clsp.training import PicoTrainer\nclass MineTrainer(PicoTrainer): pass")
    words = ["data", "--epochs", 1, "--seeds", 1, "--skip-true-labels", "--set", "learning_rate=0.2"]
    facts = cli(
        "compare",
        *words,
        "--methods",
        "cc,own_method:MineTrainer",
        "--set",
        "mine.temperature=0.3",
        "--set",
        "CC.lr=0.5",
    )
    found = [
        (each["method"], each["settings"]["learning_rate"], each["settings"].get("temperature"))
        for each in facts["results"]
    ]
    assert found[::2] == [("cc", 0.5, None), ("mine", 0.2, 0.3)]
    mine, settings = sys.modules["own_method"].MineTrainer, {"lr": 0.2, "mine.temperature": 0.3, "cc.lr": 0.5}
    again = hf_clsp.compare(pruned, methods=["cc", mine], epochs=1, seeds=1, settings=settings, skip_true_labels=True)
    assert (again["results"], runs) == (facts["results"], ["cc"] * 2 + ["mine"] * 4)
    assert cli("train", "data", "--method", "own_method:MineTrainer", "--epochs", 1, "--out", "m")["method"] == "mine"
    with pytest.raises(InputError, match="Two of the methods are called 'cc'"):
        hf_clsp.compare(pruned, methods=["cc", type("CcTrainer", (CcTrainer,), {})])


def test_the_table_stays_in_the_card_and_on_the_hub_until_its_data_is_replaced(cli, pruned, hub, repo_id):
    for _ in range(2):
        facts = cli("compare", "data", *QUICK, "--add-to-card")
    hf_clsp.push(hf_clsp.save(blobs(5), "data", "bold"), repo_id)
    row = f"| cc | {100 * facts['results'][0]['test_accuracy']['mean']:.1f} |"
    assert hub.dataset(repo_id).files["README.md"].decode().count(row) == 1
    hf_clsp.push(hf_clsp.save(blobs(5), "data", "mild"), repo_id)
    assert row not in Path("data/README.md").read_text() + hub.dataset(repo_id).files["README.md"].decode()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("data --methods cc,prodn", "Unknown training method 'prodn'"),
        ("data --configs mild,wild", "no config 'wild'"),
        ("data --methods json:JSONDecoder", "JSONDecoder is not a training method"),
        ("data --methods cc,pico --set temperature=1", "write it as METHOD.NAME"),
        ("data --set pico.temperature=1", "is for the method 'pico', but only 'cc', 'proden' will run"),
        ("data --folds 1", "number of folds"),
        ("data --folds 40", "40 folds need at least 80 rows"),
        ("data --seeds 0", "number of seeds"),
        ("data --out data", "already holds other files"),
        ("copied --add-to-card", "needs a folder that hf-clsp wrote"),
        ("whole data --folds 40", "Dataset 'data': 40 folds need at least 80 rows"),
        ("data missing.mat", "Dataset 'missing.mat': "),
        ("data data --names a,a", "a different name for each source, with commas between: 2 in all"),
        ("data --simulate uniform:0.5 --add-to-card", "describes the stored sets"),
        ("whole.parquet --add-to-card", "needs a folder that hf-clsp wrote"),
    ],
)
@pytest.mark.usefixtures("pruned")
def test_mistakes_are_named_before_any_training(cli, runs, words, message):
    if words.startswith("whole"):
        hf_clsp.save(blobs(), "whole")
        blobs().to_parquet("whole.parquet")
    shutil.copytree("data/mild", "copied")
    assert message in cli.fails("compare", *words.split())
    assert runs == []
