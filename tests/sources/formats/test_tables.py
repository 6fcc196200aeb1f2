"""One table, saved in the ways that people and programs save it."""

import csv
import io
import json
import zipfile

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hf_clsp
from hf_clsp import InputError
from hf_clsp.core.vectors import read_numbers
from hf_clsp.dataset.tables import arrow_column
from hf_clsp.sources.formats import text
from tests.support.data import named_labels, named_sets, written

HEADER = ["id", "note", "candidates", "label", "weight"]
ROWS = [
    [1, "café, au lait", "cat|dog", "cat", 1.5],
    [2, 'a "b"', "dog", "dog", 1200.25],
    [3, "c;d", "bird|cat", "bird", 3],
]
SETS = [["cat", "dog"], ["dog"], ["bird", "cat"]]
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]


def as_csv(rows=(HEADER, *ROWS), **options):
    buffer = io.StringIO()
    csv.writer(buffer, **{"lineterminator": "\n"} | options).writerows(rows)
    return buffer.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    buffer = io.BytesIO()
    book.save(buffer)
    return buffer.getvalue()


SAVED = {
    "plain.csv": as_csv(),
    "capitals.CSV": as_csv([[name.title() + " " for name in HEADER], *ROWS]),
    "semicolons.csv": as_csv(delimiter=";"),
    "decimal-comma.csv": as_csv(delimiter=";").replace("1.5", "1,5").replace("1200.25", "1.200,25"),
    "thousands.csv": as_csv().replace("1200.25", '"1,200.25"'),
    "tabs.csv": as_csv(delimiter="\t"),
    "unquoted.tsv": "".join("\t".join(map(str, row)) + "\n" for row in (HEADER, *ROWS)),
    "bom.csv": "\ufeff" + as_csv(lineterminator="\r\n"),
    "old-mac.csv": as_csv(lineterminator="\r"),
    "unicode-text.txt": as_csv(delimiter="\t").encode("utf-16"),
    "windows.csv": as_csv().encode("cp1252"),
    "title.csv": "Pets, as seen in May\n\n" + as_csv(),
    "padded-title.csv": as_csv(
        [["Candidates", *[""] * 4], ["Exported", "today"], [""] * 5, HEADER, *ROWS], delimiter=";"
    ),
    "sep-line.csv": "sep=;\n" + as_csv(delimiter=";"),
    "empty-rows.csv": as_csv([HEADER, [], ROWS[0], ["  "], ROWS[1], [""] * 5, ROWS[2], [""] * 5, []]),
    "empty-columns.csv": as_csv([["", *row, ""] for row in (HEADER, *ROWS)]),
    "quoted.csv": as_csv(quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "pasted-together.csv": as_csv([HEADER, ROWS[0], HEADER, *ROWS[1:]]),
    "totals.csv": as_csv([HEADER, *ROWS, ["Total", "", "", "", 1204.75]]),
    "fenced.csv": f"```csv\n{as_csv()}```\n",
    "list.json": json.dumps(RECORDS, indent=2),
    "wrapped.json": json.dumps({"version": 1, "data": RECORDS}),
    "columns.json": json.dumps(pd.DataFrame(RECORDS).to_dict("list")),
    "pandas.json": pd.DataFrame(RECORDS).to_json(),
    "pandas-split.json": pd.DataFrame(RECORDS).to_json(orient="split"),
    "lines.jsonl": "\ufeff" + "\r\n \r\n".join(map(json.dumps, RECORDS)),
    "lines.json": "\n".join(map(json.dumps, RECORDS)),
    "mixed.jsonl": "\n".join(
        json.dumps(row | {"candidates": s if s[1:] else s[0]}) for row, s in zip(RECORDS, SETS, strict=True)
    ),
    "plain.xlsx": workbook(data=[HEADER, *ROWS]),
    "dressed.xlsx": workbook(
        notes=[["Read me"], ["Made by hand"]],
        data=[[], [None, "Pets"], [], *([None, *row] for row in (HEADER, ROWS[0], [], *ROWS[1:]))],
        legend=[["code", "meaning"], [1, "cat"]],
    ),
}


@pytest.mark.parametrize("name", SAVED)
def test_every_way_of_saving_gives_the_same_table(name):
    train = hf_clsp.load(written(name, SAVED[name]))["train"]
    train = train.rename_columns({column: column.lower() for column in train.column_names})
    assert named_sets(train) == SETS
    assert named_labels(train) == ["cat", "dog", "bird"]
    assert (train["id"][:], train["note"][:]) == ([1, 2, 3], [row[1] for row in ROWS])
    assert sorted(train.column_names) == sorted(HEADER)
    assert read_numbers(arrow_column(train, "weight"), "weight", "train").tolist() == [1.5, 1200.25, 3]


@given(
    st.lists(
        st.lists(st.sampled_from(["cat", "sea lion", "émeu", "b52"]), min_size=1, max_size=4), min_size=1, max_size=6
    ),
    st.sampled_from([",", ";", "\t"]),
    st.sampled_from(["|", ";", ", ", " | ", ","]),
    st.booleans(),
    st.booleans(),
)
def test_any_delimiter_goes_with_any_separator(sets, delimiter, separator, has_id, trailing):
    sets = [["cat", "b52"], *sets]
    cells = [separator.join(labels) + separator * trailing for labels in sets]
    rows = [["id", "candidates"], *enumerate(cells)] if has_id else [["candidates"], *zip(cells)]
    train = hf_clsp.load(written("t.csv", as_csv(rows, delimiter=delimiter)))["train"]
    assert named_sets(train) == [sorted(set(labels)) for labels in sets]


def test_codes_and_texts_stay_as_they_are():
    table = 'code\tbig\tquote\tcandidates\n007\t12345678901234567890\t"Hi" he said\ta\n12\t1\tNA\tb\n'
    columns = hf_clsp.load(written("t.tsv", table))["train"].remove_columns("candidates")[:]
    assert columns == {"code": ["007", "12"], "big": ["12345678901234567890", "1"], "quote": ['"Hi" he said', "NA"]}


def test_another_encoding_is_pointed_out_and_can_be_named(capsys):
    path = written("t.csv", "candidates\nшип|ёж\n", "cp1251")
    hf_clsp.load(path)
    assert "--encoding" in capsys.readouterr().err
    assert named_sets(hf_clsp.load(path, encoding="cp1251")["train"]) == [["шип", "ёж"]]


def test_splits_by_file_sheet_key_or_column():
    written("folder/train.csv", as_csv())
    written("folder/Test.jsonl", '{"Label": "dog"}')
    written("folder/metadata.csv", "made by,date\nme,today\n")
    sources = [
        "folder",
        written("sheets.xlsx", workbook(Test=[["label"], ["dog"]], Train=[HEADER, *ROWS])),
        written("keys.json", json.dumps({"train": RECORDS, "test": [{"label": "dog"}]})),
        written(
            "column.csv",
            as_csv([[*HEADER, "split"], [4, "", "", "dog", 0, "Test"], *([*row, "train"] for row in ROWS)]),
        ),
    ]
    for source in sources:
        data = hf_clsp.load(source)
        assert (named_sets(data["train"]), named_sets(data["test"])) == (SETS, [["dog"]])


def test_two_sheets_of_data_need_a_choice():
    path = written("t.xlsx", workbook(May=[HEADER, *ROWS], June=[HEADER, ROWS[1]]))
    with pytest.raises(InputError, match=r"'May', 'June' could each be the data. Choose with --source-config"):
        hf_clsp.load(path)
    assert named_sets(hf_clsp.load(path, "June")["train"]) == [["dog"]]


def test_an_error_names_the_line_in_the_file():
    with pytest.raises(InputError, match=r"row 1 of split 'train' \(line 6 of t\.csv\) holds 'emu', which is outside"):
        hf_clsp.load(written("t.csv", 'Title\nnote,candidates\n"two\nlines",cat\n\nx,dog|emu\n'), classes="cat,dog")
    with pytest.raises(InputError, match=r"\(row 5 of sheet 'data' in t\.xlsx\) has an empty candidate set"):
        hf_clsp.load(written("t.xlsx", workbook(data=[[], [], HEADER, ROWS[0], ["Checked", None, None, None, 9]])))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "", "is empty"),
        ("t.csv", "id,candidates\n", "no rows below the header"),
        ("t.csv", "id,candidates\n1,cat\n2,cat,dog\n", "3 cells in line 3 of t.csv, but 2 in the header"),
        ("t.csv", 'id,candidates\n1,"cat\n2,dog\n', "line 2 of t.csv .* quotation mark is unmatched"),
        ("t.csv", "id,id,candidates\n1,2,cat\n", "two columns called 'id'"),
        ("t.json", '[{"candidates": ["a"]},]', "Line 1 of t.json is not valid JSON"),
        ("t.jsonl", '{"candidates": ["a"]}\n{"candi', "Line 2 of t.jsonl is not valid JSON"),
        ("t.csv", "split,candidates\ntrain,a\ntest,a\n,b\n", r"line 4 of t.csv\) holds '', which is no split"),
        ("t.json", "[1, 2]", "holds no records"),
        ("t.json", "[" * 100_000, "nests values more than 32 deep"),
        ("t.json", '[{"a": ' + "[" * 40 + "1" + "]" * 40 + "}]", "'a' in t.json nests values more than 32"),
        ("t.xlsx", SAVED["plain.xlsx"][:900], "cut short"),
        ("t.docx", "hello", "Give one CSV, TSV"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_files(name, content, message):
    with pytest.raises(InputError, match=message):
        hf_clsp.load(written(name, content))


def test_size_limits(monkeypatch):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "candidates", "stray"
    book.save("far.xlsx")
    with pytest.raises(InputError, match="as far as row 1048576 and column XFD"):
        hf_clsp.load("far.xlsx")
    monkeypatch.setattr(text, "MOST_TEXT_BYTES", 10)
    with pytest.raises(InputError, match="the limit for text is 10"):
        hf_clsp.load(written("t.csv", as_csv()))


def test_entities_in_a_workbook_are_not_expanded():
    with zipfile.ZipFile(io.BytesIO(SAVED["plain.xlsx"])) as clean, zipfile.ZipFile("t.xlsx", "w") as changed:
        for name in clean.namelist():
            content = clean.read(name)
            if b"c;d" in content:
                content = b'<!DOCTYPE x [<!ENTITY e "EXPANDED">]>' + content.replace(b"c;d", b"&e;")
            changed.writestr(name, content)
    with pytest.raises(InputError, match=r"Cannot read t\.xlsx"):
        hf_clsp.load("t.xlsx")
