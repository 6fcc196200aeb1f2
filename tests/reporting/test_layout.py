"""The pages that are only read, as a browser lays them out."""

import pytest

import hf_clsp
from hf_clsp.reporting.comparison import comparison_page
from tests.support.browser import DESK, PHONE
from tests.support.comparisons import made_up
from tests.support.data import blobs

OPEN_ALL = "document.querySelectorAll('details').forEach((each) => (each.open = true))"
LONG = "Winter_MMXXIV_" * 5


@pytest.fixture(scope="module")
def pages(crowd, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    crowd.save(folder / "resolved")
    votes = crowd.dataset.select_columns(["text", "candidates", "candidate_votes", "label", "embedding"])
    hf_clsp.prune(votes, k=5, tau=1).save(folder / "pruned")
    hf_clsp.sweep(blobs(), k=[3, 20], tau=[0.2, 1], file=folder / "sweep.html")
    names = ["original", *(f"{LONG}{number}" for number in range(5))]
    facts = made_up({"cc": dict.fromkeys(names, (0.5, 0.6))}, settings={"learning_rate": 0.1})
    (folder / "compare.html").write_text(comparison_page({"data": facts}), encoding="utf-8")
    return folder


@pytest.mark.parametrize("size", [PHONE, DESK], ids=str)
@pytest.mark.parametrize("step", ["resolved", "pruned"])
def test_a_report_of_77_classes_and_200_voters_fits_and_answers_in_its_first_screen(browser, pages, step, size):
    browser.open(pages / step / "default/report.html", size)
    assert all(browser.box(each)["bottom"] < size[1] for each in ("#trust", "#trouble", "#first-step", "nav"))
    assert "worker199@" in browser.text("#trouble")
    browser.click("nav a[href='#classes']")
    assert abs(browser.box("#classes")["top"]) < 2
    browser.run(OPEN_ALL)
    assert browser.sticking_out() == []


@pytest.mark.parametrize("name", ["sweep.html", "compare.html"])
def test_a_sweep_and_a_comparison_say_how_to_read_them_and_fit_a_phone(browser, pages, name):
    browser.open(pages / name, PHONE)
    browser.run(OPEN_ALL)
    assert browser.text("h2") == "How to read this page"
    assert browser.sticking_out() == []
