"""macOS, simulated: faiss and torch must never meet in one process."""

import os
import subprocess
import sys

import datasets
import numpy as np
import pytest

import hf_clsp
from hf_clsp import InputError
from hf_clsp.neighbours.search import check_index, find_neighbours
from hf_clsp.runtime import apart
from tests.neighbours.test_search import clustered
from tests.support.data import TESTS, pictures
from tests.support.training import tiny_model

THREE_LINES = """
import sys, hf_clsp
from hf_clsp import Embedder, Pruner
data = hf_clsp.load("data")["train"]
sys.platform = "darwin"
data = data.map(Embedder("vit"), batched=True)
data.add_faiss_index("embedding")
data = data.map(Pruner(data), batched=True, with_indices=True)
hf_clsp.save(data, "out")
hf_clsp.resolve(data)
assert "faiss" in sys.modules and "torch" not in sys.modules
for step in ("train_encoder", "train", "compare"):
    try:
        getattr(hf_clsp, step)(data, "model")
    except hf_clsp.InputError as error:
        print(error)
    assert "torch" not in sys.modules, step
"""


@pytest.fixture
def mac_with_torch(monkeypatch):
    """Any import of faiss in this process fails."""
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setitem(sys.modules, "faiss", None)
    monkeypatch.setitem(sys.modules, "hf_clsp.neighbours.faiss_index", None)


def test_our_own_steps_never_import_faiss(request):
    data = hf_clsp.embed(hf_clsp.simulate(pictures(), "uniform:0.5"), tiny_model("vit"))
    expected = hf_clsp.prune(data).dataset["candidates"][:]
    request.getfixturevalue("mac_with_torch")
    for index in ("exact", "auto"):
        assert hf_clsp.prune(data, index=index).dataset["candidates"][:] == expected
    assert len(hf_clsp.resolve(data).dataset) == len(data)
    assert data.map(hf_clsp.Pruner(data), batched=True, with_indices=True)["candidates"][:] == expected


def test_a_factory_string_is_searched_in_another_process(request):
    expected = find_neighbours(clustered(600), 5, "IVF8,Flat")
    request.getfixturevalue("mac_with_torch")
    found = find_neighbours(clustered(600), 5, "IVF8,Flat")
    assert np.array_equal(found.rows, expected.rows)
    assert found.facts == expected.facts
    with pytest.raises(InputError, match="Unknown index 'quick'"):
        check_index("quick")


def test_the_users_own_faiss_keeps_torch_out_of_the_process():
    hf_clsp.save(data := hf_clsp.simulate(pictures(), "uniform:0.5"), "data")
    tiny_model("vit")
    environment = os.environ | {"PYTHONPATH": str(TESTS.parent), "HF_DATASETS_CACHE": "own-cache"}
    run = subprocess.run(
        [sys.executable, "-c", THREE_LINES], env=environment, capture_output=True, text=True, check=False
    )
    assert run.returncode == 0, run.stderr
    assert run.stdout.count("needs torch, and this process has loaded faiss") == 3
    expected = hf_clsp.prune(hf_clsp.embed(data, "vit")).dataset["candidates"][:]
    assert datasets.load_dataset("out")["train"]["candidates"][:] == expected


def test_a_process_that_dies_is_named():
    with pytest.raises(ChildProcessError, match="ended with status 3"):
        apart.made_apart(os._exit, 3)
