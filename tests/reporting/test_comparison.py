"""A comparison's marks, and the formats that show them. The accuracies are made up."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from hf_clsp.core.methods import TRAINING_METHODS
from hf_clsp.reporting.comparison import comparison_latex, comparison_markdown, comparison_page, describe_comparison
from hf_clsp.reporting.comparison_tables import cells_of, paired_p, tidy_rows
from hf_clsp.reporting.latex import as_latex
from hf_clsp.sources.spreadsheets import write_delimited
from tests.support.comparisons import made_up
from tests.support.pages import Page

# The folds differ far more than the methods do, so only a paired test sees the gaps.
FOLDS, STEADY, UNSTEADY = np.array([0.5, 0.6, 0.7, 0.8]), np.array([2, 3, 2, 3]) / 100, np.array([4, -5, 3, -4]) / 100
MARKED = {
    "cc": {"original": FOLDS, "pruned": FOLDS + STEADY},
    "proden": {"original": FOLDS - STEADY, "pruned": FOLDS - 2 * STEADY},
    "lws": {"original": FOLDS + UNSTEADY, "pruned": FOLDS + 2 * UNSTEADY},
}
ODD = '[*a_b] 5% & #1 $ {x} ~ ^ \\input <|> "é" Łž ß β 猫\n\n-- ! ` \x07'


def page_text(datasets):
    Path("page.html").write_text(comparison_page(datasets), encoding="utf-8")
    return " ".join(Page(Path("page.html")).text.split())


def test_a_folds_seeds_count_as_one_pair():
    first, second = np.random.default_rng(0).random((2, 4, 3))
    expected = stats.ttest_rel(first.mean(axis=1), second.mean(axis=1)).pvalue
    assert paired_p(first.ravel(), second.ravel(), folds=4) == pytest.approx(expected)
    assert paired_p(first[0], second[0], folds=None) == pytest.approx(stats.ttest_rel(first[0], second[0]).pvalue)


@pytest.mark.parametrize("runs", [1, 3])
def test_a_gap_without_any_spread_is_not_tested(runs):
    accuracies = {"cc": {"original": [0.5] * runs, "pruned": [0.7] * runs}}
    facts = made_up(accuracies | {"lws": {"original": [0.5] * runs, "pruned": [0.2] * runs}})
    assert [cell.marks for cell in cells_of(facts, "test_accuracy").values()] == ["†", "†", "†", "†" * (runs > 1)]
    assert ("one run each" if runs == 1 else "cannot be tested") in page_text({"data": facts})


def test_every_format_shows_the_same_marks_and_explains_them():
    facts = made_up(MARKED, folds=4)
    datasets, marks = {"data": facts}, ["†", "†•", "", "○", "†", "†"]
    latex = comparison_latex(datasets)
    plain = re.sub(r"\\textbf|\\makebox\[1.2em]\[l]|\\,|[{}]", "", latex)
    for sign in "±•○†":
        plain = plain.replace(as_latex(sign), sign)
    card = comparison_markdown(facts)
    for text in (describe_comparison(datasets), card, page_text(datasets), plain):
        assert re.findall(r"\d ?± ?[\d.]+ ?([†•○]*)", text) == marks
        assert "•/○ marks significantly better/worse than the same method on the original sets" in text
        assert "No settings were searched" in text
    assert re.findall(r"textbf{([\d.]+)", latex) == re.findall(r"<b>([\d.]+)", comparison_page(datasets))
    assert re.findall(r"textbf{([\d.]+)", latex) == ["65.0", "67.5"]

    write_delimited(tidy_rows({"=data": facts}), Path("table.csv"), ",")
    table = pd.read_csv("table.csv").set_index(["method", "labels"])
    assert list(table["is_among_best"].loc[list(MARKED)]) == ["†" in each for each in marks]
    assert table["against_original"].dropna().to_dict() == {("cc", "pruned"): "better", ("proden", "pruned"): "worse"}
    assert table["p_against_original"]["cc", "pruned"] == pytest.approx(stats.ttest_rel(FOLDS + STEADY, FOLDS).pvalue)
    assert set(table["dataset"]) == {"'=data"}


@pytest.mark.parametrize(("gaps", "words"), [(STEADY, "is significant"), (0.03 + UNSTEADY, "may be chance")])
def test_the_page_names_the_best_labels_and_says_whether_that_may_be_chance(gaps, words):
    facts = made_up({"cc": {"original": FOLDS, "pruned": FOLDS + gaps, "true labels": [0.9] * 4}})
    finding = page_text({"data": facts}).partition("Test accuracy (%)")[0]
    assert "67.5%, from cc on “pruned”. Next for this method is “original”, with 65.0%." in finding
    assert words in finding


def test_a_search_is_told_of_and_the_page_shows_what_it_chose():
    datasets = {"data": made_up(MARKED, folds=4, settings={"learning_rate": 0.012345})}
    for text in (describe_comparison(datasets), comparison_latex(datasets), page_text(datasets)):
        assert re.search("chosen from 8 trials .* by covering rate, without true labels", text)
    assert page_text(datasets).count("0.0123") == 3 * 2 * 4
    for result in datasets["data"]["results"]:
        result["searches"] = [{"settings": {}}] * 4
    assert comparison_page(datasets).count(">default<") == 3 * 2 * 4


def test_the_caption_owns_up_to_tuning_on_true_labels():
    facts = made_up({"cc": {"original": FOLDS, "true labels": FOLDS}}, 4, {"learning_rate": 1})
    assert "tuned on them" in comparison_latex({"data": facts})
    assert "tuned on them" not in comparison_latex({"data": made_up(MARKED, 4, {"learning_rate": 1})})


def test_names_stay_text_in_latex():
    assert as_latex("a_b 5% é\\x 猫") == r"a\_b 5\% \'{e}\textbackslash{}x {[}U+732B{]}"


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_a_table_of_all_methods_compiles_and_fits_its_page_whatever_the_names():
    rng, kinds = np.random.default_rng(0), ("original", "pruned", "true labels")
    first, second = ({name: {kind: rng.random(5) for kind in kinds} for name in TRAINING_METHODS} for _ in range(2))
    datasets = {"Lost": made_up(first, 5, {"lr": 1}), ODD: made_up(second | {ODD[:9]: first["cc"]}, 5, {"lr": 1})}
    datasets["third"] = made_up({"cc": {"original": FOLDS, ODD: FOLDS, "pruned": FOLDS}})
    Path("comparison.tex").write_text(latex := comparison_latex(datasets), encoding="ascii")
    packages = "".join(re.findall(r"\\usepackage{\w+}", latex))
    Path("paper.tex").write_text(
        rf"\documentclass{{article}}{packages}\begin{{document}}\input{{comparison}}\end{{document}}"
    )
    words = ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "paper"]
    finished = subprocess.run(words, capture_output=True, text=True, errors="replace", timeout=120, check=False)
    assert finished.returncode == 0, finished.stdout
    assert not re.search("Overfull|too large|Missing character|multiply", Path("paper.log").read_text("latin-1"))
    assert latex.count(r"\begin{tabular}") == 2
