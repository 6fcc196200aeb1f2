"""A full disk, a read-only folder, and caches that are damaged or stale."""

import os
import resource
import shutil
import zipfile
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import datasets
import numpy as np
import pytest
from datasets import load_dataset

import hf_clsp
from hf_clsp import InputError
from tests.support.data import blobs, pictures, snapshot, vectors_of, written
from tests.support.training import tiny_model


@contextmanager
def room_for(size):
    """Larger files fail partway, as on a full disk. Python ignores the signal that comes with it."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        # A module imported meanwhile would leave a cut .pyc file, which breaks every later import of it.
        with mock.patch("sys.dont_write_bytecode", True):
            yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def cache():
    return Path(datasets.config.HF_DATASETS_CACHE, "hf_clsp")


@pytest.mark.parametrize("words", ["prune out --k 3 --out out", "train out --epochs 1 --model mlp --out out/model"])
def test_a_full_disk_is_named_and_nothing_is_lost(cli, words):
    hf_clsp.load(hf_clsp.save(blobs(400), "out"))
    before = snapshot("out")
    with room_for(4000):
        cli.run(1, *words.split())
    assert "error: Cannot write to " in cli.err
    assert "Nothing was lost. Make room" in cli.err
    assert {name: content for name, content in snapshot("out").items() if "checkpoints" not in name} == before
    cli(*words.split())


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".jsonl", ".mat"])
@pytest.mark.parametrize("room", [0, 0.5, 0.99])
def test_an_export_to_a_full_disk_leaves_the_earlier_file(cli, suffix, room):
    hf_clsp.save(blobs(400), "data")
    cli("export", "data", "--out", file := Path(f"out/labels{suffix}"))
    before = snapshot("out")
    with room_for(int(room * file.stat().st_size)):
        cli.run(1, "export", "data", "--out", file, "--overwrite")
    assert "error: Cannot write to " in cli.err
    assert snapshot("out") == before


def test_so_is_one_that_torch_meets(cli):
    hf_clsp.load(hf_clsp.save(blobs(), "data"))
    # The weights fit, and Adam's state, of twice their size, does not.
    with room_for(45_000):
        cli.run(1, "train", "data", "--model", "mlp", "--set", "optim=adamw_torch", "--epochs", 1, "--out", "model")
    assert "error: Cannot write to " in cli.err


def test_a_full_cache_says_how_to_move_it(cli):
    hf_clsp.save(blobs(400), "data")
    with room_for(4000):
        cli.run(1, "prune", "data", "--out", "out")
    assert "Set HF_DATASETS_CACHE" in cli.err
    assert snapshot(cache()) == {}
    assert cli("prune", "data", "--out", "out")["rows"] == 400


@pytest.mark.parametrize(("place", "way_out"), [("out", "Choose another folder"), ("tables", "Set HF_DATASETS_CACHE")])
def test_a_read_only_folder_is_named(cli, monkeypatch, place, way_out):
    hf_clsp.save(blobs(), "data")
    before, access = snapshot(hf_clsp.save(blobs(5), "out")), os.access
    # Permissions do not bind root, who may be running the tests.
    monkeypatch.setattr(os, "access", lambda path, mode: Path(path).name != place and access(path, mode))
    assert f"is read-only. {way_out}" in cli.fails("prune", "data", "--out", "out")
    assert snapshot("out") == before


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 4
    path.write_bytes(content)


def test_damaged_caches_are_made_again(cli):
    hf_clsp.save(hf_clsp.simulate(pictures(), "uniform:0.5"), "data")
    words = ["prune", shutil.make_archive("data", "zip", "data"), "--encoder", "pixels", "--k", 3, "--out", "out"]
    first, before = cli(*words), snapshot("out/default")
    files = [*cache().rglob("*.arrow"), *cache().rglob("*.parquet"), *Path("out").rglob("*.npz")]
    assert {path.parent.name for path in files} == {"tables", "embeddings", "default", ".cache"}
    for damage in (flip_a_bit, lambda path: os.truncate(path, 20), Path.unlink):
        for path in files:
            damage(path)
        assert cli(*words) == first
        assert "Reusing" not in cli.err
        assert snapshot("out/default") == before
    cli(*words)
    assert "Reusing cached embeddings" in cli.err


@pytest.mark.parametrize(("first", "second"), [("--k 5 --tau 0.2", "--k 5 --tau 1"), ("", "--coverage 0.3")])
@pytest.mark.parametrize("source", ["data", "out"])
def test_a_second_cut_reuses_the_stored_search(cli, monkeypatch, first, second, source):
    hf_clsp.save(blobs(), "data")
    cli("prune", "data", *first.split(), "--out", "out")
    cli("prune", "data", *second.split(), "--out", "fresh")
    monkeypatch.delattr("hf_clsp.neighbours.cache.find_neighbours")
    monkeypatch.delattr("hf_clsp.pruning.evidence.Evidence.score")
    cli("prune", source, *second.split(), "--config", "second", "--out", out := "out" if source == "data" else "new")
    assert load_dataset(out, "second")["train"][:] == load_dataset("fresh")["train"][:]


@pytest.mark.parametrize(
    ("change", "is_reused"),
    [
        ("--k 9", False),
        ("--index IVF2,Flat", False),
        ("--embeddings other.npy", False),
        ("--limit 50", False),
        ("--simulate uniform:0.7", True),
        ("--method clsp", True),
    ],
)
def test_a_stored_search_is_never_stale(cli, change, is_reused):
    np.save("other.npy", vectors_of(data := blobs())[::-1])
    words = ["prune", hf_clsp.save(data, "data"), "--method", "adaptive", "--k", 5]
    cli(*words, "--out", "out")
    cli(*words, *change.split(), "--out", "out")
    assert ("Reusing the stored search" in cli.err) == is_reused
    cli(*words, *change.split(), "--out", "fresh")
    assert snapshot("out") == snapshot("fresh")


@pytest.mark.parametrize("name", ["t.csv", "t.parquet", "t.zip"])
def test_a_changed_source_of_the_same_size_and_time_is_read_again(name):
    for value in (1, 2):
        text = f"candidates,x\na|b,{value}\n"
        if name == "t.zip":
            with zipfile.ZipFile(name, "w") as archive:
                archive.writestr(zipfile.ZipInfo("t.csv"), text)
        elif name == "t.csv":
            written(name, text)
        else:
            datasets.Dataset.from_dict({"candidates": ["a|b"], "x": [value]}).to_parquet(name)
        os.utime(name, (0, 0))
        assert hf_clsp.load(name)["train"]["x"][:] == [value]


def test_another_precision_or_other_weights_are_embedded_again():
    full = vectors_of(hf_clsp.embed(pictures(), tiny_model("vit")))
    half = hf_clsp.embed(pictures(), "vit", precision="bfloat16")
    assert 0 < np.abs(vectors_of(half) - full).max() < 0.05
    assert "computed in bfloat16" in (hf_clsp.save(half, "out") / "README.md").read_text()
    assert np.abs(vectors_of(hf_clsp.embed(pictures(), tiny_model("vit", initializer_range=0.5))) - full).max() > 0.1
    with pytest.raises(InputError, match="Unknown precision"):
        hf_clsp.embed(pictures(), "vit", precision="int8")
