import os
from pathlib import Path

import datasets
import faiss
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hf_clsp
from hf_clsp import InputError
from hf_clsp.core.digests import digest
from hf_clsp.core.vectors import Vectors
from hf_clsp.neighbours import cells, gpu, ranking, tiles
from hf_clsp.neighbours import search as neighbours
from hf_clsp.neighbours.ranking import exact_neighbours_of, normalise
from hf_clsp.neighbours.search import find_neighbours
from hf_clsp.neighbours.torch_index import TorchIndex
from tests.support.data import blobs


def clustered(rows=3000, seed=0):
    rng = np.random.default_rng(seed)
    return (rng.normal(size=(60, 16))[rng.integers(60, size=rows)] + 0.5 * rng.normal(size=(rows, 16))).astype("f")


def by_sorting(unit, k):
    similarities = unit @ unit.T
    np.fill_diagonal(similarities, -np.inf)
    return np.argsort(-similarities, axis=1, kind="stable")[:, :k]


def true_recall(found, vectors):
    unit = normalise(vectors)
    similarities = unit @ unit.T
    np.fill_diagonal(similarities, -np.inf)
    true = np.argpartition(-similarities, found.shape[1], axis=1)[:, : found.shape[1]]
    return np.mean([np.isin(own, wanted).mean() for own, wanted in zip(found, true, strict=True)])


def assert_valid(found):
    assert (found >= 0).all()
    assert (found != np.arange(len(found))[:, None]).all()
    assert (np.diff(np.sort(found, axis=1), axis=1) > 0).all()


@pytest.fixture
def no_data_is_small(monkeypatch):
    monkeypatch.setattr(neighbours, "_FEW_ROWS", 0)


@settings(max_examples=40)
@given(st.integers(2, 40), st.integers(1, 39), st.integers(1, 17), st.integers(0, 99))
def test_tiles_equal_a_full_sort_even_among_ties(rows, k, block, seed):
    # Small whole numbers multiply exactly, and tie often.
    vectors, k = np.random.default_rng(seed).integers(-2, 3, size=(rows, 3)).astype("f"), min(k, rows - 1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tiles, "_ROWS_PER_BLOCK", block)
        assert (tiles.exact_search(vectors, k, float) == by_sorting(vectors, k)).all()


@given(st.lists(st.integers(1, 5), min_size=1, max_size=5), st.data())
def test_vectors_in_blocks_read_and_digest_as_one_matrix(sizes, data):
    whole = np.arange(sum(sizes) * 2, dtype="f").reshape(-1, 2)
    parts = Vectors(np.split(whole, np.cumsum(sizes)[:-1]))
    rows = np.array(data.draw(st.lists(st.integers(0, len(whole) - 1))), dtype=int)
    assert (parts[rows] == whole[rows]).all()
    assert (parts[1:4] == whole[1:4]).all()
    assert digest(parts) == digest(whole)


@pytest.mark.usefixtures("no_data_is_small")
@pytest.mark.parametrize("index", ["auto", "IVF32,Flat", "IVF32,SQ8", "HNSW16"])
def test_an_approximate_index_is_tuned_and_reports_its_recall_honestly(index, monkeypatch):
    monkeypatch.setattr(cells, "_SIMILARITIES_PER_BATCH", 50_000)
    found = find_neighbours(vectors := clustered(), 10, index)
    assert_valid(found.rows)
    assert found.facts["recall"] == pytest.approx(true_recall(found.rows, vectors), abs=0.015)
    assert found.facts["recall"] > 0.97
    assert found.facts.get("compared", 0) < 300


def test_a_poor_index_says_so(capsys):
    found = find_neighbours(vectors := clustered(1000), 10, "PQ2x4")
    assert found.facts["recall"] == pytest.approx(true_recall(found.rows, vectors), abs=0.03)
    assert "found only" in capsys.readouterr().err


def test_rows_that_an_index_leaves_short_are_searched_exactly(monkeypatch):
    monkeypatch.setattr("hf_clsp.neighbours.indexes._EFFORTS", {})
    found = find_neighbours(vectors := clustered(400), 100, "IVF16,Flat")
    assert_valid(found.rows)
    assert (found.rows == exact_neighbours_of(np.arange(400), vectors, 100)).mean() > 0.99


@pytest.mark.usefixtures("no_data_is_small")
def test_auto_survives_duplicates_and_zeros_and_is_exact_where_cells_cannot_help():
    vectors = clustered()
    vectors[:1000], vectors[1000:1200] = vectors[0], 0
    found = find_neighbours(vectors, 10, "auto")
    assert_valid(found.rows)
    assert (found.rows[:1000] < 1000).all()
    noise = np.random.default_rng(0).normal(size=(1500, 64)).astype("f")
    assert find_neighbours(noise, 10, "auto").facts == {"index": "exact"}


def test_the_index_reaches_the_result_and_the_card(cli, monkeypatch):
    hf_clsp.save(blobs(400), "data")
    facts = cli("prune", "data", "--k", 5, "--index", "IVF4,Flat", "--out", "out")
    assert (facts["settings"]["index"], facts["recall"] > 0.97) == ("IVF4,Flat", True)
    assert "Approximate search (index IVF4,Flat, sampled recall" in Path("out/README.md").read_text()
    with monkeypatch.context() as patch:
        patch.delattr("hf_clsp.neighbours.cache.find_neighbours")
        assert cli("explain", "out", "--row", 0)["row"] == 0
    assert cli("prune", "data", "--k", 5, "--index", "AUTO", "--out", "small")["search"] == {"index": "exact"}


@pytest.mark.parametrize(
    ("index", "message"),
    [("fast", "Unknown index 'fast'"), ("IVF999,Flat", "cannot build"), ("IVF0,Flat", "cannot build")],
)
def test_a_bad_index(index, message):
    with pytest.raises(InputError, match=message):
        hf_clsp.prune(blobs(), index=index)


@pytest.mark.parametrize("fault", ["the trial aborts", "the index does not fit"])
def test_a_card_that_faiss_cannot_use_is_named_and_the_cpu_takes_over(fault, monkeypatch, capsys):
    def out_of_memory(*args, **kwargs):
        raise RuntimeError("Error in alloc at x.cpp:1: Error: 'ok' failed: out of memory")

    expected = find_neighbours(clustered(200), 5, "exact").rows
    monkeypatch.setattr(faiss, "get_num_gpus", lambda: 1)
    monkeypatch.setattr(faiss, "index_cpu_to_gpus_list", out_of_memory, raising=False)
    monkeypatch.setattr(gpu, "_TRIAL", "import os; os.abort()" if fault == "the trial aborts" else "")
    monkeypatch.setattr(gpu, "_failed_trial", gpu._failed_trial.__wrapped__)
    assert (find_neighbours(clustered(200), 5, "exact").rows == expected).all()
    reason = "a trial search failed" if fault == "the trial aborts" else "out of memory"
    assert f"faiss cannot use the GPU: {reason}" in capsys.readouterr().err


@pytest.mark.parametrize("k", [1, 6, 299])
def test_every_exact_search_finds_the_same_neighbours_even_among_duplicates(k, monkeypatch):
    vectors = clustered(300)
    vectors[5:8], vectors[100:160:3], vectors[200] = vectors[250], vectors[251], 0
    unit = normalise(vectors).astype(np.float64)
    similarities = (unit[:, None] * unit).sum(axis=2) - np.diag(np.full(300, np.inf))
    expected = np.argsort(-similarities, axis=1, kind="stable")[:, :k]
    assert (find_neighbours(vectors, k, "exact").rows == expected).all()
    assert (tiles.exact_search(normalise(vectors), k, float) == expected).all()
    monkeypatch.setattr(neighbours, "usable_gpus", lambda k, with_torch: gpu.Gpus(torch_device="cpu"))
    monkeypatch.delattr(neighbours, "_exact")
    assert (find_neighbours(vectors, k, "exact").rows == expected).all()


def test_torch_agrees_with_faiss_where_half_precision_cannot_tell_rows_apart():
    unit = normalise(1 + 0.01 * np.random.default_rng(0).normal(size=(400, 16)).astype("f"))
    flat = faiss.IndexFlatIP(16)
    flat.add(unit)
    assert TorchIndex(unit, "cpu").search(unit, 5)[0] == pytest.approx(flat.search(unit, 5)[0], abs=1e-6)


def test_torch_takes_over_a_card_for_more_neighbours_than_faiss_finds_there(monkeypatch, capsys):
    monkeypatch.setattr(faiss, "get_num_gpus", lambda: 1)
    monkeypatch.setattr(gpu, "_torch_device", lambda own: "cuda:0")
    assert gpu.usable_gpus(3000, with_torch=True) == gpu.Gpus(torch_device="cuda:0")
    assert "Searching with torch on the GPU" in capsys.readouterr().err
    assert gpu.usable_gpus(3000, with_torch=False) == gpu.Gpus()


@pytest.mark.skipif(not hasattr(os, "posix_fallocate"), reason="the copy is always in memory here")
def test_a_large_unit_copy_is_mapped_from_a_file_that_leaves_no_trace(monkeypatch):
    def full_disk(*args):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("hf_clsp.runtime.cache._MOST_BYTES_IN_MEMORY", 0)
    vectors, places = clustered(50), np.arange(50)[::-1]
    assert isinstance((mapped := ranking.unit_copy(vectors, places)).base, np.memmap)
    monkeypatch.setattr(os, "posix_fallocate", full_disk)
    assert (held := ranking.unit_copy(vectors, places)).flags.owndata
    assert mapped.tolist() == held.tolist() == normalise(vectors)[::-1].tolist()
    assert not any(path.is_file() for path in datasets.config.HF_DATASETS_CACHE.rglob("*"))


def test_many_rows_get_auto_by_default_except_for_the_papers_rule(monkeypatch, capsys, cli):
    data = blobs()
    monkeypatch.setattr(neighbours, "MANY_ROWS", len(data))
    assert "index" not in hf_clsp.prune(data).settings
    monkeypatch.setattr(neighbours, "MANY_ROWS", len(data) - 1)
    for flags in ({"k": 5}, {"index": "exact"}):
        assert "index" not in hf_clsp.prune(data, **flags).settings
    assert "--index auto" not in capsys.readouterr().err
    assert hf_clsp.prune(data).reprune(coverage=0.5).settings["index"] == "auto"
    hf_clsp.save(data, "data")
    assert cli("prune", "data", "--out", "pruned")["settings"]["index"] == "auto"
    cli("resolve", "data", "--out", "resolved")
    assert "rows the default is --index auto" in cli.err


@pytest.mark.usefixtures("no_data_is_small")
def test_a_long_exact_search_says_how_long(monkeypatch, capsys):
    monkeypatch.setattr(neighbours, "MANY_ROWS", 99)
    find_neighbours(clustered(99), 3, "exact")
    assert "will take" not in capsys.readouterr().err
    find_neighbours(clustered(100), 3, "exact")
    assert "An exact search of 100 rows will take about 1 minute. " in capsys.readouterr().err
