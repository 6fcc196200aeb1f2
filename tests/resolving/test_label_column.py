"""What a label column means, from the file to the export."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from datasets import load_dataset
from sklearn.datasets import load_digits

import hf_clsp
from hf_clsp.core.beliefs import Beliefs
from hf_clsp.dataset.label_tables import read_votes
from hf_clsp.dataset.tables import has_given_labels
from hf_clsp.resolving.given_labels import given_scores
from hf_clsp.sources.load import read_any
from tests.support.data import blobs, written
from tests.support.votes import CLASSES, Crowd

NAMES = np.array([*CLASSES, None])


def table(rows=300, seed=0, wrong=0.1):
    """A frame as a user has it, and its true labels."""
    crowd = Crowd(rows, seed)
    frame = pd.DataFrame(crowd.features(6), columns=[f"x{number}" for number in range(8)])
    return frame.assign(id=range(rows), label=NAMES[crowd.voter(1 - wrong)]), NAMES[crowd.truth]


def with_few_labels(frame, truth, count=40):
    return frame.assign(label=np.where(np.arange(len(frame)) < count, truth, None))


def saved(frame, name="data.csv"):
    return written(name, frame.to_csv(index=False))


def answer(sheet, truth):
    lines = pd.read_csv(sheet, dtype=str, keep_default_na=False)
    rows = lines["row"].astype(int).to_numpy()
    lines.assign(label=truth[rows]).to_csv(sheet, index=False)
    return rows


@pytest.mark.parametrize("column", ["label", "category"])
def test_a_lone_label_column_is_one_voter_whose_mistakes_come_first(cli, column):
    frame, truth = table()
    is_wrong = (frame["label"] != truth).to_numpy()
    facts = cli("resolve", saved(frame.rename(columns={"label": column})), "--out", "out")
    assert "so they are checked" in cli.err
    card = Path("out", "README.md").read_text()
    assert "`label` counted as one voter" in card
    assert "| `label` | The label that the row came with" in card
    assert (facts["accuracy"], facts["majority_accuracy"]) == (None, None)
    assert set(facts["doubtful"]["train"]) == set(np.flatnonzero(is_wrong))

    cli("export", "out", "--out", "labels.csv")
    exported = pd.read_csv("labels.csv")
    assert list(exported["label"]) == list(frame["label"])
    assert list(exported["resolved_label"]) == list(truth)
    assert list(exported["label_changed"]) == list(is_wrong)
    assert exported["given_label_score"][is_wrong].max() < 0.5 < exported["given_label_score"][~is_wrong].min()
    assert "candidates" not in exported

    cli("review", "out", "--rows", 15, "--out", "review.csv")
    rows = answer("review.csv", truth)
    assert is_wrong[rows].all()
    assert exported["given_label_score"][rows].is_monotonic_increasing
    assert cli("review", "out", "--read", "review.csv", "--out", "out")["accuracy"] is None

    again = cli("resolve", "labels.csv", "--out", "again")
    assert [voter["name"] for voter in again["voters"]] == ["given_label"]
    assert (again["accuracy"], again["overruled"]) == (None, facts["overruled"])


def test_a_loaded_label_column_has_no_twin_and_follows_an_edit():
    frame, truth = table()
    result = hf_clsp.resolve(hf_clsp.load(frame.rename(columns={"label": "intent"})))
    assert (result.metrics["accuracy"], [voter.name for voter in result.voters]) == (None, ["given_label"])
    corrected = result.dataset["train"].map(lambda row: {"label": row["resolved_label"]})
    assert (len(result.overruled), hf_clsp.resolve(corrected).overruled) == ((frame["label"] != truth).sum(), [])


@pytest.mark.parametrize("column", ["label", "target"])
def test_small_whole_numbers_beside_a_label_are_features_unless_they_agree_with_it(column):
    crowd = Crowd(200)
    pixels = (
        pd.DataFrame(load_digits().data[:200].astype(int))
        .add_prefix("pixel_")
        .assign(**{column: load_digits().target[:200]})
    )
    survey = pd.DataFrame(crowd.rng.integers(2, size=(200, 3)), columns=["smokes", "married", column])
    for frame in (pixels, survey):
        assert has_given_labels(read_any(frame, any_labels=True)["train"])
    voters = pd.DataFrame({name: crowd.voter(0.8) for name in ("ana", "ben", "cem")}).assign(label=crowd.truth)
    assert read_votes(read_any(voters, any_labels=True)["train"]).voter_names == ("ana", "ben", "cem")
    assert has_given_labels(read_any(voters, any_labels=True, labels_as="voter")["train"])


def test_a_text_that_occurs_twice_makes_no_table_of_votes():
    texts = [f"This is what customer number {number} wrote to us" for number in [*range(19), 0]]
    frame = table(20)[0]
    data = {"text": texts, "label": list(frame["label"]), "embedding": frame.filter(like="x").to_numpy()}
    assert hf_clsp.resolve(data).metrics["rows"] == 20


def test_doubtful_test_rows_are_listed_and_never_changed_or_learnt_from():
    (train, _), (test, truth) = table(), table(80, seed=1)
    result = hf_clsp.resolve({"train": train, "test": test})
    assert set(result.doubtful["test"]) == set(np.flatnonzero(test["label"] != truth))
    assert f"Split 'test' has {len(result.doubtful['test'])} doubtful labels" in repr(result)
    rows = result.to_pandas("test")
    assert list(rows["label"]) == list(test["label"])
    assert "resolved_label" not in rows
    assert not rows["label_changed"].any()
    other = hf_clsp.resolve({"train": train, "test": test.assign(label="cat")})
    assert np.array_equal(other.probabilities, result.probabilities)


def test_an_audit_measures_given_labels_and_leaves_them_as_they_came(cli):
    frame, truth = table()
    cli("resolve", saved(frame), "--out", "out")
    assert "audit" in cli.fails("prune", "out", "--max-error", 0.05, "--out", "pruned")
    assert cli("audit", "out", "--rows", 100, "--out", "audit.csv")["rows_to_label"] == 100
    answer("audit.csv", truth)
    facts = cli("audit", "out", "--read", "audit.csv", "--out", "out")
    assert facts["majority_accuracy"] < 0.97 < facts["accuracy"]
    # Plain `load_dataset` has no provenance.
    stored = load_dataset("out")["train"]
    assert stored.features["label"].int2str(list(stored["label"])) == list(frame["label"])
    assert hf_clsp.resolve(stored).metrics["majority_accuracy"] == facts["majority_accuracy"]


def test_a_push_keeps_the_columns_and_their_meaning(hub, repo_id):
    result = hf_clsp.resolve(table(60)[0].rename(columns={"label": "category"}))
    result.push_to_hub(repo_id)
    pushed = load_dataset(repo_id)["train"]
    assert {"category", "label", "given_label_score"} <= set(pushed.column_names)
    assert has_given_labels(pushed)


def test_simulating_takes_given_labels_as_the_truth(cli):
    cli("resolve", saved(table()[0]), "--out", "out")
    for source in ("data.csv", "out"):
        facts = cli("prune", source, "--simulate", "uniform:0.4", "--tau", 0.5, "--out", "pruned")
        assert facts["labelled_rows"] == 300


def test_a_label_that_a_row_does_not_list_gets_its_share_of_the_rest():
    beliefs = Beliefs(np.array([[0, 1]] * 3), np.array([[0.6, 0.2]] * 3, np.float32), 6)
    assert given_scores(beliefs, np.array([1, 5, -1])) == pytest.approx([0.2, 0.05, np.nan], nan_ok=True)


def test_labels_in_some_rows_are_trusted_and_teach_the_rest_and_are_no_audit(cli):
    frame, truth = table()
    facts = cli("resolve", saved(with_few_labels(frame, truth, 100)), "--out", "out")
    assert "100 of 300 training rows have a label" in cli.err
    assert (facts["accuracy"], facts["calibrated"]) == (None, False)
    cli("export", "out", "--out", "labels.csv")
    exported = pd.read_csv("labels.csv")
    assert exported["checked_label"].equals(exported["label"])
    assert np.mean(exported["resolved_label"] == truth) > 0.97
    assert "has 0 audited rows" in cli.fails("resolve", "out", "--min-accuracy", 0.8, "--out", "sure")
    assert "audit" in cli.fails("prune", "out", "--max-error", 0.1, "--out", "sure")
    assert cli("prune", "out", "--out", "pruned")["alpha"] is None

    doubted = cli("resolve", saved(with_few_labels(frame, frame["label"], 250)), "--labels-as", "voter", "--out", "new")
    assert set(doubted["doubtful"]["train"]) == set(np.flatnonzero((frame["label"] != truth)[:250]))


def test_trusted_labels_show_which_voters_are_good_unless_they_only_measure():
    crowd = Crowd(400)
    leader = crowd.voter(0.3)
    frame = crowd.dataset(
        [crowd.voter(0.95), *(np.where(crowd.rng.random(400) < 0.7, leader, crowd.voter(0.3)) for _ in "ab")]
    )
    frame = with_few_labels(frame.to_pandas(), NAMES[crowd.truth], 100)
    trusted, measured = hf_clsp.resolve(frame), hf_clsp.resolve(frame, labels_as="truth")
    right, unaided = (each.to_pandas()["resolved_label"] == NAMES[crowd.truth] for each in (trusted, measured))
    assert right[:100].all()
    assert right[100:].mean() > unaided[100:].mean() + 0.1
    assert measured.metrics["accuracy"] == pytest.approx(unaided[:100].mean())
    assert np.array_equal(measured.probabilities, hf_clsp.resolve(frame.drop(columns="label")).probabilities)
    assert "checked_label" not in hf_clsp.resolve(hf_clsp.load(frame, labels_as="truth")).dataset["train"].features
    with pytest.raises(hf_clsp.InputError, match="first read"):
        hf_clsp.resolve(trusted.dataset, labels_as="truth")


def test_a_corrected_file_replaces_its_trusted_labels_but_no_answer_of_a_review(cli):
    frame, truth = table()
    few = with_few_labels(frame, truth)
    cli("resolve", saved(few), "--out", "out")
    few.loc[0, "label"], few.loc[1, "label"] = next(name for name in CLASSES if name != truth[0]), None
    cli("resolve", saved(few), "--out", "out")
    cli("review", "out", "--rows", 3, "--out", "review.csv")
    answer("review.csv", truth)
    cli("review", "out", "--read", "review.csv", "--out", "out")

    assert "holds 3 answers" in cli.fails("resolve", saved(with_few_labels(frame, truth)), "--out", "out")
    cli("resolve", "data.csv", "--answers", "out", "--out", "out")
    checked = hf_clsp.resolve("out").to_pandas()["checked_label"].dropna()
    assert list(checked) == list(truth[checked.index])
    assert len(checked) == 43


def test_a_folder_that_was_stored_with_some_true_labels_still_measures_with_them(cli, tmp_path):
    data = blobs().map(lambda row, number: {"label": row["label"] if number < 50 else -1}, with_indices=True)
    hf_clsp.save(data, "stored")
    assert "labels_as" not in json.dumps(json.loads((tmp_path / "stored/default/metrics.json").read_text()))
    assert cli("resolve", "stored", "--out", "out")["labelled_rows"] == 50
    assert hf_clsp.prune(load_dataset("stored")).metrics["labelled_rows"] == 50
    assert hf_clsp.prune(data).metrics["labelled_rows"] == 0
    assert hf_clsp.prune(data, labels_as="truth").metrics["labelled_rows"] == 50


@pytest.mark.parametrize("count", [300, 20])
def test_train_takes_a_label_column(cli, count):
    (train, truth), (test, _) = table(), table(80, seed=1, wrong=0)
    saved(train if count == 300 else with_few_labels(train, truth, count), "data/train.csv")
    saved(test, "data/test.csv")
    facts = cli("train", "data", "--model", "linear", "--epochs", 20, "--out", "model")
    assert (facts["method"], facts["transductive_accuracy"]) == ("resolved", None)
    assert facts["test_accuracy"] > 0.95


def test_a_notebook_shows_the_likeliest_mistakes():
    result = hf_clsp.resolve(table()[0])
    assert re.findall(r"<th>(\d+)</th>", result._repr_html_()) == list(map(str, result.doubtful["train"][:5]))
