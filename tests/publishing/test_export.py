import csv
import json
from pathlib import Path

import numpy as np
import openpyxl
import pytest
import scipy.io
from datasets import Dataset

import hf_clsp
from tests.support.data import CLASSES, blob_splits, named_labels, named_sets, pictures, vectors_of, written


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".jsonl", ".mat"])
def test_what_is_exported_reads_back_the_same(cli, suffix):
    result = hf_clsp.prune(blob_splits(), k=5, tau=1)
    result.save("data")
    assert cli("export", "data", "--out", f"new/out{suffix}")["rows"] == (120 if suffix == ".mat" else 160)
    again = hf_clsp.load(f"new/out{suffix}", classes=CLASSES)
    for split in again:
        assert named_sets(again[split]) == named_sets(result.dataset[split])
        assert named_labels(again[split]) == named_labels(result.dataset[split])
    assert [path.name for path in Path("new").iterdir()] == [f"out{suffix}"]


def test_rows_come_in_the_sources_order_with_its_columns(cli):
    written("t.csv", "id,split,size,candidates\n9,test,1.5,cat\n4,train,2.5,dog|cat\n7,test,3.5,dog\n2,train,4.5,dog\n")
    cli("prune", "t.csv", "--k", 1, "--out", "data")
    cli("export", "data", "--out", "out.csv")
    assert Path("out.csv").read_text().splitlines() == [
        "id,split,size,candidates,original_candidates",
        "9,test,1.5,cat,cat",
        "4,train,2.5,dog,cat|dog",
        "7,test,3.5,dog,dog",
        "2,train,4.5,dog,dog",
    ]
    assert cli("export", "data", "--split", "train", "--out", "train.jsonl")["rows"] == 2
    assert json.loads(Path("train.jsonl").read_text().splitlines()[0])["original_candidates"] == ["cat", "dog"]


def test_a_mat_file_has_the_fields_variables():
    train = hf_clsp.prune(blob_splits(), k=5, tau=1).dataset["train"]
    hf_clsp.export(train, "out.mat")
    content = scipy.io.loadmat("out.mat")
    assert (content["data"] == vectors_of(train)).all()
    assert content["target"].toarray().argmax(axis=0).tolist() == train["label"][:]
    for variable, column in [("partial_target", "candidates"), ("original_partial_target", "original_candidates")]:
        assert [np.flatnonzero(labels).tolist() for labels in content[variable].toarray().T] == train[column][:]


def test_text_stays_text_in_a_spreadsheet():
    texts = ["=1+1", "+SUM(A1)", "-2+3", "@cmd", "\t=x", "http://e.example", "007", "é"]
    data = Dataset.from_dict(
        {"=head": texts, "n": [-1.5] * 8, "big": [10**17 + 1] * 8, "candidates": [["=evil()"], ["a|b", "c, d"]] * 4}
    )
    hf_clsp.export(data, "out.xlsx")
    rows = list(openpyxl.load_workbook("out.xlsx").active.iter_rows())
    assert [row[0].value for row in rows] == ["=head", *texts]
    assert {cell.data_type for row in rows for cell in (row[0], row[3])} == {"s"}
    assert (rows[1][1].value, rows[1][2].value) == (-1.5, str(10**17 + 1))

    hf_clsp.export(data, "out.csv")
    assert Path("out.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    with Path("out.csv").open(encoding="utf-8-sig", newline="") as file:
        cells = list(csv.reader(file))
    assert [row[0] for row in cells] == ["'=head", *(f"'{text}" for text in texts[:5]), *texts[5:]]
    assert cells[1][1:4] == ["-1.5", str(10**17 + 1), "'=evil()"]
    for name in ("out.csv", "out.xlsx"):
        assert named_sets(hf_clsp.load(name)["train"]) == data["candidates"][:]


def test_pictures_and_embeddings_stay_behind():
    hf_clsp.export(hf_clsp.embed(hf_clsp.simulate(pictures(2), "uniform:0"), "pixels"), "out.jsonl")
    assert json.loads(Path("out.jsonl").read_text().splitlines()[0]) == {
        "label": "cat",
        "candidates": ["cat"],
        "original_candidates": ["cat"],
    }


def test_nothing_is_overwritten_or_half_written(cli, tmp_path):
    source = written("t.csv", f"note,candidates\n{'x' * 40_000},a\n")
    assert "exists" in cli.fails("export", source, "--out", written("mine.csv", "mine"))
    assert "is the source" in cli.fails("export", source, "--out", source, "--overwrite")
    assert "'.xlsx'" in cli.fails("export", source, "--out", "out.pdf")
    assert "no split 'test'" in cli.fails("export", source, "--out", "out.csv", "--split", "test")
    assert "row 0 is longer than an Excel cell" in cli.fails("export", source, "--out", "out.xlsx")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["mine.csv", "t.csv"]
    assert Path("mine.csv").read_text() == "mine"
    assert cli("export", source, "--out", "mine.csv", "--overwrite")["rows"] == 1


def test_a_mat_file_with_more_classes_than_rows_reads_back():
    sets = [["a", "b"], ["c", "d", "e"]]
    hf_clsp.export(Dataset.from_dict({"candidates": sets}), "out.mat")
    assert named_sets(hf_clsp.load("out.mat")["train"]) == sets
