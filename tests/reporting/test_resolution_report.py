"""The report, the card, metrics.json and `explain` of resolved data."""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import hf_hub_download

import hf_clsp
from hf_clsp.core.votes import Votes
from hf_clsp.plumbing.label_tables import labels_column, votes_column
from hf_clsp.plumbing.tables import sets_column, with_columns
from tests.support.data import CLASSES, blobs
from tests.support.hub_cards import card_errors
from tests.support.pages import Page

VOTERS = ("ann", "bob", "<b>spam</b>")


@pytest.fixture(scope="module")
def voted():
    """Two voters who are mostly right, and one who always says the first class. In row 0 all three are wrong."""
    data, rng = blobs(), np.random.default_rng(3)
    truth = np.array(data["label"])
    labels = np.where(rng.random((120, 3)) < 0.75, truth[:, None], rng.integers(4, size=(120, 3)))
    labels[:, 2], labels[0] = 0, (truth[0] + 1) % 4
    rows, voters = np.divmod(np.arange(360), 3)
    votes = Votes(rows, voters, labels.ravel(), np.full(360, np.nan), VOTERS, 120, 4)
    data = data.add_column("id", [f"item-{row}" for row in range(120)])
    return with_columns(data, votes_column(votes, CLASSES), sets_column("candidates", votes.to_sets(), CLASSES))


def written(folder):
    manifest = json.loads(Path(folder, "default/metrics.json").read_text())
    return Page(f"{folder}/default/report.html"), Path(folder, "README.md").read_text(), manifest


def test_the_report_and_the_card_say_what_was_resolved(voted, cli):
    result = hf_clsp.resolve(voted)
    page, card, manifest = written(result.save("out"))
    headings = ["What happened", "What to do next", "Rows to look at", "Voters", "Classes", "Curves and details"]
    assert sorted(headings, key=page.text.rindex) == headings
    assert f"Right labels {result.metrics['accuracy']:.1%}" in page.text
    assert "Noisy votes." in page.text
    assert "is not a probability" in page.text
    outside = page.text.partition("Labels that nobody proposed")[2].partition("Other doubtful rows")[0]
    assert 0 < outside.count("item-") == min(len(result.outside_sets), 10)
    assert all(f"item-{row} row {row} " in outside for row in result.outside_sets[: 10 * (outside.count("item-") < 10)])
    assert "Estimated accuracyHabits <b>spam</b> 120" in page.text
    assert manifest["resolution"] == result.metrics
    assert "only ranks the rows" in card
    assert f"| Overruled | {len(result.overruled)} |" in card
    assert "Not pruned." in card
    assert not card_errors(card)
    assert cli("explain", "out", "--row", 0) == asdict(result.explain(0))


def test_a_resolved_folder_is_pushed_with_its_report(voted, hub, repo_id, cli):
    result = hf_clsp.resolve(voted)
    hf_clsp.push(result.save("out"), repo_id)
    assert cli("explain", repo_id, "--row", 5) == asdict(result.explain(5))
    assert "Resolved labels" in Page(hf_hub_download(repo_id, "default/report.html", repo_type="dataset")).text


def test_after_an_audit_the_confidence_is_called_a_probability(voted):
    drawn = np.arange(120) % 2 == 1
    answers = np.where(drawn, voted["label"], -1)
    data = with_columns(voted, *(labels_column(name, answers, CLASSES) for name in ("label", "checked_label")))
    result = hf_clsp.resolve(data.add_column("audit_drawn", drawn.tolist()))
    page, card, manifest = written(result.save("out"))
    assert "of 60 audited rows" in page.text
    assert "Chance that it is right" in page.text
    assert not any(f"item-{row} " in page.text for row in np.flatnonzero(drawn))
    assert "calibrated on 60 audited rows" in card
    assert manifest["answers"]["answered_rows"] == 60

    hf_clsp.save(result.dataset.select(range(100)), "subset")
    page, card, manifest = written("subset")
    assert "Edited data." in page.text
    assert "only ranks the rows" in card
    assert not manifest["resolution"]["calibrated"]


def test_pruning_uses_the_votes_where_the_bare_sets_show_nothing(voted):
    result = hf_clsp.prune(voted)
    assert result.metrics["beta"] > 0.5 > hf_clsp.prune(voted.remove_columns("candidate_votes")).metrics["beta"]
    assert result.metrics["alpha"] <= 0.05
    assert "vote_share" in result.explain(1).candidates[0]


@pytest.mark.parametrize(("first", "second"), [("prune", "resolve"), ("resolve", "prune")])
def test_one_step_after_the_other_leaves_both_described(voted, cli, first, second):
    flags = {"prune": ["--coverage", 0.5], "resolve": []}
    steps = {first: cli(first, hf_clsp.save(voted, "data"), *flags[first], "--out", "first")}
    steps[second] = cli(second, "first", *flags[second], "--out", "out")
    page, card, manifest = written("out")
    assert manifest["metrics"]["beta"] == steps["prune"]["beta"] > 0
    assert manifest["resolution"]["accuracy"] == steps["resolve"]["accuracy"]
    assert "edited" not in card + page.text.lower()
    assert "### Resolved labels" in card
    assert "### What pruning did" in card
    assert "chosen cut" in page.text
    facts = cli("explain", "out", "--row", 0)
    assert ("resolved_label" in facts, "pruning" in facts, "resolving" in facts) == (
        (True, True, False) if second == "resolve" else (False, False, True)
    )
