"""A user's own scorer, and what any scorer may see."""

import shutil
import sys
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest

import hf_clsp
from hf_clsp import InputError
from hf_clsp.core.entries import Scores
from hf_clsp.core.votes import Votes
from hf_clsp.dataset.label_tables import labels_column, votes_column
from hf_clsp.dataset.tables import with_columns
from hf_clsp.pruning.scorer import Scorer
from tests.support.data import CLASSES, blobs

WARNING = "Made-up <b>warning</b>."


class NearestMean(Scorer):
    def score(self, data):
        self.saw = data
        mask = data.sets.to_mask()
        means = mask.T @ data.embeddings / mask.sum(axis=0)[:, None]
        return -np.linalg.norm(data.embeddings[:, None] - means, axis=2)


class Talkative(NearestMean):
    def score(self, data):
        values = super().score(data)
        return Scores(values, {"distance": -values}, coverage=0.25, measures={"mood": 1}, warnings=[WARNING])


def returning(value):
    return type("Fixed", (Scorer,), {"score": lambda self, data: value(data)})


def answered(data, answers, drawn=()):
    checked = np.full(len(data), -1)
    checked[list(answers)] = list(answers.values())
    data = with_columns(data, labels_column("checked_label", checked, CLASSES))
    return data.add_column("audit_drawn", np.isin(np.arange(len(data)), drawn).tolist())


def test_every_target_works_with_a_users_scorer():
    result = hf_clsp.prune(blobs(), method=NearestMean())
    assert result.settings["method"].endswith(":NearestMean")
    assert result.metrics["beta"] > 0.5 > 0.05 > result.metrics["alpha"]
    assert result.reprune(coverage=0.3).metrics["beta"] == pytest.approx(0.3, abs=0.01)
    assert 0 < result.reprune(max_error=0.05).choice["alpha_bound"] <= 0.05
    assert result.reprune(tau=0.5).metrics == hf_clsp.prune(blobs(), tau=0.5).metrics
    assert hf_clsp.sweep(blobs(), method=NearestMean(), coverage=1)["results"][0]["beta"] == 1


def test_a_scorers_coverage_parts_and_warnings_reach_the_user():
    result = hf_clsp.prune(blobs(), method=Talkative)
    assert result.choice == {"by": "automatic", "coverage": 0.25, "mood": 1}
    best = result.explain(3).candidates[0]
    assert best["distance"] == -best["score"] > 0
    assert WARNING in str(result)
    result.save("out")
    assert "Made-up &lt;b&gt;warning" in Path("out/default/report.html").read_text()
    assert "Talkative" in Path("out/README.md").read_text()


def test_a_stored_folder_never_imports_its_scorer(cli, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("lowest_first.py").write_text(
        "from hf_clsp.pruning.scorer import Scorer\n"
        "class Mine(Scorer):\n    def score(self, data):\n        return data.sets.values\n"
    )
    result = hf_clsp.prune(blobs(), method="lowest_first:Mine", coverage=0.5)
    result.save("out")
    del sys.modules["lowest_first"]
    assert cli("explain", "out", "--row", 3) == asdict(result.explain(3))
    shutil.rmtree("out/default/.cache")
    assert "--method module:Class" in cli.fails("explain", "out", "--row", 3)
    assert "lowest_first" not in sys.modules
    assert cli("explain", "out", "--row", 3, "--method", "lowest_first.py:Mine") == asdict(result.explain(3))
    del sys.modules["lowest_first"]


@pytest.mark.parametrize(
    ("method", "message"),
    [
        (object(), "object is not a scorer"),
        (Scorer, "define `score"),
        (returning(lambda data: None), "is NoneType, and not an array"),
        (returning(lambda data: np.ones(7)), r"shape \(7,\).*120 rows × 4 classes"),
        (returning(lambda data: np.full((120, 4), np.nan)), "is nan for class . of row 0"),
        (returning(lambda data: Scores(np.ones((120, 4)), coverage=2)), "from 0 to 1, not 2"),
        (returning(lambda data: Scores(np.ones((120, 4)), {"kept": np.ones((120, 4))})), "'kept'"),
        (type("Greedy", (NearestMean,), {"order": lambda self, data, scores, ties: scores.values}), "every label"),
    ],
)
def test_a_faulty_scorer_is_refused(method, message):
    with pytest.raises(InputError, match=message):
        hf_clsp.prune(blobs(), method=method)


def test_a_scorer_sees_votes_and_a_reviews_answers_but_not_an_audits():
    votes = Votes(np.array([4]), np.array([0]), np.array([2]), np.array([np.nan]), ("ann",), 120, 4)
    data = with_columns(answered(blobs(), {0: 1, 5: 2}, drawn=[5]), votes_column(votes, CLASSES))
    hf_clsp.prune(data, method=(scorer := NearestMean()), coverage=0.1)
    assert (scorer.saw.votes.voter_names, scorer.saw.class_names) == (("ann",), CLASSES)
    assert scorer.saw.answers.tolist() == [1] + [-1] * 119


@pytest.mark.parametrize("method", ["adaptive", NearestMean])
def test_a_reviews_answer_is_never_removed_and_never_counts_in_a_bound(method):
    data = blobs()
    false = {row: label for row in range(20) for label in data[row]["candidates"] if label != data[row]["label"]}
    result = hf_clsp.prune(answered(data, false), method=method, coverage=1)
    assert [result.dataset[row]["candidates"] for row in false] == [[label] for label in false.values()]
    assert result.reprune(max_error=0.1).choice["audited_rows"] == 120 - len(false)
    assert result.reprune(tau=1).metrics == hf_clsp.prune(data, tau=1).metrics


def test_a_reviews_answers_teach_the_other_rows():
    data = blobs()
    hidden = data.map(lambda row: {"candidates": [0, 1] if row["label"] < 2 else [2, 3]})
    answers = dict(enumerate(data["label"][:24]))
    assert hf_clsp.prune(answered(hidden, answers), coverage=1).metrics["alpha"] < 0.05
    audited = hf_clsp.prune(answered(hidden, answers, drawn=range(24)), coverage=1, ties="exact")
    assert audited.metrics == hf_clsp.prune(hidden, coverage=1, ties="exact").metrics


def test_stored_scores_are_not_reused_after_new_answers(cli):
    cli("prune", hf_clsp.save(data := blobs(), "data"), "--coverage", 1, "--out", "out")
    row = next(row for row in range(120) if len(data[row]["candidates"]) > 1)
    false = next(label for label in data[row]["candidates"] if label != data[row]["label"])
    cli("prune", hf_clsp.save(answered(data, {row: false}), "data"), "--coverage", 1, "--out", "out")
    best = cli("explain", "out", "--row", row)["candidates"][0]
    assert (best["class"], best["belief"], best["reason"]) == (CLASSES[false], 1, "a person's answer")
