from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
import scipy.sparse

import hf_clsp
from hf_clsp import InputError
from tests.support.data import as_lists

RNG = np.random.default_rng(0)
LABELS = np.arange(7) % 3
TARGET = np.eye(3)[LABELS]
SETS = np.maximum(TARGET, RNG.random((7, 3)) < 0.4)
DATA = RNG.normal(size=(7, 9))


def characters(texts):
    return np.array([list(map(ord, text)) for text in texts], np.uint16).T


def save_version_7_3(path, variables):
    """As MATLAB does: a 512-byte header, dense matrices transposed, and sparse ones as groups."""
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, matrix in variables.items():
            if scipy.sparse.issparse(matrix):
                group = file.create_group(name)
                group.attrs["MATLAB_sparse"] = np.uint64(matrix.shape[0])
                group.update(data=matrix.data, ir=matrix.indices.astype(np.uint64), jc=matrix.indptr.astype(np.uint64))
            elif matrix.dtype == object:
                texts = [file.create_dataset(f"#refs#/{n}", data=characters([text])) for n, text in enumerate(matrix)]
                file.create_dataset(name, data=[[text.ref for text in texts]], dtype=h5py.ref_dtype)
            elif matrix.dtype.kind == "U":
                file[name] = characters([text.ljust(10) for text in matrix])
            else:
                file[name] = matrix.T
    with Path(path).open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def assert_is_the_data(path):
    train = hf_clsp.load(path)["train"]
    assert train[:] == {"features": DATA.tolist(), "candidates": as_lists(SETS), "label": LABELS.tolist()}


@pytest.mark.parametrize("save", [scipy.io.savemat, save_version_7_3])
@pytest.mark.parametrize("store", [np.asarray, scipy.sparse.csc_matrix])
@pytest.mark.parametrize("turned", [(), ("data",), ("partial_target", "target"), ("data", "target")])
def test_dense_or_sparse_either_way_round(save, store, turned):
    variables = {"data": DATA, "partial_target": SETS.T, "target": TARGET.T}
    save("d.mat", {name: store(matrix.T if name in turned else matrix) for name, matrix in variables.items()})
    assert_is_the_data("d.mat")


@pytest.mark.parametrize("save", [scipy.io.savemat, save_version_7_3])
@pytest.mark.parametrize("kind", [object, str])
def test_class_names_in_a_cell_array_or_a_char_matrix(save, kind, capsys):
    def classes(names):
        save("d.mat", {"data": DATA, "partial_target": SETS.T, "class_names": np.array(names, kind)})
        return hf_clsp.load("d.mat")["train"].features["candidates"].feature.names

    assert classes(["sea lion", "émeu", "c"]) == ["sea lion", "émeu", "c"]
    assert classes(["cat", "dog"]) == ["0", "1", "2"]
    assert "'class_names' is not a cell array of 3 different names" in capsys.readouterr().err


@pytest.mark.parametrize("first", [0, 1])
def test_signs_for_sets_and_numbers_for_labels(first):
    scipy.io.savemat("d.mat", {"data": DATA, "partial_target": 2 * SETS.T - 1, "target": LABELS + first})
    assert_is_the_data("d.mat")


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"a": DATA}, "has the variables 'a'"),
        ({"data": DATA, "partial_target": SETS[:5]}, "no number of examples in common"),
        ({"data": DATA, "partial_target": SETS * (np.arange(7) != 4)[:, None]}, "row 4 of split 'train' has an empty"),
        ({"data": DATA, "partial_target": SETS, "target": np.ones((3, 7))}, "more than one true label"),
        ({"data": "text", "partial_target": SETS}, "matrix of numbers"),
        ({"data": scipy.sparse.csc_matrix((10**6, 10**4)), "partial_target": SETS}, "the limit is"),
    ],
)
def test_bad_variables(variables, message):
    scipy.io.savemat("d.mat", variables)
    with pytest.raises(InputError, match=message):
        hf_clsp.load("d.mat")


@pytest.mark.parametrize("save", [scipy.io.savemat, save_version_7_3])
@pytest.mark.parametrize("share", [0, 0.1, 0.7])
def test_a_cut_file(save, share):
    save("d.mat", {"data": DATA, "partial_target": SETS.T, "target": TARGET.T})
    content = Path("d.mat").read_bytes()
    Path("d.mat").write_bytes(content[: int(len(content) * share)])
    with pytest.raises(InputError, match="cut short"):
        hf_clsp.load("d.mat")
