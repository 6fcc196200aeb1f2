import os
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from datasets import DatasetDict

import hf_clsp
from hf_clsp import InputError
from tests.support.data import blob_splits, blobs, snapshot, write_splits


def write(files):
    for name, ids in files.items():
        Path("source", name).parent.mkdir(parents=True, exist_ok=True)
        pd.DataFrame({"id": ids}).to_parquet(Path("source", name))


def ids_of(data):
    return {split: dataset["id"][:] for split, dataset in data.items()}


@pytest.mark.parametrize(
    "names",
    [
        ("train.parquet", "test.parquet"),
        ("Train.PARQUET", "Test.pq"),
        ("data/train-00000-of-00001.parquet", "data/test-00000-of-00001.parquet"),
        ("train/0000.parquet", "test/0000.parquet"),
        ("my latest training set.parquet", "my_test.parquet"),
    ],
)
def test_splits_are_found_by_name(names):
    write({names[0]: [1, 2], names[1]: [3], ".hidden/train.parquet": [9], "._train.parquet": [9]})
    assert ids_of(hf_clsp.load("source")) == {"train": [1, 2], "test": [3]}


def test_shards_are_read_in_numeric_order_up_to_the_limit():
    write({f"part-{number}.parquet": [number, number] for number in (10, 9, 1)})
    assert ids_of(hf_clsp.load("source")) == {"train": [1, 1, 9, 9, 10, 10]}
    assert ids_of(hf_clsp.load("source", limit=3)) == {"train": [1, 1, 9]}
    assert ids_of(hf_clsp.load("source/part-9.parquet", limit=50)) == {"train": [9, 9]}


def test_other_files_are_splits_of_their_own_and_empty_ones_are_left_out():
    write({"train.parquet": [1], "extra.parquet": [2], "test.parquet": []})
    assert ids_of(hf_clsp.load("source")) == {"train": [1], "extra": [2]}


def test_files_that_compete_for_a_split_are_not_merged():
    write({"a/train.parquet": [1], "b/train.parquet": [2]})
    with pytest.raises(InputError, match=r"'a/train.parquet', 'b/train.parquet' could each be .* --source-config"):
        hf_clsp.load("source")
    assert ids_of(hf_clsp.load("source", "b")) == {"train": [2]}


@pytest.mark.parametrize("names", [("cifar10_train", "cifar100_train"), ("cifar-10", "cifar-10_backup")])
def test_numbers_in_a_name_do_not_make_files_shards(names):
    write({f"{name}.parquet": [1] for name in names})
    with pytest.raises(InputError, match="could each be the 'train' split"):
        hf_clsp.load("source")


def test_an_output_inside_the_source_and_other_tables_are_passed_over():
    write({"train.parquet": [1]})
    pq.write_table(pa.table({"name": ["cat"]}), "source/classes.parquet")
    hf_clsp.save(blob_splits(), "source/pruned")
    assert ids_of(hf_clsp.load("source")) == {"train": [1]}


def test_a_changed_file_is_read_again_and_never_written_to():
    write({"train.parquet": [1]})
    stamp = Path("source/train.parquet").stat().st_mtime_ns
    hf_clsp.load("source")
    write({"train.parquet": [2]})
    os.utime("source/train.parquet", ns=(stamp, stamp))
    before = snapshot("source")
    assert ids_of(hf_clsp.load("source")) == {"train": [2]}
    assert snapshot("source") == before


def test_a_save_to_disk_folder():
    blob_splits().save_to_disk("saved")
    before = snapshot("saved")
    assert hf_clsp.prune(hf_clsp.load("saved", limit=50), k=3).dataset.num_rows == {"train": 50, "test": 40}
    assert (
        len(hf_clsp.prune(hf_clsp.simulate(hf_clsp.load("saved"), "uniform:0.5", imbalance=4)).dataset["train"]) < 100
    )
    assert snapshot("saved") == before


def test_our_folder_by_default_by_name_or_by_subfolder():
    hf_clsp.save(blobs(10), "ours", "first")
    hf_clsp.save(blobs(20), "ours", "a-second")
    assert len(hf_clsp.load("ours")["train"]) == 10
    assert len(hf_clsp.load("ours", "a-second")["train"]) == len(hf_clsp.load("ours/a-second")["train"]) == 20
    with pytest.raises(InputError, match=r"no config 'third'\. Give --source-config one of 'a-second', 'first'"):
        hf_clsp.load("ours", "third")


def test_a_hub_dataset_with_its_licence(hub, repo_id):
    files = snapshot(write_splits(blob_splits(), "source")) | {"README.md": b"---\nlicense: cc-by-4.0\n---\n"}
    hub.add_repo(repo_id, files)
    data = hf_clsp.load(repo_id, limit=30)
    assert data["train"][:] == blobs()[:30]
    card = (hf_clsp.save(data, "out") / "README.md").read_text()
    assert "| Source's licence | cc-by-4.0 |" in card
    assert f"(https://huggingface.co/datasets/{repo_id})" in card
    with pytest.raises(InputError, match="'other' not found"):
        hf_clsp.load(repo_id, "other")


def test_a_hub_dataset_that_does_not_exist(hub):
    with pytest.raises(InputError, match=r"'nobody/nothing' as a Hub dataset.* Check the spelling"):
        hf_clsp.load("nobody/nothing")


@pytest.mark.parametrize("source", ["typo", "./typo", "data/train.parquet", "source/typo", "a/b/c", ""])
def test_a_mistyped_path_reaches_no_server(hub, source):
    Path("source").mkdir()
    with pytest.raises(InputError, match="There is no file or folder"):
        hf_clsp.load(source)
    assert hub.requests == []


@pytest.mark.parametrize(
    "damage",
    [lambda data: data[: len(data) // 2], lambda data: b"", lambda data: data[:4] + bytes(900) + data[904:]],
    ids=["cut", "empty", "overwritten"],
)
def test_a_damaged_file_is_named(damage):
    path = write_splits(blob_splits(), "source") / "test.parquet"
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=r"test\.parquet: it is cut short, damaged or not Parquet"):
        hf_clsp.load("source")


def test_other_unusable_sources():
    Path("empty").mkdir()
    Path("notes.docx").write_text("hello")
    with pytest.raises(InputError, match="holds no data files"):
        hf_clsp.load("empty")
    with pytest.raises(InputError, match=r"Cannot read notes\.docx"):
        hf_clsp.load("notes.docx")
    with pytest.raises(InputError, match="no 'train' split, only 'test'"):
        hf_clsp.load(write_splits(DatasetDict(test=blobs()), "source"))
    next(hf_clsp.save(blobs(), "ours").glob("default/*.parquet")).unlink()
    with pytest.raises(InputError, match=r"is missing, though metrics\.json lists it"):
        hf_clsp.load("ours")
