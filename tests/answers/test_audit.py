import shlex
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from datasets import Dataset

import hf_clsp
from hf_clsp import InputError
from tests.support.data import CLASSES, TESTS, blobs, named_labels, pictures, typed_dataset, vectors_of
from tests.support.pages import Page
from tests.support.sheets import answer, lines_of, named, sorted_alone, write_lines

TRUTH = named_labels(blobs())
RELEASE_1 = TESTS / "stored/v1-sheets"
FORMULAS = ["=1+1", "+x", "-x", "@x"]


def unlabelled():
    return blobs().remove_columns("label")


def fill_in(file, edit=list, truth=TRUTH, delimiter=","):
    answer(file, truth, edit, delimiter)


def drawn_rows(data, **options):
    hf_clsp.draw_audit(data, "sheet.csv", overwrite=True, **options)
    return [int(line["row"]) for line in lines_of("sheet.csv")]


def test_the_printed_commands_lead_from_no_labels_to_a_bound(cli):
    unlabelled().rename_column("candidates", "my sets").to_parquet("data.parquet")
    text = cli.text("audit", "data.parquet", "--candidates-column", "my sets", "--max-error", 0.1, "--out", "sheet.csv")
    assert "needs at least 29 audited rows" in text
    assert "Drew 103 of 120 rows" in text
    fill_in("sheet.csv")
    text = cli.text(*shlex.split(text.splitlines()[-1])[1:])
    facts = cli(*shlex.split(next(line for line in text.splitlines() if "hf-clsp prune" in line))[1:])
    assert facts["choice"]["audited_rows"] == facts["labelled_rows"] == 103
    assert facts["alpha"] < facts["alpha_bound"] <= 0.1
    assert facts["beta"] > 0.9
    assert "by the true labels of 103 audited rows" in Path("pruned/README.md").read_text(encoding="utf-8")


def test_a_draw_is_seeded_and_a_larger_one_extends_it():
    data = unlabelled()
    rows = drawn_rows(data, rows=20)
    assert rows == drawn_rows(data, rows=50)[:20] != drawn_rows(data, rows=20, seed=1)
    assert sorted(drawn_rows(data, rows=500)) == list(range(120))


def test_labels_that_we_did_not_draw_bound_nothing_and_only_save_work():
    data = blobs()
    partly = typed_dataset(data["embedding"][:], data["candidates"][:], data["label"][:90] + [None] * 30)
    with pytest.raises(InputError, match=r"this data has 0\. The labels of 90 other rows do not count"):
        hf_clsp.prune(partly, max_error=0.1)
    assert "95% bound" not in (hf_clsp.prune(partly).save("out") / "default/report.html").read_text(encoding="utf-8")
    rows = drawn_rows(partly, rows=40)
    assert [bool(line["label"]) for line in lines_of("sheet.csv")] == [row < 90 for row in rows]
    fill_in("sheet.csv")
    assert hf_clsp.prune(hf_clsp.read_audit(partly, "sheet.csv"), max_error=0.1).choice["audited_rows"] == 40


def test_a_true_label_in_every_row_needs_no_audit():
    facts = hf_clsp.draw_audit(blobs(), "none.csv", max_error=0.1)
    assert (facts["rows_drawn"], facts["files"], Path("none.csv").exists()) == (0, [], False)


def test_blank_and_deleted_rows_count_as_errors_even_after_saving(cli):
    data = unlabelled()
    drawn_rows(data, rows=100)
    fill_in("sheet.csv", lambda lines: [lines[0] | {"label": ""}, *lines[2:]])
    hf_clsp.save(hf_clsp.read_audit(data, "sheet.csv"), "audited")
    assert "label" not in data.column_names
    choice = cli("prune", "audited", "--max-error", 0.07, "--out", "out")["choice"]
    assert (choice["audited_rows"], choice["blank_rows"], choice["errors"]) == (100, 2, 2)
    assert "124 with 2 left blank" in cli.fails("prune", "audited", "--max-error", 0.05, "--out", "out")


def test_a_sheet_may_be_sorted_retyped_and_saved_with_semicolons():
    rows = drawn_rows(unlabelled(), rows=30)
    fill_in("sheet.csv", lambda lines: lines[::-1], [f" {name.upper()} " for name in TRUTH], delimiter=";")
    audited = hf_clsp.read_audit(hf_clsp.prune(unlabelled()).dataset, "sheet.csv")
    assert named_labels(audited) == named(audited) == [name if row in rows else None for row, name in enumerate(TRUTH)]


@pytest.mark.parametrize("mark", ",.")
def test_row_numbers_may_have_their_thousands_grouped(mark):
    data = blobs(1100)
    drawn_rows(data.remove_columns("label"), rows=1100)

    def group(lines):
        return [line | {"row": f"{int(line['row']):,}".replace(",", mark)} for line in lines]

    fill_in("sheet.csv", group, truth := named_labels(data))
    assert named_labels(hf_clsp.read_audit(data.remove_columns("label"), "sheet.csv")) == truth


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda lines: [lines[0] | {"label": "dogg"}], r"'label' in line 2 .*'dogg'.*closest: 'dog'"),
        (lambda lines: [lines[0] | {"label": "cat | dog"}], "Write one class"),
        (lambda lines: [lines[0] | {"row": "500"}], "Row 500.* was not drawn"),
        (lambda lines: [lines[0] | {"row": "first"}], "no row number"),
        (
            lambda lines: [lines[0] | {"label": name} for name in ("cat", "dog")],
            "conflict in 1 row, so none was stored",
        ),
        (lambda lines: [lines[0] | {"audit_draw": lines[0]["audit_draw"].replace("n30", "n1")}], "other rows"),
        (lambda lines: sorted_alone(lines, "row"), "one column is sorted or edited alone"),
        (lambda lines: sorted_alone(lines, "audit_draw"), "one column is sorted or edited alone"),
        (lambda lines: [lines[0], lines[1] | {"audit_draw": ""}], "'audit_draw' is empty in line 3"),
        (lambda lines: [{"row": lines[0]["row"], "label": "cat"}], "lacks the column 'audit_draw'"),
    ],
)
def test_a_spoilt_sheet_is_refused_with_its_place(edit, message):
    drawn_rows(unlabelled(), rows=30)
    fill_in("sheet.csv", edit)
    with pytest.raises(InputError, match=message):
        hf_clsp.read_audit(unlabelled(), "sheet.csv")


def test_a_sheet_fits_only_its_own_data_and_is_never_overwritten():
    drawn_rows(unlabelled(), rows=30)
    with pytest.raises(InputError, match="drawn from other rows"):
        hf_clsp.read_audit(typed_dataset(vectors_of(blobs(seed=1)), unlabelled()["candidates"][:]), "sheet.csv")
    with pytest.raises(InputError, match="exists, and is left as it is"):
        hf_clsp.draw_audit(unlabelled(), "sheet.csv")


def test_the_audit_does_not_become_a_feature():
    columns = dict(zip("abcdefgh", vectors_of(blobs()).T, strict=True))
    data = hf_clsp.load(Dataset.from_dict(columns | {"candidates": [["cat", "dog"], ["bird", "fish"]] * 60}))
    drawn_rows(data, rows=30)
    fill_in("sheet.csv")
    audited = hf_clsp.embed(hf_clsp.read_audit(data, "sheet.csv"))["train"]
    assert np.array_equal(vectors_of(audited), vectors_of(hf_clsp.embed(data)["train"]))


def test_pictures_are_in_the_workbook_or_beside_the_csv_file():
    data = hf_clsp.simulate(pictures(8), "uniform:0.5").remove_columns("label")
    assert hf_clsp.draw_audit(data, "sheet.csv")["files"] == ["sheet.csv", "sheet.csv.html"]
    assert Page("sheet.csv.html").tags.count("img") == 8
    hf_clsp.draw_audit(data, "sheet.xlsx")
    book = openpyxl.load_workbook("sheet.xlsx")
    assert len(book["audit"]._images) == 8
    for row, _, label, _ in book["audit"].iter_rows(min_row=2):
        label.value = CLASSES[row.value % 4]
    book.save("sheet.xlsx")
    assert named_labels(hf_clsp.read_audit(data, "sheet.xlsx")) == CLASSES * 2


@pytest.mark.parametrize("file", ["sheet.csv", "sheet.xlsx"])
@pytest.mark.parametrize(
    ("columns", "shown"),
    [
        (lambda: {"text": [f"a note on the number {row}" for row in range(8)]}, ["text"]),
        (lambda: {"img": pictures(8).data["img"], "file_name": [f"cat/{row}.png" for row in range(8)]}, []),
        (dict, ["id"]),
    ],
    ids=["texts", "pictures", "nothing else"],
)
def test_an_audits_sheet_shows_no_candidates_and_an_id_only_for_lack_of_all_else(file, columns, shown):
    data = typed_dataset(np.eye(8), [[0]] * 8).add_column("id", [f"cat_{row}" for row in range(8)])
    for name, values in columns().items():
        data = data.add_column(name, values)
    hf_clsp.draw_audit(data, file, rows=8)
    header = list(lines_of(file)[0] if file.endswith("csv") else next(openpyxl.load_workbook(file)["audit"].values))
    assert [name for name in header if name != "picture"] == ["row", *shown, "label", "audit_draw"]


def test_no_cell_is_a_formula_and_such_names_come_back():
    data = typed_dataset(np.eye(4), [[0], [1], [2], [3]], [0, 1, 2, 3], FORMULAS).add_column("text", ["=A1 and B1"] * 4)
    for file in ("sheet.csv", "sheet.xlsx"):
        hf_clsp.draw_audit(data, file, rows=4)
        assert named_labels(hf_clsp.read_audit(data.remove_columns("label"), file)) == FORMULAS
    assert {line["text"] for line in lines_of("sheet.csv")} == {"'=A1 and B1"}
    assert not any(cell.startswith(tuple("=+-@")) for line in lines_of("sheet.csv") for cell in line.values())
    cells = [cell for page in openpyxl.load_workbook("sheet.xlsx") for row in page.iter_rows() for cell in row]
    assert {cell.data_type for cell in cells if cell.value in [*FORMULAS, "=A1 and B1"]} == {"s"}


def test_markup_stays_text_beside_the_pictures():
    data = typed_dataset(np.eye(2), [[0], [1]], classes=["<b>x", "<script>"]).add_column("img", pictures(2).data["img"])
    hf_clsp.draw_audit(data, "<i>.csv")
    page = Page("<i>.csv.html")
    assert not {"script", "i"} & set(page.tags)
    assert "<i>.csv" in page.text
    assert "<b>x" not in page.text


def test_a_second_answer_must_agree_unless_it_is_to_replace_the_first(cli):
    hf_clsp.save(unlabelled(), "data")
    first = drawn_rows(unlabelled(), rows=30)[0]
    fill_in("sheet.csv")
    cli("audit", "data", "--read", "sheet.csv", "--out", "audited")
    other = next(name for name in CLASSES if name != TRUTH[first])
    fill_in("sheet.csv", lambda lines: [lines[0] | {"label": other}, *(line | {"label": ""} for line in lines[1:])])
    message = cli.fails("audit", "audited", "--read", "sheet.csv", "--out", "audited")
    assert f"Row {first}, for one, has {TRUTH[first]!r} in the data, and {other!r} in sheet.csv" in message
    assert "holds other answers" in cli.fails("audit", "data", "--read", "sheet.csv", "--out", "audited")
    flags = ("--read", "sheet.csv", "--out", "audited", "--replace-answers")
    assert "holds 29 answers that the new data lacks" in cli.fails("audit", "data", *flags)
    assert cli("audit", "audited", *flags)["checked_rows"] == 30
    train = hf_clsp.load("audited")["train"]
    assert named(train)[first] == named_labels(train)[first] == other


def tickets_of_release_1():
    return hf_clsp.load(RELEASE_1 / "tickets.csv")["train"]


@pytest.mark.parametrize("file", ["v1-sheets/sheet.csv", "v1-sheets/sheet.xlsx", "v2-sheets/sheet.csv"])
def test_the_sheets_of_every_release_are_read(file):
    audited = hf_clsp.read_audit(tickets_of_release_1(), TESTS / "stored" / file)
    answered = [23, 22, 3, 16, 18, 6, 12, 11, 21]
    assert named(audited) == [
        ("billing", "delivery", "refund")[row % 3] if row in answered else None for row in range(24)
    ]
    assert np.flatnonzero(audited["audit_drawn"]).tolist() == sorted([*answered, 9])


def test_a_sheet_of_release_1_is_checked_by_what_it_shows():
    data, lines = tickets_of_release_1(), lines_of(RELEASE_1 / "sheet.csv")
    for other in (data.select(range(23, -1, -1)), data.map(lambda row: {"text": row["text"].replace("check", "send")})):
        with pytest.raises(InputError, match=r"Column 'text' in line \d+ .* drawn from other rows"):
            hf_clsp.read_audit(other, RELEASE_1 / "sheet.csv")
    with pytest.raises(InputError, match="one column was sorted alone"):
        hf_clsp.read_audit(data, write_lines("sheet.csv", sorted_alone(lines, "row")))
    lines[0]["text"] = lines[0]["text"].replace("return", "returns").upper()
    retyped = hf_clsp.read_audit(data, write_lines("sheet.csv", lines[::-1], ";", "ascii"))
    assert named(retyped) == named(hf_clsp.read_audit(data, RELEASE_1 / "sheet.csv"))
