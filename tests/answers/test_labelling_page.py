import json
import re
from pathlib import Path

import openpyxl
import pytest
from datasets import ClassLabel, Dataset, List

import hf_clsp
from tests.support.browser import BACKSPACE, DELETE, DOWN, ENTER, ESCAPE, LEFT, PHONE, RIGHT, wait_for
from tests.support.data import image_bytes, image_dataset, pictures
from tests.support.pages import Page
from tests.support.sheets import lines_of, named

MARKUP = "</script><img src=x onerror=\"document.title='run'\"><!--"
FIVE = ["=1+1", 'say "no", twice', MARKUP, "007", "café"]


def table(classes, sets, **columns):
    columns = columns or {"text": [f"{MARKUP} item {row}" for row in range(len(sets))]}
    return Dataset.from_dict(columns | {"candidates": sets}).cast_column("candidates", List(ClassLabel(names=classes)))


def saved(browser, name):
    browser.click("#save")
    return wait_for(browser.downloads / name)


def test_five_classes_take_one_key_or_click_a_row_and_survive_a_reload(browser):
    data = table(FIVE, [[0, 2]] * 8)
    hf_clsp.draw_audit(data, "five.html", rows=7)
    browser.open("five.html")
    first = browser.text("#texts")
    assert first.startswith(f"{MARKUP} item ")
    assert MARKUP in browser.text("#choices")
    assert browser.run("return [document.title, document.images.length]") == ["Audit: five.html", 1]

    browser.press("12" + RIGHT + "5" + BACKSPACE + "4")
    browser.click("#choices button:nth-child(3)")
    browser.call("Refresh")
    assert (browser.text("#count"), browser.text("#place")[:6]) == ("4 of 7 answered", "6 of 7")
    browser.press(BACKSPACE + "3" + "CAFE" + ENTER + "9" + "1" + LEFT + DELETE + RIGHT)
    assert browser.text("#verdict") == "This is the end. Skipped rows: 2."

    file = saved(browser, "five-answers.csv")
    rows, answers = [int(line["row"]) for line in lines_of(file)], named(hf_clsp.read_audit(data, file))
    assert first.endswith(f" item {rows[0]}")
    assert [answers[row] for row in rows] == [FIVE[0], FIVE[1], None, FIVE[3], FIVE[2], FIVE[4], None]
    assert lines_of(file)[0]["label"] == "'=1+1"
    browser.click("#revisit")
    assert browser.text("#place")[:6] == "3 of 7"


def test_a_thousand_rows_of_a_thousand_classes(browser):
    classes = [f"kind_{number}" for number in range(1000)]
    hf_clsp.draw_audit(data := table(classes, [[row] for row in range(1000)]), "many.html", rows=1000)
    browser.open("many.html")
    assert browser.text("#hint") == "Search to find the other 800 classes."
    browser.press("/kind")
    assert browser.text("#hint").startswith("800 more classes match")
    browser.press(ESCAPE + "99" + DOWN + ENTER + "kind 12" + ENTER + "zzz" + ENTER + ESCAPE + "kind999" + ENTER + LEFT)
    assert browser.text("[aria-pressed=true]").strip() == "kind_999"

    file = saved(browser, "many-answers.csv")
    rows, answers = [int(line["row"]) for line in lines_of(file)], hf_clsp.read_audit(data, file)["checked_label"][:]
    assert [answers[row] for row in rows] == [199, 12, 999, *[None] * 997]


def test_a_picture_is_shown_and_another_sheet_starts_empty(browser):
    data = hf_clsp.simulate(pictures(8), "uniform:0.5")
    for seed in range(2):
        hf_clsp.draw_audit(data, "pictures.html", rows=4, seed=seed, overwrite=True)
        browser.open("pictures.html")
        assert browser.run("return document.images[0].decode().then(() => document.images[0].naturalWidth)") == 20
        browser.press("1")
        assert browser.text("#count") == "1 of 4 answered"


@pytest.mark.parametrize(
    ("classes", "keys", "chosen"),
    [
        (list("0123456789"), "3", "3"),
        ([str(number) for number in range(30)], "3" + ENTER, "3"),
        ([str(number) for number in range(1, 11)], "10" + ENTER, "10"),
        (["-1", "0", "1"], "1", "1"),
        (["\N{MINUS SIGN}1", "0", "1"], "-1" + ENTER, "\N{MINUS SIGN}1"),
        (["LABEL_0", "LABEL_1", "unsure"], "1", "LABEL_1"),
        (["top_up_failed", "stop", "top_up"], "topup" + ENTER, "top_up"),
    ],
    ids=lambda value: ascii(value[:3]),
)
def test_what_is_typed_means_the_class_of_that_name(browser, classes, keys, chosen):
    hf_clsp.draw_audit(table(classes, [[0, 1]] * 3, text=[f"{keys!a} in row {row}" for row in range(3)]), "keys.html")
    browser.open("keys.html")
    browser.press(keys)
    assert (browser.text("#count"), browser.text("#last").partition(", ")[2]) == ("1 of 3 answered", chosen)


def test_a_double_click_or_tap_answers_or_skips_one_row(browser):
    hf_clsp.draw_audit(table(["yes", "no"], [[0]] * 6), "twice.html")
    browser.open("twice.html")
    browser.click("#choices button", times=2)
    browser.click("#skip", times=2)
    assert (browser.text("#count"), browser.text("#place")[:6]) == ("1 of 6 answered", "3 of 6")
    tap = "document.querySelector('#choices button').dispatchEvent(new MouseEvent('click', {detail: 1}));"
    browser.run(2 * tap)
    assert browser.text("#count") == "2 of 6 answered"


def test_kept_progress_is_announced_and_can_be_deleted_after_a_question(browser):
    hf_clsp.draw_audit(table(["up", "down"], [[0]] * 6), "kept.html")
    browser.open("kept.html")
    assert not browser.text("#restored")
    browser.press("12")
    browser.call("Refresh")
    assert "kept your 2 answers" in browser.text("#restored")
    for reply, count in (("DismissAlert", 2), ("AcceptAlert", 0)):
        browser.run("setTimeout(() => document.getElementById('again').click(), 50)")
        browser.reply(reply)
        browser.call("Refresh")
        assert browser.text("#count") == f"{count} of 6 answered"
    assert (browser.text("#restored"), browser.text("#place")[:6]) == ("", "1 of 6")


@pytest.mark.parametrize("classes", [3, 30])
def test_an_audit_holds_no_candidate_path_or_id(classes):
    names, contents = [f"kind {letter}" for letter in "abcdefghijklmnopqrstuvwxyzABCD"[:classes]], []
    columns = {"file_name": "secret/{}.jpg", "id": "secret_{}", "origin": "my secret folder/a picture {}.png"}
    columns = {name: [form.format(row) for row in range(4)] for name, form in columns.items()}
    for shown in ({"img": pictures(4).data["img"].to_pylist()}, {"text": [f"words of row {row}" for row in range(4)]}):
        for label in range(2):
            hf_clsp.draw_audit(table(names, [[label]] * 4, **shown, **columns), "audit.html", overwrite=True)
            page = Path("audit.html").read_text(encoding="utf-8")
            assert "secret" not in page
            rows = json.loads(re.search(r'id="content">(.*?)</script>', page)[1])["rows"]
            contents.append([row | {"code": ""} for row in rows])
        assert contents[-1] == contents[-2]
        assert all(row["picture"] or row["texts"] for row in rows)


def test_an_audit_shows_the_id_of_a_row_that_has_nothing_else():
    hf_clsp.draw_audit(table(["yes", "no"], [[0]] * 3, id=["T-1", "T-2", "T-3"]), "audit.html")
    assert "T-2" in Path("audit.html").read_text(encoding="utf-8")


def test_a_picture_that_cannot_be_read_is_named_on_its_row(browser):
    data = hf_clsp.simulate(image_dataset([b"damaged", *image_bytes(pictures(2))]), "uniform:0.5")
    for file in ("sheet.html", "sheet.csv", "sheet.xlsx"):
        hf_clsp.draw_audit(data, file, rows=3)
    browser.open("sheet.html")
    for _ in range(3):
        assert ("cannot be read" in browser.text("#shown")) == browser.text("#place").endswith("(row 0)")
        browser.press(RIGHT)
    assert Page("sheet.csv.html").text.count("cannot be read") == Page("sheet.csv.html").text.count("read.Row 0") == 1
    cells = {row[0]: row[1] for row in openpyxl.load_workbook("sheet.xlsx")["audit"].iter_rows(2, values_only=True)}
    assert cells == {0: "cannot be read", 1: None, 2: None}


@pytest.mark.parametrize("draw", [hf_clsp.draw_audit, hf_clsp.draw_review])
def test_on_a_phone_nothing_sticks_out_and_the_next_row_comes_into_view(browser, crowd, draw):
    draw(crowd.dataset, "phone.html", rows=5)
    browser.open("phone.html", PHONE)
    assert browser.sticking_out() == []
    browser.run("scrollTo(0, document.body.scrollHeight)")
    assert browser.box("#place")["top"] < 0
    browser.click("#choices button:last-child")
    assert browser.text("#count") == "1 of 5 answered"
    assert 0 <= browser.box("#undo")["top"] < browser.box("#place")["top"] < PHONE[1] / 3
    assert browser.sticking_out() == []
