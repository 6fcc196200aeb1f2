import csv
import json
from datetime import date, datetime
from pathlib import Path

import numpy as np
import openpyxl
import pytest
import scipy.io
from datasets import Dataset, DatasetDict, Value

import hf_clsp
from tests.support.data import (
    CLASSES,
    blob_splits,
    blobs,
    named_labels,
    named_sets,
    pictures,
    snapshot,
    vectors_of,
    written,
)
from tests.support.resolved_rows import resolved

ANSWERS = ("resolved_label", "resolved_confidence", "checked_label")


def json_rows(file):
    return [json.loads(line) for line in Path(file).read_text("utf-8").splitlines()]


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


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx"])
def test_a_guarded_cell_reads_back_as_it_was(suffix):
    texts = ["=1+1", "- a list", "@ann hi", " =x", "\t=x", "+1 for that", "'=own", "''@two", "'tis", "'-5", "'", "-5"]
    data = Dataset.from_dict({"=head": texts, "'@own": texts, "candidates": [["-a", "b"], ["@c"]] * 6})
    for name in ("once", "twice"):
        hf_clsp.export(data, name + suffix)
        data = hf_clsp.load(name + suffix)["train"]
        assert data["=head"][:] == data["'@own"][:] == texts
        assert named_sets(data) == [["-a", "b"], ["@c"]] * 6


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
    assert "row 0 is longer than an Excel cell" in cli.fails("export", source, "--out", "new/out.xlsx")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["mine.csv", "t.csv"]
    assert Path("mine.csv").read_text() == "mine"
    assert cli("export", source, "--out", "mine.csv", "--overwrite")["rows"] == 1


def test_a_mat_file_with_more_classes_than_rows_reads_back():
    sets = [["a", "b"], ["c", "d", "e"]]
    hf_clsp.export(Dataset.from_dict({"candidates": sets}), "out.mat")
    assert named_sets(hf_clsp.load("out.mat")["train"]) == sets


def test_passengers_keep_their_digits_their_dates_and_their_nesting():
    columns = {"share": [0.1], "day": [date(2024, 2, 29)], "meta": [{"binary": 0.3}], "candidates": [["a"]]}
    data = Dataset.from_dict(columns).cast_column("share", Value("float32"))
    hf_clsp.export(data, "out.jsonl")
    assert json_rows("out.jsonl")[0].items() >= {"share": 0.1, "day": "2024-02-29", "meta": {"binary": 0.3}}.items()
    hf_clsp.export(data, "out.xlsx")
    assert list(openpyxl.load_workbook("out.xlsx").active.values)[1][:2] == (0.1, datetime(2024, 2, 29))


def test_votes_and_resolved_labels_have_class_names_in_every_format():
    for suffix in (".jsonl", ".csv", ".xlsx", ".mat"):
        hf_clsp.export(resolved(), f"out{suffix}")
    first, second, _ = json_rows("out.jsonl")
    assert first["candidate_votes"] == [
        {"voter": "Zoë", "label": "cat", "score": None},
        {"voter": "model", "label": "dog", "score": 0.7},
    ]
    assert second["resolved_beliefs"][0] == {"label": "bird", "belief": 0.6}
    answers = [("dog", 0.9, None), ("bird", 0.6, "bird"), ("cat", 0.8, None)]
    assert [tuple(row[name] for name in ANSWERS) for row in json_rows("out.jsonl")] == answers

    header, *cells = openpyxl.load_workbook("out.xlsx").active.values
    sheet = [dict(zip(header, row, strict=True)) for row in cells]
    assert [tuple(row[name] for name in ANSWERS) for row in sheet] == answers
    lines = list(csv.DictReader(Path("out.csv").read_text("utf-8-sig").splitlines()))
    assert [tuple(row[name] for name in ANSWERS) for row in lines][:2] == [("dog", "0.9", ""), ("bird", "0.6", "bird")]
    for rows in (sheet, lines):
        assert "resolved_beliefs" not in rows[0]
        assert [json.loads(row["candidate_votes"]) for row in rows] == [
            [{"voter": "Zoë", "label": "cat"}, {"voter": "model", "label": "dog", "score": 0.7}],
            [],
            [{"label": "cat", "score": 3}],
        ]

    content = scipy.io.loadmat("out.mat", simplify_cells=True)
    assert content["resolved_label"].tolist() == ["dog", "bird", "cat"]
    assert content["resolved_confidence"].tolist() == [0.9, 0.6, 0.8]
    assert ["".join(name) for name in content["checked_label"]] == ["", "bird", ""]
    votes = content["candidate_votes"]
    assert [votes[name].tolist() for name in ("row", "voter", "label")] == [[1, 1, 3], [1, 2, 0], [1, 2, 1]]
    assert votes["voter_names"].tolist() == ["Zoë", "model"]


def test_accepted_rows_and_the_rest_go_to_two_files(cli):
    hf_clsp.save(DatasetDict(train=resolved(), test=blobs(4, with_sets=False)), "data")
    facts = cli("export", "data", "--out", "sure.jsonl", "--rest", "later/rest.jsonl")
    assert (facts["rows"], facts["rest_rows"]) == (2, 1)
    assert [row["resolved_label"] for row in json_rows("sure.jsonl")] == ["dog", "cat"]
    assert [row["resolved_label"] for row in json_rows("later/rest.jsonl")] == ["bird"]
    assert "two different files" in cli.fails("export", "data", "--out", "a.csv", "--rest", "./a.csv")
    assert "Only the split 'train'" in cli.fails(
        "export", "data", "--out", "a.csv", "--rest", "b.csv", "--split", "test"
    )
    with pytest.raises(hf_clsp.InputError, match="resolve --min-accuracy"):
        hf_clsp.export(blobs(4), "a.csv", rest="b.csv")


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".jsonl", ".mat"])
def test_no_row_need_be_accepted(suffix):
    assert hf_clsp.export(resolved().select([1]), f"sure{suffix}", rest=f"rest{suffix}") == 0
    assert Path(f"sure{suffix}").is_file()


@pytest.mark.parametrize("earlier", [{}, {"sure.csv": b"earlier"}])
def test_both_files_are_written_or_neither(earlier, monkeypatch, tmp_path):
    for name, content in earlier.items():
        written(name, content)
    too_long = resolved().add_column("note", ["", "x" * 40_000, ""])
    with pytest.raises(hf_clsp.InputError, match="longer than an Excel cell"):
        hf_clsp.export(too_long, "sure.csv", rest="rest.xlsx", overwrite=True)
    assert snapshot(tmp_path) == earlier

    def replace(path, target, real=Path.replace):
        if Path(target).name == "rest.xlsx":
            raise PermissionError("open in another program")
        return real(path, target)

    monkeypatch.setattr(Path, "replace", replace)
    with pytest.raises(PermissionError):
        hf_clsp.export(resolved(), "sure.csv", rest="rest.xlsx", overwrite=True)
    assert snapshot(tmp_path) == earlier


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".jsonl"])
def test_votes_and_answers_read_back(suffix):
    hf_clsp.export(resolved(), f"out{suffix}")
    again = hf_clsp.load(f"out{suffix}", classes=CLASSES)["train"]
    for column in ("candidates", "candidate_votes", "label", "checked_label"):
        assert again[column][:] == resolved()[column][:]


@pytest.mark.parametrize("suffix", [".csv", ".jsonl"])
def test_passengers_come_back_as_they_were_written(cli, suffix):
    lines = [
        "code,phone,flag,mixed,day,note,candidates",
        "1.10,+4930123456,TRUE,1,2024-01-02,NA,cat|dog",
        "12E3,-007,false,2.5,2024-01-03T10:00, padded ,cat",
    ]
    cli("build", written("t.csv", "\n".join(lines)), "--out", "data")
    cli("export", "data", "--out", f"out{suffix}")
    found = json_rows("out.jsonl") if suffix == ".jsonl" else csv.DictReader(Path("out.csv").read_text().splitlines())
    assert [list(row.values())[:6] for row in found] == [line.split(",")[:6] for line in lines[1:]]
