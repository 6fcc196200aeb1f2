import shutil
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest

import hf_clsp
from tests.support.data import CLASSES, TESTS, blobs, named_sets, snapshot, typed_dataset


def test_the_votes_the_cut_and_the_neighbours_of_a_worked_example():
    vectors = [[np.cos(angle), np.sin(angle)] for angle in (0, 0.1, 0.2, 3)]
    data = typed_dataset(vectors, [[0, 1, 2, 3], [0, 1], [0, 2], [3]], [0, 0, 0, 3])
    explanation = hf_clsp.prune(data, k=2, tau=0.6).explain(row=0)
    assert [(each["class"], each["down_votes"], each["kept"], each["reason"]) for each in explanation.candidates] == [
        ("cat", 0, True, "the row's best"),
        ("dog", 1, True, "tied at the cut"),
        ("bird", 1, True, "tied at the cut"),
        ("fish", 2, False, "among the most down-voted"),
    ]
    assert explanation.cut == {"tau": 0.6, "ties": "keep", "gamma": 2, "down_votes": 1}
    assert [(each["row"], each["candidates"]) for each in explanation.neighbours] == [
        (1, ["cat", "dog"]),
        (2, ["cat", "bird"]),
    ]
    assert explanation.neighbours[1]["similarity"] == pytest.approx(np.cos(0.2))
    assert "Row 0 kept 3 of its 4 labels." in str(explanation)


def test_the_beliefs_and_the_cut_account_for_every_set():
    result = hf_clsp.prune(blobs(40), coverage=0.6)
    for row, kept in enumerate(named_sets(result.dataset)):
        explanation = result.explain(row)
        best, *others = explanation.candidates
        above = [each["class"] for each in others if each["belief"] > explanation.cut["belief"]]
        assert sorted([best["class"], *above], key=CLASSES.index) == kept


@pytest.mark.parametrize("setting", [{}, {"k": 7, "tau": 0.5, "ties": "exact", "seed": 3}], ids=str)
def test_the_command_agrees_with_the_result_whatever_became_of_the_cache(cli, monkeypatch, setting):
    result, cache = hf_clsp.prune(blobs(), **setting), Path("out/default/.cache/evidence.npz")
    result.save("out")
    hf_clsp.prune(blobs(seed=1), **setting).save("other")
    with monkeypatch.context() as patch:
        patch.delattr("hf_clsp.neighbours.cache.find_neighbours")
        assert cli("explain", "out", "--row", 7) == asdict(result.explain(7))
    for spoil in (
        lambda: shutil.copy("other/default/.cache/evidence.npz", cache),
        lambda: cache.write_bytes(cache.read_bytes()[:500]),
        cache.unlink,
    ):
        spoil()
        assert cli("explain", "out", "--row", 7) == asdict(result.explain(7))
        assert "found again" in cli.err


def test_a_folder_of_the_first_release_is_explained_and_left_alone(cli):
    folder = shutil.copytree(TESTS / "stored/v1/dataset", "stored")
    before, train = snapshot(folder), hf_clsp.load(folder, "pruned")["train"]
    facts = cli("explain", folder, "--source-config", "pruned", "--row", 1)
    assert {each["class"] for each in facts["candidates"] if each["kept"]} == set(named_sets(train)[1])
    assert snapshot(folder) == before
    assert "no pruning to explain" in cli.fails("explain", folder, "--source-config", "original", "--row", 1)
    for row in (-1, len(train)):
        assert f"from 0 to {len(train) - 1}" in cli.fails("explain", folder, "--source-config", "pruned", "--row", row)
