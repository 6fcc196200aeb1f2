"""Votes, resolved labels and a person's answers pass through the reader whole."""

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from datasets import DatasetDict

import hf_clsp
from hf_clsp import InputError
from hf_clsp.core.beliefs import Beliefs
from hf_clsp.dataset.label_tables import beliefs_column, labels_column, read_beliefs
from hf_clsp.dataset.tables import with_columns
from tests.sources.reading import features_of, named_votes, read
from tests.support.data import named_sets

CLASSES = ["cat", "dog", "emu"]
VOTES = ["rater_1:cat rater_2:dog", "rater_1:emu", ""]


def names_in(train, column):
    return [None if label is None else train.features[column].names[label] for label in train[column][:]]


@pytest.fixture
def resolved():
    train = {
        "size": [1.5, 2.5, 0.5],
        "rater_1": ["cat", "emu", None],
        "rater_2": ["dog", None, None],
        "other": ["emu", "cat", "dog"],
    }
    data = hf_clsp.load(
        {"train": pd.DataFrame(train), "test": pd.DataFrame({"size": [1.0], "label": ["dog"]})},
        vote_columns=["rater_1", "rater_2"],
    )
    added = [
        labels_column("resolved_label", np.array([0, 2, 1]), CLASSES),
        labels_column("checked_label", np.array([1, -1, -1]), CLASSES),
        beliefs_column(Beliefs.from_matrix(np.eye(3)[[0, 2, 1]]), CLASSES),
    ]
    train = with_columns(data["train"], *added).add_column("resolved_confidence", [0.5, 0.75, 0.25])
    return hf_clsp.load(DatasetDict(train=train, test=data["test"]))


def test_they_are_kept_and_null_in_other_splits(resolved):
    again = hf_clsp.load(hf_clsp.save(resolved, "out"), votes=True)
    assert again["train"].remove_columns("original_candidates")[:] == resolved["train"][:]
    assert {
        again["test"][0][name] for name in ("candidate_votes", "resolved_label", "resolved_beliefs", "checked_label")
    } == {None}


def test_they_are_renumbered_with_the_classes(resolved):
    data = hf_clsp.load(resolved, classes="fox,emu,dog,cat")
    train = data["train"]
    assert (named_votes(train), data["test"][0]["candidate_votes"]) == (VOTES, None)
    assert (train["resolved_label"][:], read_beliefs(train).best.tolist()) == ([3, 1, 2], [3, 1, 2])
    assert train["checked_label"][:] == [2, None, None]


def test_other_sets_leave_only_the_persons_answers(resolved, capsys):
    train = hf_clsp.load(resolved, candidates_column="other")["train"]
    assert not [name for name in train.column_names if name.startswith("resolved") or name == "candidate_votes"]
    assert names_in(train, "checked_label") == ["dog", None, None]
    assert "are replaced, so the columns 'candidate_votes', 'resolved_label'" in capsys.readouterr().err


def test_a_vote_without_a_class_is_refused(resolved):
    def spoil(row):
        return {"candidate_votes": [{"voter": None, "label": -1, "score": None}]}

    with pytest.raises(InputError, match=r"'candidate_votes', row 0 .* holds -1, which is outside its 3 classes"):
        hf_clsp.load(resolved["train"].map(spoil, features=resolved["train"].features))


@pytest.mark.parametrize("ending", ["csv", "jsonl", "xlsx"])
def test_an_export_reads_back(resolved, ending):
    hf_clsp.export(resolved, f"back.{ending}")
    train = hf_clsp.load(f"back.{ending}")["train"]
    assert (named_votes(train), named_sets(train)) == (VOTES, named_sets(resolved["train"]))
    assert names_in(train, "checked_label") == ["dog", None, None]
    assert features_of(train) == ["size"]


def test_a_users_column_of_answers():
    train = read("rater_1,rater_2,Checked label\ncat,dog,Dog\ncat,cat,\ncat,cat,emu\n", votes=True)
    assert (names_in(train, "checked_label"), named_votes(train)[2]) == (
        ["dog", None, "emu"],
        "rater_1:cat rater_2:cat",
    )
    assert read("candidates,checked_label\ncat|dog,yes\ncat,no\n")["checked_label"][:] == ["yes", "no"]


def test_a_stored_folder_with_a_users_columns_of_these_names_opens_whole():
    own = {
        "checked_label": ["cat", "later"],
        "candidate_votes": [3, 4],
        "resolved_label": ["a", "b"],
        "resolved_confidence": ["high", "low"],
    }
    data = hf_clsp.load(
        {"candidates": [["cat", "dog"], ["dog"]], "embedding": np.eye(2), "x": own["checked_label"]}
        | {name: own[name] for name in list(own)[1:]}
    )
    folder = hf_clsp.save(data, "out")
    # As release 1 stored such a column, which it took for any other.
    for path in folder.glob("default/*.parquet"):
        table = pq.read_table(path)
        pq.write_table(
            table.rename_columns({"x": "checked_label"}).replace_schema_metadata(
                {key: value.replace(b'"x"', b'"checked_label"') for key, value in table.schema.metadata.items()}
            ),
            path,
        )
    pruned = hf_clsp.prune(hf_clsp.load(folder), k=1).dataset["train"]
    assert pruned.select_columns(list(own))[:] == own
