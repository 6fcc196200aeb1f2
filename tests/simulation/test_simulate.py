import pytest
from datasets import ClassLabel, Dataset, DatasetDict, List

import hf_clsp
from tests.support.data import CLASSES, blob_splits, blobs, typed_dataset
from tests.support.resolved_rows import resolved


def test_train_gets_seeded_sets_and_other_splits_their_true_label():
    data = blob_splits(with_sets=False)
    simulated = hf_clsp.simulate(data, "uniform:0.5", seed=3)
    assert simulated["train"].features["candidates"] == List(ClassLabel(names=CLASSES))
    assert all(row["label"] in row["candidates"] for row in simulated["train"])
    assert simulated["test"]["candidates"][:] == [[label] for label in data["test"]["label"]]
    assert simulated["train"][:] == hf_clsp.simulate(data["train"], "uniform:0.5", seed=3)[:]
    assert simulated["train"][:] != hf_clsp.simulate(data["train"], "uniform:0.5", seed=4)[:]
    assert "candidates" not in data["train"].column_names


def test_simulating_over_pruned_data_forgets_the_old_sets():
    pruned = hf_clsp.prune(DatasetDict(train=blobs(), valid=blobs(9, seed=2)), k=5, tau=1).dataset
    again = hf_clsp.prune(hf_clsp.simulate(pruned, "uniform:0"), k=5, tau=1)
    assert again.metrics["mean_candidates_before"] == 1
    assert again.dataset["valid"][:] == pruned["valid"][:]


def test_sets_that_are_to_be_replaced_need_not_be_valid(cli):
    typed_dataset([[0], [1]], [[0], []], [0, 1]).to_parquet("old.parquet")
    assert cli("build", "old.parquet", "--simulate", "uniform:1", "--out", "out")["mean_candidates_before"] == 4
    coarse = hf_clsp.prune(blob_splits()).dataset.map(lambda row: {"kind": "ab"[row["label"] // 2]})
    again = hf_clsp.simulate(coarse, "uniform:0", label_column="kind")
    assert all(row["candidates"] == [row["source_label"] // 2] for split in again.values() for row in split)


def test_another_label_column_stays_beside_label():
    simulated = hf_clsp.simulate(Dataset.from_dict({"breed": ["pug", "akita"]}), "uniform:0", label_column="breed")
    assert simulated[:] == {"breed": ["pug", "akita"], "label": [1, 0], "candidates": [[1], [0]]}


def test_every_training_row_needs_a_true_label():
    with pytest.raises(hf_clsp.InputError, match="'label', row 1 of split 'train' has no true label"):
        hf_clsp.simulate(typed_dataset([[0], [1]], labels=[0, -1]), "uniform:0.4")
    with pytest.raises(hf_clsp.InputError, match=r"--label-column .* 'embedding'"):
        hf_clsp.simulate(typed_dataset([[0], [1]]), "uniform:0.4")


def test_votes_and_resolved_labels_do_not_outlive_their_sets():
    data = DatasetDict(train=resolved(), test=resolved())
    for changes in ({"simulation": "uniform:0"}, {"simulation": None, "noise": 0.5}):
        for split in hf_clsp.simulate(data, **changes).values():
            assert split.column_names == ["embedding", "candidates", "label", "checked_label"]
    same_sets = hf_clsp.simulate(resolved(), None, imbalance=1)
    assert "candidate_votes" in same_sets.column_names


def test_answers_about_other_classes_are_set_aside():
    simulated = hf_clsp.simulate(resolved().add_column("kind", list("aba")), "uniform:0", label_column="kind")
    assert simulated["source_checked_label"][:] == [None, 2, None]
    assert "checked_label" not in simulated.column_names
