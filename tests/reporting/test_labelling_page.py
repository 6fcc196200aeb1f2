import time

import pytest
from datasets import ClassLabel, Dataset, List

import hf_clsp
from tests.support.browser import BACKSPACE, DELETE, DOWN, ENTER, ESCAPE, LEFT, RIGHT, chromium
from tests.support.data import pictures
from tests.support.sheets import lines_of, named

MARKUP = "</script><img src=x onerror=\"document.title='run'\"><!--"
FIVE = ["=1+1", 'say "no", twice', MARKUP, "007", "café"]


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="module")
def browser(downloads):
    with chromium(downloads) as started:
        yield started
        assert started.call("/se/log", {"type": "browser"}) == []


def table(classes, sets, **columns):
    columns = columns or {"text": [f"{MARKUP} item {row}" for row in range(len(sets))]}
    return Dataset.from_dict(columns | {"candidates": sets}).cast_column("candidates", List(ClassLabel(names=classes)))


def saved(browser, file):
    browser.click("#save")
    for _ in range(600):
        if file.exists() and file.stat().st_size:
            break
        time.sleep(0.05)
    return file


def test_five_classes_take_one_key_or_click_a_row_and_survive_a_reload(browser, downloads):
    data = table(FIVE, [[0, 2]] * 8)
    hf_clsp.draw_audit(data, "five.html", rows=7)
    browser.open("five.html")
    first = browser.text("#texts")
    assert first.startswith(f"{MARKUP} item ")
    assert MARKUP in browser.text("#choices")
    assert browser.run("return [document.title, document.images.length]") == ["Audit: five.html", 1]

    browser.press("12" + RIGHT + "5" + BACKSPACE + "4")
    browser.click("#choices button:nth-child(3)")
    browser.call("/refresh", {})
    assert (browser.text("#count"), browser.text("#place")[:6]) == ("4 of 7 answered", "6 of 7")
    browser.press(BACKSPACE + "3" + "CAFE" + ENTER + "9" + "1" + LEFT + DELETE + RIGHT)
    assert browser.text("#verdict") == "This is the end. Skipped rows: 2."

    file = saved(browser, downloads / "five-answers.csv")
    rows, answers = [int(line["row"]) for line in lines_of(file)], named(hf_clsp.read_audit(data, file))
    assert first.endswith(f" item {rows[0]}")
    assert [answers[row] for row in rows] == [FIVE[0], FIVE[1], None, FIVE[3], FIVE[2], FIVE[4], None]
    assert lines_of(file)[0]["label"] == "'=1+1"
    browser.click("#revisit")
    assert browser.text("#place")[:6] == "3 of 7"


def test_a_thousand_rows_of_a_thousand_classes(browser, downloads):
    classes = [f"kind_{number}" for number in range(1000)]
    sets = [sorted({row, (row * 7 + 1) % 1000}) for row in range(1000)]
    hf_clsp.draw_audit(data := table(classes, sets), "many.html", rows=1000)
    browser.open("many.html")
    browser.press("/kind")
    assert browser.text("#hint").startswith("950 more classes match")
    browser.press(ESCAPE + "/99" + DOWN + ENTER + "kind 12" + ENTER + "zzz" + ENTER + ESCAPE + "2")
    # The same events as a keyboard's, without a thousand requests.
    press = "document.body.dispatchEvent(new KeyboardEvent('keydown', {key: '1', bubbles: true}))"
    browser.run(f"for (let row = 3; row < 1000; row++) {press}")
    assert browser.text("#verdict") == "Every row has an answer."

    file = saved(browser, downloads / "many-answers.csv")
    rows, answers = [int(line["row"]) for line in lines_of(file)], hf_clsp.read_audit(data, file)["checked_label"][:]
    assert [answers[row] for row in rows] == [199, 12, sets[rows[2]][1], *(sets[row][0] for row in rows[3:])]


def test_a_picture_is_shown_and_another_sheet_starts_empty(browser):
    data = hf_clsp.simulate(pictures(8), "uniform:0.5")
    for seed in range(2):
        hf_clsp.draw_audit(data, "pictures.html", rows=4, seed=seed, overwrite=True)
        browser.open("pictures.html")
        assert browser.run("return document.images[0].decode().then(() => document.images[0].naturalWidth)") == 20
        browser.press("1")
        assert browser.text("#count") == "1 of 4 answered"


@pytest.mark.parametrize(("count", "keys"), [(10, "3"), (30, "3" + ENTER)])
def test_where_classes_are_numbers_a_digit_means_its_own_class(browser, count, keys):
    hf_clsp.draw_audit(table([str(number) for number in range(count)], [[0, 1, 5, 7]] * 3), "digits.html")
    browser.open("digits.html")
    browser.press(keys)
    assert browser.text("#last").endswith(", 3")
