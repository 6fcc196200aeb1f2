"""The pages that are only read, as a browser lays them out."""

import pytest

import hf_clsp
from hf_clsp.reporting.comparison import comparison_page, summarise
from tests.support.browser import DESK, PHONE
from tests.support.data import blobs
from tests.support.pages import Page

OPEN_ALL = "document.querySelectorAll('details').forEach((each) => (each.open = true))"
LONG = "Winter_MMXXIV_" * 5


def comparison(accuracies):
    """From each kind of label's accuracy in each run."""
    results = [
        summarise(
            "cc",
            name,
            [{"by_epoch": [{"epoch": 1, "test_accuracy": each}], "model": "linear", "settings": {}} for each in runs],
            ["test_accuracy"],
        )
        for name, runs in accuracies.items()
    ]
    facts = {"model": "linear", "rows": 100, "seeds": [0, 1], "folds": None, "checked_rows": 0, "held_out": False}
    kinds = [{"name": name, "mean_candidates": 1} for name in accuracies]
    return comparison_page(facts | {"arms": kinds, "results": results, "measures": ["test_accuracy"]})


@pytest.fixture(scope="module")
def pages(crowd, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    crowd.save(folder / "resolved")
    votes = crowd.dataset.select_columns(["text", "candidates", "candidate_votes", "label", "embedding"])
    hf_clsp.prune(votes, k=5, tau=1).save(folder / "pruned")
    hf_clsp.sweep(blobs(), k=[3, 20], tau=[0.2, 1], file=folder / "sweep.html")
    names = ["original", *(f"{LONG}{number}" for number in range(5))]
    (folder / "compare.html").write_text(comparison(dict.fromkeys(names, (0.5, 0.6))), encoding="utf-8")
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


@pytest.mark.parametrize(
    ("pruned", "words"), [((0.70, 0.72), "larger than the spread"), ((0.6, 0.82), "may be chance")]
)
def test_a_comparison_names_the_best_labels_and_says_whether_that_may_be_chance(tmp_path, pruned, words):
    page = tmp_path / "compare.html"
    page.write_text(
        comparison({"original": (0.6, 0.62), "pruned": pruned, "true labels": (0.9, 0.9)}), encoding="utf-8"
    )
    finding = Page(page).text.partition("How to read")[0]
    assert "71.0%, from cc on “pruned”. Next for this method is “original”, with 61.0%." in finding
    assert words in finding
