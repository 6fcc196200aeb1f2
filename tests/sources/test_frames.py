import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from datasets import Dataset, DatasetDict

import hf_clsp
from hf_clsp import InputError
from tests.support.data import named_labels, named_sets

VECTORS = np.array([[1.0, 0], [0.9, 0.1], [0, 1], [0.1, 0.9]])
SETS = [["cat", "dog"], ["cat"], ["dog"], ["cat", "dog"]]
FRAME = pd.DataFrame({"embedding": list(VECTORS), "candidates": SETS, "label": ["cat", None, "dog", "dog"]})


@pytest.mark.parametrize(
    "data",
    [
        FRAME,
        FRAME.set_axis([9, 7, 7, 1]).astype({"label": "category"}),
        FRAME.assign(candidates=[{"cat", "dog"}, "cat", ("dog",), np.array(["dog", "cat"])]),
        FRAME.to_dict("records"),
        FRAME.to_dict("list") | {"embedding": VECTORS},
        FRAME.to_dict("list") | {"embedding": scipy.sparse.csr_matrix(VECTORS)},
    ],
)
def test_a_table_in_memory(data):
    train = hf_clsp.load(data)["train"]
    assert (named_sets(train), named_labels(train)) == (SETS, ["cat", None, "dog", "dog"])
    np.testing.assert_allclose(train["embedding"][:], VECTORS, rtol=1e-6)


def test_one_table_gives_a_dataset_and_splits_give_splits():
    before = FRAME.copy()
    pruned = hf_clsp.prune(FRAME, k=1, tau=1).dataset
    assert (type(pruned), named_sets(pruned)) == (Dataset, [["cat"], ["cat"], ["dog"], ["dog"]])
    both = hf_clsp.prune({"train": FRAME, "test": FRAME.drop(columns="candidates")}, k=1).dataset
    assert (type(both), list(both)) == (DatasetDict, ["train", "test"])
    pd.testing.assert_frame_equal(FRAME, before)


def test_a_named_index_names_the_items():
    votes = pd.DataFrame({"item": [7, 7, 8], "by": ["ann", "bo", "ann"], "vote": [0, 1, 1]})
    train = hf_clsp.load(votes.pivot(index="item", columns="by", values="vote"), vote_columns=["ann", "bo"])["train"]
    assert (train["item"][:], named_sets(train)) == ([7, 8], [["0", "1"], ["1"]])


def test_a_matrix_of_ticks_or_scores():
    mask = np.array([[True, True, False], [False, False, True]])
    assert named_sets(hf_clsp.load(mask, classes="a,b,c")["train"]) == [["a", "b"], ["c"]]
    assert named_sets(hf_clsp.load(mask * 0.4 + 0.1, threshold=0.3)["train"]) == [["0", "1"], ["2"]]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"candidates": SETS, "label": ["cat"]}, "same number of rows, but 'candidates' has 4, 'label' has 1"),
        ({"candidates": "cat"}, "a value for each row"),
        ({"candidates": SETS, "note": [object()] * 4}, "'note' holds a object"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "same name"),
        (np.zeros((2, 2, 2)), "not ndarray"),
        (FRAME.iloc[:0], "no rows"),
    ],
)
def test_bad_tables(data, message):
    with pytest.raises(InputError, match=message):
        hf_clsp.load(data)
