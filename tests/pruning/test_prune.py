import numpy as np
import pytest
from datasets import Dataset, DatasetDict
from hypothesis import given, settings
from hypothesis import strategies as st

import hf_clsp
from hf_clsp import InputError
from hf_clsp.pruning import apply
from tests.support.data import CLASSES, as_lists, blob_splits, blobs, oracle_cases, typed_dataset


def sets_of(result):
    return result.dataset["candidates"][:]


@pytest.mark.parametrize(("given", "expected"), oracle_cases("clsp"))
def test_oracle(given, expected):
    data = typed_dataset(given["features"], as_lists(given["candidates"]), given["labels"], classes=list("abcde"))
    result = hf_clsp.prune(data, k=given["k"], tau=given["tau"])
    assert sets_of(result) == as_lists(expected["candidates_after"])
    assert result.dataset["original_candidates"][:] == data["candidates"][:]
    assert (result.metrics["alpha"], result.metrics["beta"]) == pytest.approx((expected["alpha"], expected["beta"]))


@settings(max_examples=20)
@given(st.lists(st.none() | st.integers(-1, 3), min_size=30, max_size=30), st.sampled_from(["keep", "exact"]))
def test_true_labels_change_nothing(labels, ties):
    data = blobs(30).remove_columns("label")
    relabelled = typed_dataset(data["embedding"][:], data["candidates"][:], labels)
    assert sets_of(hf_clsp.prune(relabelled, k=4, tau=0.5, ties=ties)) == sets_of(
        hf_clsp.prune(data, k=4, tau=0.5, ties=ties)
    )


@settings(max_examples=10)
@given(st.permutations(CLASSES), st.sampled_from(["keep", "exact"]))
def test_renaming_classes_renames_the_result(names, ties):
    data = blobs(30)
    named = [[names[label] for label in row] for row in data["candidates"]]
    result = hf_clsp.prune(
        Dataset.from_dict({"embedding": data["embedding"][:], "candidates": named}), k=2, tau=0.5, ties=ties
    )
    found = [set(result.dataset.features["candidates"].feature.int2str(row)) for row in sets_of(result)]
    assert found == [{names[label] for label in row} for row in sets_of(hf_clsp.prune(data, k=2, tau=0.5, ties=ties))]


def test_only_train_is_pruned_and_all_splits_share_features():
    data = DatasetDict(blob_splits() | {"valid": blobs(20, seed=5)})
    pruned = hf_clsp.prune(data, k=5, tau=1).dataset
    assert (
        pruned["valid"]["candidates"][:] == pruned["valid"]["original_candidates"][:] == data["valid"]["candidates"][:]
    )
    assert pruned["test"]["candidates"][:] == [[label] for label in data["test"]["label"]]
    assert pruned["train"]["candidates"][:] != data["train"]["candidates"][:]
    assert pruned["train"].features == pruned["test"].features == pruned["valid"].features


def test_the_input_is_not_changed():
    data = blobs().with_format("numpy")
    data.add_faiss_index("embedding")
    before = (data.data.table, data.info.copy(), data.format, data.list_indexes())
    result = hf_clsp.prune(data, k=5, tau=1)
    assert (data.data.table, data.info, data.format, data.list_indexes()) == before
    assert result.dataset.list_indexes() == []


def test_shuffled_and_selected_rows_are_taken_as_they_appear():
    data = blobs().shuffle(seed=1).select(range(10, 90))
    result = hf_clsp.prune(data, k=5, tau=1)
    assert result.dataset[:] == hf_clsp.prune(Dataset.from_dict(data[:], features=data.features), k=5, tau=1).dataset[:]


def test_pruning_again_starts_from_the_original_sets_unless_told_otherwise():
    bold = hf_clsp.prune(blobs(), k=5, tau=1)
    assert sets_of(hf_clsp.prune(bold.dataset, k=5, tau=0.2)) == sets_of(hf_clsp.prune(blobs(), k=5, tau=0.2))
    assert sets_of(hf_clsp.prune(bold.dataset, tau=0, candidates_column="candidates")) == sets_of(bold)


def test_a_new_tau_needs_no_new_search(monkeypatch):
    expected = hf_clsp.prune(blobs(), k=5, tau=0.2, ties="exact")
    first = hf_clsp.prune(blobs(), k=5, tau=1)
    first_sets = sets_of(first)
    monkeypatch.delattr(Dataset, "add_faiss_index")
    second = first.reprune(tau=0.2, ties="exact")
    assert (sets_of(second), second.metrics, second.settings) == (
        sets_of(expected),
        expected.metrics,
        expected.settings,
    )
    assert sets_of(first) == first_sets != sets_of(second)


@pytest.mark.parametrize("ties", ["keep", "exact"])
def test_the_batch_size_changes_nothing(monkeypatch, ties):
    whole = sets_of(hf_clsp.prune(blobs(), k=3, tau=0.5, ties=ties))
    monkeypatch.setattr(apply, "_ROWS_PER_BATCH", 7)
    assert sets_of(hf_clsp.prune(blobs(), k=3, tau=0.5, ties=ties)) == whole


def test_duplicates_vote_on_each_other():
    data = typed_dataset([[1, 0]] * 3, [[0, 1], [0, 2], [0, 3]])
    assert sets_of(hf_clsp.prune(data, k=2, tau=1)) == [[0]] * 3


def test_defaults_are_the_papers_for_real_sets():
    assert hf_clsp.prune(blobs(), method="clsp").settings == {
        "method": "clsp",
        "k": 5,
        "tau": 0.1,
        "ties": "keep",
        "seed": 0,
    }


@pytest.mark.parametrize("edit", [lambda labels: [0, 1, 2, 3], lambda labels: labels[-1:]], ids=["wider", "narrower"])
def test_an_edit_of_the_sets_is_dropped_only_when_asked(edit):
    pruned = hf_clsp.prune(blobs(), k=5, tau=0.3).dataset
    edited = pruned.map(lambda row: {"candidates": edit(row["candidates"])})
    with pytest.raises(hf_clsp.InputError, match="would lose that edit"):
        hf_clsp.prune(edited, k=5)
    for column in ("candidates", "original_candidates"):
        assert (
            hf_clsp.prune(edited, k=5, candidates_column=column).dataset["original_candidates"][:] == edited[column][:]
        )


def test_an_edit_of_a_folders_sets_is_not_written_over(cli):
    blobs().to_parquet("data.parquet")
    cli("build", "data.parquet", "--out", "built")
    built = hf_clsp.load("built")
    hf_clsp.save(built.map(lambda row: {"candidates": row["candidates"][:2]}), "built")
    assert "would lose that edit" in cli.fails("prune", "built", "--k", 5, "--out", "built")


def test_a_filter_is_no_edit_of_the_sets(capsys):
    hf_clsp.prune(hf_clsp.prune(blobs(), k=5, tau=1).dataset.select(range(50)), k=5)
    assert "starts again from 'original_candidates'" in capsys.readouterr().err


def test_embeddings_of_zeros_are_pointed_out(capsys):
    hf_clsp.prune(typed_dataset([[1, 0], [0, 0], [0, 1]], [[0, 1]] * 3), k=1)
    assert "all zeros, the first in row 1" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 120}, "at most 119"),
        ({"k": 0}, "k must be a whole number of at least 1"),
        ({"k": 2.5}, "k must be a whole number"),
        ({"tau": 1.5}, "from 0 to 1, not 1.5"),
        ({"tau": -0.1}, "from 0 to 1"),
        ({"tau": np.nan}, "from 0 to 1"),
        ({"ties": "drop"}, "'keep', 'exact'"),
        ({"method": "magic"}, "'clsp'"),
        ({"seed": -1}, "seed"),
    ],
)
def test_bad_settings(options, message):
    with pytest.raises(InputError, match=message):
        hf_clsp.prune(blobs(), **options)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: blobs().to_iterable_dataset(), "not IterableDataset"),
        (lambda: DatasetDict(test=blobs()), "no 'train' split, only 'test'"),
        (lambda: blobs().select([]), "no rows"),
        (lambda: blobs(with_sets=False), "no column 'candidates'.*--simulate"),
        (lambda: blobs().remove_columns("embedding"), "no column 'embedding', and no images, texts or numbers"),
    ],
)
def test_unusable_data(make, message):
    with pytest.raises(InputError, match=message):
        hf_clsp.prune(make())


@pytest.mark.parametrize("seed", [0, 1])
def test_the_folds_do_not_repeat_the_users_shuffle(seed):
    rng, labels = np.random.default_rng(5), np.arange(500) % 5
    mask = (rng.random((500, 5)) < 0.3) | np.eye(5, dtype=bool)[labels]
    vectors = 8 * np.eye(5)[labels] + rng.normal(size=(500, 5))
    data = typed_dataset(vectors, as_lists(mask), labels, classes=list("abcde"))
    assert hf_clsp.prune(data.shuffle(seed=seed), seed=seed).metrics["beta"] > 0.8
