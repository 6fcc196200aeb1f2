"""What `read_file` gives for each format: every row, and every cell as it was written."""

import gzip
import io
import json
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hf_clsp import InputError
from hf_clsp.core.errors import PLACE
from hf_clsp.core.numbers import as_text
from hf_clsp.sources.formats import archives
from hf_clsp.sources.options import FormatOptions
from hf_clsp.sources.tables import join_tables, read_file
from tests.support.data import written

NAMES = {"set_names": frozenset({"candidates"}), "known_names": frozenset({"candidates", "id", "item", "text"})}
ROWS = [{"text": "hi", "candidates": "a|b"}, {"text": "bye", "candidates": "b"}]
SHEET = [["text", "candidates"], ["hi", "a|b"], ["bye", "b"]]


def tables(name, content, **options):
    found = read_file(written(name, content), FormatOptions(**NAMES, **options))
    return {split: table.drop_columns([PLACE] * (PLACE in table.column_names)) for split, table in found.items()}


def columns(name, content, **options):
    return tables(name, content, **options)[None].to_pydict()


def rows(name, content, **options):
    return tables(name, content, **options)[None].to_pylist()


def xlsx(sheets, change=lambda sheet: None):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, lines in sheets.items():
        sheet = book.create_sheet(name)
        for line in lines:
            sheet.append(line)
        change(sheet)
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def ods(*lines):
    spaces = " ".join(f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "table", "text"))
    body = f'<office:spreadsheet><table:table table:name="S">{"".join(lines)}</table:table></office:spreadsheet>'
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {spaces}><office:body>{body}</office:body></office:document-content>",
        )
    return buffer.getvalue()


def ods_row(*cells, repeats=1):
    cells = [cell if cell.startswith("<") else ods_cell(cell) for cell in cells]
    return f'<table:table-row table:number-rows-repeated="{repeats}">{"".join(cells)}</table:table-row>'


def ods_cell(text, height=1):
    attributes = f'office:value-type="string" table:number-rows-spanned="{height}"'
    return f"<table:table-cell {attributes}><text:p>{text}</text:p></table:table-cell>"


@given(
    st.lists(st.from_regex(r"[-+]?[0-9]{1,20}([.,][0-9]{0,4})?([eE][-+]?[0-9]{1,3})?%?", fullmatch=True), min_size=1)
)
def test_every_cell_prints_back_as_it_was_written(cells):
    table = tables("t.tsv", "code\tcandidates\n" + "".join(f"{cell}\ta\n" for cell in cells))[None]
    assert as_text(table["code"]).to_pylist() == cells


def test_only_what_prints_back_is_a_number():
    assert columns(
        "t.csv", "n,x,section,sku,phone,share,size\n1,0.5,1.10,12E3,+49301,5%,1.234\n-2,2.0,1.1,1,2,3,\n"
    ) == {
        "n": [1, -2],
        "x": [0.5, 2.0],
        "section": ["1.10", "1.1"],
        "sku": ["12E3", "1"],
        "phone": ["+49301", "2"],
        "share": ["5%", "3"],
        "size": ["1.234", None],
    }
    book = xlsx({"S": [["x", "section", "code"], [2, "1.10", "250.0"], [2.5, "1.1", 250]]})
    assert columns("t.xlsx", book) == {"x": [2.0, 2.5], "section": ["1.10", "1.1"], "code": ["250.0", "250"]}


def test_shards_whose_types_differ_keep_their_cells():
    shards = [
        pa.table({"x": [2], "n": [1], "v": [["a"]], "e": [[1]]}),
        pa.table({"x": [2.0], "n": pa.nulls(1, pa.string()), "v": ["b"], "e": [[0.5]]}),
    ]
    assert join_tables(shards).to_pydict() == {
        "x": ["2", "2.0"],
        "n": [1, None],
        "v": ['["a"]', "b"],
        "e": [[1], [0.5]],
    }


@pytest.mark.parametrize(
    ("content", "kept", "notice"),
    [
        ("text,candidates\nhi,1\nbye,2\nsum,3\n", ["hi", "bye", "sum"], ""),
        ("text,candidates\nhi,1|2\nTotal,1|3\n", ["hi", "Total"], ""),
        ("candidates,text\nproduct,1\nsum,3\n", [1, 3], ""),
        ("text,a,b\nhi,1,2\nbye,2,2\nsum,1,2\n", ["hi", "bye", "sum"], ""),
        ("text,a,b\nhi,1,2\nbye,2,2\nSum:,3,4\n", ["hi", "bye"], "The totals in line 4 of t.csv are skipped"),
        ("text,candidates\nhi,a\n\nChecked in May\n\n", ["hi"], "Skipped the note below the table in line 4"),
        ("text,candidates\nhi,a\n\nno vote\nbye,b\n", ["hi", "no vote", "bye"], "Skipped the empty row in line 3"),
        ("text,candidates\nhi,a\nno vote\n", ["hi", "no vote"], ""),
        ("text,candidates\nhi,a\n,\n,\nbye,b\n", ["hi", "bye"], "empty row in line 3 of t.csv, and 1 more"),
        ("text,candidates\nhi,a\ntext,candidates\nbye,b\n", ["hi", "bye"], "repeated header in line 3"),
        ('text\tcandidates\n"Hi\ta\nplain\tb\n5"\tc\n', ['"Hi', "plain", '5"'], ""),
        ('text\tcandidates\n"two\nlines"\ta\n', ["two\nlines"], ""),
        ('text,candidates\n"\nHi",a\n', ["\nHi"], ""),
        ('text,candidates\n"Hi, you\n",a\n', ["Hi, you\n"], ""),
        ('text,candidates\n"Hi,a\n5",c\n', ["Hi,a\n5"], "line 2 of t.csv goes on over lines that look like rows"),
    ],
)
def test_no_row_is_dropped_in_silence(content, kept, notice, capsys):
    assert columns("t.csv", content)["text"] == kept
    said = capsys.readouterr().err
    assert notice in said if notice else not said


def test_a_space_after_the_separator_is_skipped_only_in_a_file_typed_so():
    assert rows("t.csv", "id,text\n1, padded \n") == [{"id": 1, "text": " padded "}]
    assert rows("t.csv", "id, text\n1, hi\n") == [{"id": 1, "text": "hi"}]
    assert rows("t.csv", 'id,text\n1, "a, b"\n') == [{"id": 1, "text": "a, b"}]


def test_rows_may_be_shorter_than_the_header():
    assert columns("t.csv", "HITId,WorkerId,Answer.x,Approve,Reject\nH1,W1,a\nH1,W2,b,x\n") == {
        "HITId": ["H1", "H1"],
        "WorkerId": ["W1", "W2"],
        "Answer.x": ["a", "b"],
        "Approve": [None, "x"],
        "Reject": [None, None],
    }


def test_a_first_row_of_data_is_not_taken_for_a_header():
    with pytest.raises(InputError, match=r"no header: line 1 of t\.csv"):
        columns("t.csv", "w1,q1,cat\nw2,q1,dog\nw1,q2,cat\n")
    assert list(columns("t.csv", "0,1\n0,1\n1,0\n")) == ["0", "1"]
    assert list(columns("t.csv", "cat,dog\ncat,\n,dog\n")) == ["cat", "dog"]


@pytest.mark.parametrize("first", ["1,text,item", "a,candidates,other", "a,text,item"])
def test_a_row_whose_classes_are_named_like_columns_is_not_the_header(first):
    found = columns("t.csv", f"paper,ann,bob\n{first}\nb,text,other\n")
    assert found["ann"] == [first.split(",")[1], "text"]


def test_a_stated_encoding_is_obeyed_or_fails():
    content = "text\né\n".encode()
    assert columns("t.csv", content, encoding="latin-1") == {"text": ["Ã©"]}
    assert columns("t.csv", b"\xef\xbb\xbf" + content, encoding="utf-8") == {"text": ["é"]}
    with pytest.raises(InputError, match=r"Line 2 of t\.csv is not valid utf-8"):
        columns("t.csv", "text\né\n".encode("cp1252"), encoding="utf-8")
    with pytest.raises(InputError, match="Unknown encoding 'hex'"):
        columns("t.csv", content, encoding="hex")
    without_mark = "text\nhi\n".encode("utf-16-be")
    with pytest.raises(InputError, match=r"If it was saved as UTF-16, give --encoding"):
        columns("t.csv", without_mark)
    assert columns("t.csv", without_mark, encoding="utf-16-be") == {"text": ["hi"]}


def test_compressed_files(monkeypatch):
    lines = "\n".join(map(json.dumps, ROWS)).encode()
    for name, content in {
        "t.CSV": b"text,candidates\nhi,a|b\nbye,b",
        "t.manifest": lines,
        "t.xlsx": xlsx({"S": SHEET}),
    }.items():
        assert rows(f"{name}.gz", gzip.compress(content)) == ROWS
    assert rows("unpacked-by-a-browser.jsonl.gz", lines) == ROWS
    with pytest.raises(InputError, match=r"Cannot unpack t\.jsonl\.gz: it is cut short"):
        rows("t.jsonl.gz", gzip.compress(lines)[:-12])
    monkeypatch.setattr(archives, "MOST_BYTES", 10)
    with pytest.raises(InputError, match="unpacks to more than 10 bytes"):
        rows("t.jsonl.gz", gzip.compress(lines))


def test_numpy_files_are_tables():
    def saved(array):
        np.save(buffer := io.BytesIO(), array)
        return buffer.getvalue()

    assert columns("t.npy", saved(np.array([[7, 3], [0, 10]], ">i4"))) == {"0": [7, 0], "1": [3, 10]}
    assert columns("t.npy", saved(np.array(["cat", "dog"]))) == {"0": ["cat", "dog"]}
    assert rows("t.npy", saved(np.array([(0.5, b"a")], [("x", "f2"), ("vote", "S1")]))) == [{"x": 0.5, "vote": "a"}]
    with pytest.raises(InputError, match="pickles are never read"):
        columns("t.npy", saved(np.array([{}])))
    with pytest.raises(InputError, match=r"shape \(2, 2, 2\)"):
        columns("t.npy", saved(np.zeros((2, 2, 2))))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ({"7": ROWS[0], "8": ROWS[1]}, [{"id": "7"} | ROWS[0], {"id": "8"} | ROWS[1]]),
        ({"a": {"id": 1}, "b": {"id": 2}}, [{"key": "a", "id": 1}, {"key": "b", "id": 2}]),
        (pd.DataFrame(ROWS, ["a", "b"]).to_dict(), [{"id": "a"} | ROWS[0], {"id": "b"} | ROWS[1]]),
        ({"q1": ["a"], "q2": ["a", "b"]}, [{"id": "q1", "values": ["a"]}, {"id": "q2", "values": ["a", "b"]}]),
        ([[{"label": "a"}], [{"label": "b"}]], [{"values": [{"label": "a"}]}, {"values": [{"label": "b"}]}]),
        ({"text": "hi", "votes": [{"by": 1}]}, [{"text": "hi", "votes": [{"by": 1}]}]),
        ({"text": ["a", "b"], "m": [{"n": 1}, {"n": 2}]}, [{"text": "a", "m": {"n": 1}}, {"text": "b", "m": {"n": 2}}]),
        ({"train_loss": [0.5, 0.1], "val_loss": [0.6, 0.2], "rows": ROWS}, ROWS),
        (
            {"train_loss": [0.5, 0.1], "candidates": [["a"], ["b"]]},
            [{"train_loss": 0.5, "candidates": ["a"]}, {"train_loss": 0.1, "candidates": ["b"]}],
        ),
        ({"train_7": ROWS[0], "test_8": ROWS[1]}, [{"id": "train_7"} | ROWS[0], {"id": "test_8"} | ROWS[1]]),
    ],
)
def test_shapes_of_json(content, expected):
    assert rows("t.json", json.dumps(content)) == expected


def test_uneven_nested_values_become_json_text():
    uneven = [[{"value": {"choices": ["a"]}}], [{"value": "b", "extra": {}}], None]
    by_worker = [{f"w{number}": "a" for number in range(start, start + 100)} for start in (0, 100, 200)]
    found = columns("t.jsonl", "\n".join(json.dumps({"a": a, "b": b}) for a, b in zip(uneven, by_worker, strict=True)))
    assert [cell and json.loads(cell) for cell in found["a"]] == uneven
    assert list(map(json.loads, found["b"])) == by_worker


def test_json_loses_no_row_in_silence(capsys):
    with pytest.raises(InputError, match="has the key 'a' twice"):
        rows("t.json", '{"a": {"text": "hi"}, "a": {"text": "bye"}}')
    table = read_file(written("t.jsonl", '{"id": 1}\n\n{}\n{"id": 2}'), FormatOptions())[None]
    assert table[PLACE].to_pylist() == ["line 1 of t.jsonl", "line 4 of t.jsonl"]
    assert "Skipped 1 empty record in t.jsonl" in capsys.readouterr().err
    assert list(tables("t.json", json.dumps({"train": ROWS, "test_set": ROWS, "extra": ROWS}))) == ["train", "test"]
    assert "Not read: 'extra'" in capsys.readouterr().err


def test_only_a_splits_name_makes_a_sheet_a_split(capsys):
    notes = [["item", "remark"], [1, "ask again"]]
    assert rows("t.xlsx", xlsx({"Training notes": notes, "Test notes": notes, "Data": SHEET})) == ROWS
    assert "Sheets not read: 'Training notes', 'Test notes'" in capsys.readouterr().err
    found = tables("t.xlsx", xlsx({"Training set": SHEET, "Training notes": notes, "Test": SHEET[:2]}))
    assert {split: table.to_pylist() for split, table in found.items()} == {"train": ROWS, "test": ROWS[:1]}
    assert list(tables("t.xlsx", xlsx({"pets_train": SHEET, "pets_test": SHEET}))) == ["train", "test"]
    with pytest.raises(InputError, match="'train 1', 'train 2' name the same split"):
        tables("t.xlsx", xlsx({"train 1": SHEET, "train 2": SHEET}))


def test_a_merged_cell_stands_for_each_of_its_rows():
    empty, covered = "<table:table-cell/>", "<table:covered-table-cell/>"
    lines = [("item", "vote"), (ods_cell("q1", height=2), "a"), (covered, "b"), ("q2", "c")]
    book = ods(ods_row(empty, repeats=2), *(ods_row(empty, *line) for line in lines), ods_row(empty, repeats=1048570))
    expected = {"item": ["q1", "q1", "q2"], "vote": ["a", "b", "c"]}
    assert columns("t.ods", book) == expected
    lines = [["item", "vote"], ["q1", "a"], [None, "b"], ["q2", "c"]]
    assert columns("t.xlsx", xlsx({"S": lines}, lambda sheet: sheet.merge_cells("A2:A3"))) == expected


def test_a_far_cell_counts_only_if_it_holds_a_value():
    def embolden(sheet):
        sheet["XFD1048576"].font = openpyxl.styles.Font(bold=True)

    assert rows("t.xlsx", xlsx({"S": SHEET}, embolden)) == ROWS
    with pytest.raises(InputError, match="as far as row 1048576 and column Z"):
        rows("t.xlsx", xlsx({"S": SHEET}, lambda sheet: sheet.cell(1048576, 26, "note")))
    gap = ods_row("<table:table-cell/>", repeats=1048572)
    with pytest.raises(InputError, match="as far as row 1048576 and column C"):
        rows("t.ods", ods(*(ods_row(*line) for line in SHEET), gap, ods_row("", "", "note")))
