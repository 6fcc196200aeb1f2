"""The report, the card, metrics.json and `explain` of resolved data."""

import json
import re
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import hf_hub_download

import hf_clsp
from hf_clsp.core.votes import Votes
from hf_clsp.dataset.label_tables import labels_column, votes_column
from hf_clsp.dataset.provenance import provenance_of, record
from hf_clsp.dataset.tables import sets_column, with_columns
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
    headings = ["Can I trust this?", "Contents:", "What happened", "Voters", "Classes", "Rows to look at", "Curves"]
    assert sorted(headings, key=page.text.rindex) == headings
    assert f"Right labels {result.metrics['accuracy']:.1%}" in page.text
    assert "Noisy votes." in page.text
    assert "Chance that it is right, estimated" in page.text
    outside = page.text.partition("Labels that nobody proposed")[2].partition("Other doubtful rows")[0]
    assert 0 < outside.count("item-") == min(len(result.outside_sets), 10)
    assert all(f"item-{row} row {row} " in outside for row in result.outside_sets[: 10 * (outside.count("item-") < 10)])
    assert page.table_after("How reliable each voter seems")[0][:2] == ["<b>spam</b>", "120"]
    assert manifest["resolution"] == result.metrics
    assert "is an estimate" in card
    assert f"| Overruled | {len(result.overruled)} |" in card
    assert "Not pruned." in card
    assert not card_errors(card)
    assert cli("explain", "out", "--row", 0) == asdict(result.explain(0))


@pytest.mark.parametrize("has_truth", [True, False])
def test_the_worst_of_200_voters_and_77_classes_come_first_and_the_counts_agree(crowd, has_truth):
    page = Page(
        hf_clsp.save(crowd.dataset.remove_columns([] if has_truth else ["label"]), "out") / "default/report.html"
    )
    top = page.text.partition("Contents:")[0]
    voters, classes = page.table_after("How reliable each voter seems"), page.table_after("How each class fares")
    assert "Voter “worker199@" in top
    assert voters[0][0].startswith("worker199@")
    assert (voters[-1][:2], len(page.table_after("Show the other 185 voters"))) == (["All 200 voters", "3,080"], 185)
    assert f"Class “{classes[0][0][:20]}" in top
    assert ("Not measured yet." in top) == ("hf-clsp audit DIR" in page.text) != has_truth
    assert "hf-clsp review DIR" in top
    if has_truth:
        right = np.bincount(crowd.dataset["label"], np.equal(crowd.dataset["label"], crowd.dataset["resolved_label"]))
        assert classes[0][5].endswith(f" {right.min():.0f} of 10")
    else:
        assert float(classes[0][4].strip(">%")) < float(classes[-1][4].strip(">%"))

    counts = np.array([line[1:4] for line in classes], dtype=int)
    assert np.array_equal(counts[:, 0], counts[:, 1] + counts[:, 2])
    assert (
        counts[:-1].sum(axis=0).tolist()
        == counts[-1].tolist()
        == [770, 770 - (overruled := len(crowd.overruled)), overruled]
    )
    said = re.findall(
        r"(\d+) rows(?: got a label that did not have|, the label is not the one with) the most", page.text
    )
    assert set(said) == {str(overruled)}


def test_blank_audit_rows_are_in_the_first_screen(voted):
    drawn = np.arange(120) % 2 == 1
    answers = np.where(drawn & (np.arange(120) > 10), voted["label"], -1)
    data = with_columns(voted, *(labels_column(name, answers, CLASSES) for name in ("label", "checked_label")))
    result = hf_clsp.resolve(data.add_column("audit_drawn", drawn.tolist()))
    top = written(result.save("out"))[0].text.partition("Contents:")[0]
    assert f"About {result.metrics['accuracy']:.1%} of the labels are right, or more. An audit of 60 random rows" in top
    assert "Left blank and counted as wrong: 5." in top
    assert "What do I do next? Answer the 5 rows left blank" in top


def test_a_guess_at_the_missing_labels_gives_way_to_a_measurement_and_to_resolving(voted):
    guess = "About 9% of the sets seem to lack their true label. `hf-clsp resolve` can also choose another."
    cases = {"guessed": voted.remove_columns("label"), "measured": voted}
    cases["resolved"] = hf_clsp.resolve(cases["guessed"]).dataset
    for name, data in cases.items():
        splits = {"train": hf_clsp.prune(data, k=5, tau=1).dataset}
        splits = record(splits, "pruning", provenance_of(splits)["pruning"] | {"warnings": [guess]})
        text = written(hf_clsp.save(splits["train"], name))[0].text
        assert ("About 9% of the sets" in text) == (name == "guessed")
        assert text.count("Missing true labels.") == (name != "resolved")


def test_a_resolved_folder_is_pushed_with_its_report(voted, hub, repo_id, cli):
    result = hf_clsp.resolve(voted)
    hf_clsp.push(result.save("out"), repo_id, voter_names=True)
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
    assert ", estimated" not in page.text
    assert "audit" not in page.text.partition("Noisy votes.")[2].partition("Voters")[0]
    assert not any(f"item-{row} " in page.text for row in np.flatnonzero(drawn))
    assert "calibrated on 60 audited rows" in card
    assert manifest["answers"]["answered_rows"] == 60

    hf_clsp.save(result.dataset.select(range(100)), "subset")
    page, card, manifest = written("subset")
    assert "Edited data." in page.text
    assert "is an estimate" in card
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
    assert "this pruning" in page.text
    facts = cli("explain", "out", "--row", 0)
    assert ("resolved_label" in facts, "pruning" in facts, "resolving" in facts) == (
        (True, True, False) if second == "resolve" else (False, False, True)
    )
