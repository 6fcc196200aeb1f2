"""A comparison's cells, with the marks of a paired test. Every format that shows them takes them from here."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

LEVEL = 0.05
BETTER, WORSE, AMONG_BEST = "•", "○", "†"
# Gaps that differ by less than this differ by rounding alone.
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Cell:
    """One method on one kind of label, by one measure."""

    mean: float
    std: float | None
    # Of its column. A column of one figure, or of equal ones, has no best.
    is_best: bool
    # The best, or with several runs not shown to be worse.
    is_among_best: bool
    p_against_best: float | None
    # Against the same method on the original sets.
    gain_over_original: float | None
    p_against_original: float | None

    @property
    def figures(self) -> str:
        return f"{100 * self.mean:.1f}" + ("" if self.std is None else f" ± {100 * self.std:.1f}")

    @property
    def against_original(self) -> str:
        if self.gain_over_original is None or not is_significant(self.p_against_original):
            return ""
        return "better" if self.gain_over_original > 0 else "worse"

    @property
    def marks(self) -> str:
        return AMONG_BEST * self.is_among_best + {"better": BETTER, "worse": WORSE, "": ""}[self.against_original]

    def __str__(self) -> str:
        return f"{self.figures} {self.marks}".strip()


def is_significant(p: float | None) -> bool:
    return p is not None and p < LEVEL


def paired_p(values: list[float], others: list[float], folds: int | None) -> float | None:
    """Of a two-sided paired t-test. The runs are in the order of the folds, and within a fold of the seeds.

    A fold's seeds share their rows, so they count as one. None where the gaps have no spread to judge by, as with one
    run, or with seeds that change nothing.
    """
    gaps = np.subtract(values, others).reshape(folds or len(values), -1).mean(axis=1)
    if np.ptp(gaps) < _ROUNDING:
        return 1.0 if len(gaps) > 1 and abs(gaps[0]) < _ROUNDING else None
    return float(stats.ttest_1samp(gaps, 0).pvalue)


def methods_of(facts: dict[str, Any]) -> list[str]:
    return list(dict.fromkeys(each["method"] for each in facts["results"]))


def cells_of(facts: dict[str, Any], measure: str) -> dict[tuple[str, str], Cell]:
    """By method and kind of label."""
    figures = {(each["method"], each["arm"]): each[measure] for each in facts["results"]}
    cells = {}
    for kind in facts["arms"]:
        column = {method: figures[method, kind["name"]] for method in methods_of(facts)}
        best = max(column.values(), key=lambda each: each["mean"])
        tops = [method for method, each in column.items() if best["mean"] - each["mean"] < _ROUNDING]
        has_best = len(tops) < len(column)
        for method, own in column.items():
            original, is_best = figures.get((method, kind["baseline"])), has_best and method in tops
            p = None if method in tops else paired_p(own["values"], best["values"], facts["folds"])
            cells[method, kind["name"]] = Cell(
                own["mean"],
                own["std"],
                is_best,
                len(column) > 1 and (method in tops or (len(own["values"]) > 1 and not is_significant(p))),
                p,
                own["mean"] - original["mean"] if original else None,
                paired_p(own["values"], original["values"], facts["folds"]) if original else None,
            )
    return cells


def legend(datasets: list[dict[str, Any]]) -> list[str]:
    """What the figures and their marks mean. All datasets of a comparison have the same folds and seeds."""
    folds, seeds = datasets[0]["folds"], len(datasets[0]["seeds"])
    has_rivals = any(len(methods_of(facts)) > 1 for facts in datasets)
    has_baseline = any(kind["baseline"] for facts in datasets for kind in facts["arms"])
    if not folds and seeds == 1:
        lines = ["Figures are from one seed, so no gap is tested, and any may be chance."]
        return lines + [f"{AMONG_BEST} marks the best of a column."] * has_rivals
    over = " and ".join([f"{folds} folds"] * bool(folds) + [f"{seeds} seeds"] * (seeds > 1))
    lines = [f"Figures are the mean ± the standard deviation over {over}."]
    if has_rivals:
        lines.append(f"{AMONG_BEST} marks the best of a column, and those that are not significantly worse.")
    if has_baseline:
        lines.append(f"{BETTER}/{WORSE} marks significantly better/worse than the same method on the original sets.")
    if has_rivals or has_baseline:
        pairs = "folds, with the mean of each fold's seeds" if seeds > 1 else "folds"
        lines.append(f"The test is a paired t-test at {LEVEL} over the {pairs if folds else 'seeds'}.")
    return lines


def tidy_rows(datasets: dict[str, dict[str, Any]]) -> list[list[Any]]:
    """A header, and a row for each dataset, method, kind of label and measure."""
    tests = ["is_best", "is_among_best", "p_against_best"]
    tests += ["gain_over_original", "against_original", "p_against_original"]
    rows: list[list[Any]] = [["dataset", "method", "labels", "measure", "mean", "std", "folds", "seeds", *tests]]
    for name, facts in datasets.items():
        runs = [facts["folds"], len(facts["seeds"])]
        for measure in facts["measures"]:
            for (method, kind), cell in cells_of(facts, measure).items():
                tested = [getattr(cell, test) for test in tests]
                rows.append([name, method, kind, measure, cell.mean, cell.std, *runs, *tested])
    return rows
