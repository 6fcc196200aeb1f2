import numpy as np
import pytest
from datasets import DatasetDict, load_dataset

import hf_clsp
from hf_clsp import InputError
from tests.support.data import blob_splits, vectors_of, write_splits, written

DATA = blob_splits()
TRAIN, TEST = vectors_of(DATA["train"]), vectors_of(DATA["test"])


@pytest.fixture
def source():
    return write_splits(DatasetDict(DATA.remove_columns("embedding")), "source")


@pytest.mark.parametrize("limit", [None, 30])
def test_all_splits_in_one_array_or_one_each(source, limit):
    np.save("all.npy", np.concatenate([TRAIN, TEST]).astype(np.float64))
    np.savez("each.npz", test=TEST, train=TRAIN)
    for file in ("all.npy", "each.npz"):
        data = hf_clsp.load(source, embeddings=file, limit=limit)
        assert (vectors_of(data["train"]) == TRAIN[:limit]).all()
        assert (vectors_of(data["test"]) == TEST[:limit]).all()


def test_an_array_follows_a_table_whose_splits_are_interleaved():
    np.save("e.npy", np.arange(3)[:, None])
    data = hf_clsp.load(written("t.csv", "split,candidates\ntest,a\ntrain,a\ntest,b\n"), embeddings="e.npy")
    assert (data["train"]["embedding"][:], data["test"]["embedding"][:]) == ([[1]], [[0], [2]])


def test_embeddings_of_train_alone_are_enough_to_prune_and_train(cli, source):
    np.save("albef.npy", TRAIN)
    assert (
        cli("prune", source, "--embeddings", "albef.npy", "--out", "out")["beta"] == hf_clsp.prune(DATA).metrics["beta"]
    )
    assert load_dataset("out")["test"]["embedding"][:] == [None] * 40
    assert "from the file albef.npy" in (source.parent / "out/README.md").read_text()
    report = cli("train", "out", "--epochs", 5, "--out", "model")
    assert report["test_accuracy"] is None
    assert report["transductive_accuracy"] > 0.9


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (TRAIN[:50], "has 50 rows, but split 'train' has 120"),
        (TRAIN[:, 0], "not a rows × numbers matrix"),
        (np.where(np.arange(120)[:, None] == 7, np.nan, TRAIN), "row 7 of split 'train' holds NaN"),
        (np.array([{"a": 1}], dtype=object), "Cannot read e.npy"),
    ],
)
def test_bad_arrays(source, array, message):
    np.save("e.npy", array)
    with pytest.raises(InputError, match=message):
        hf_clsp.load(source, embeddings="e.npy")
