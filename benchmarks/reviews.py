"""How many errors a review mends, beside a random order and cleanlab's ActiveLab, which must be installed.

Usage: python benchmarks/reviews.py DATA docs/reviews.svg [SET ...]
"""

import sys
import warnings
from importlib import import_module
from pathlib import Path

import numpy as np
from answer_cases import Answering, real_votes
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold

from hf_clsp.core.seeds import random_stream
from hf_clsp.core.vectors import normalise
from hf_clsp.dataset.label_tables import read_votes
from hf_clsp.dataset.tables import read_embeddings
from hf_clsp.reporting.charts import WIDTH, Series, line_chart, percent
from hf_clsp.resolving.majority import first_choices, majority_labels

PERCENTAGES = (5, 10, 20, 30)
CHARTS_IN_A_ROW, CHART_HEIGHT, GAP = 3, 300, 15


def active_lab_order(case: Answering) -> np.ndarray:
    """It takes a classifier's held-out probabilities: here a logistic regression on the majority's labels."""
    if (votes := read_votes(case.train)) is None:
        raise ValueError(f"{case.name} has no votes")
    majority, votes = majority_labels(votes), first_choices(votes)
    table = np.full((votes.num_rows, len(votes.voter_names)), np.nan)
    table[votes.rows, votes.voters] = votes.labels
    vectors = normalise(read_embeddings(case.train)[:])
    probabilities = np.full((votes.num_rows, votes.num_classes), 1e-6)
    for seen, held in KFold(5, shuffle=True, random_state=0).split(vectors):
        model = LogisticRegression(C=10, max_iter=300).fit(vectors[seen], majority[seen])
        probabilities[np.ix_(held, model.classes_)] = model.predict_proba(vectors[held])
    # It needs two columns, even where each row has one vote.
    if table.shape[1] == 1:
        table = np.where(np.arange(len(table))[:, None] % 2 == [0, 1], table, np.nan)
    with warnings.catch_warnings(action="ignore"):
        scores, _ = import_module("cleanlab.multiannotator").get_active_learning_scores(table, probabilities)
    return np.argsort(scores, kind="stable")


def accuracies(case: Answering, order: np.ndarray) -> dict[int, float]:
    """Over all rows, after so many percent of them were answered and the data was resolved again."""
    found = {0: float(np.mean(case.unaided.best == case.truth))}
    for percentage in PERCENTAGES:
        answered = case.mask(order[: len(case.truth) * percentage // 100])
        labels = case.resolver.believe(case.checked(answered)).best
        found[percentage] = float(np.mean(answered | (labels == case.truth)))
    return found


def picture(charts: list[str]) -> str:
    height = -(-len(charts) // CHARTS_IN_A_ROW) * CHART_HEIGHT + GAP
    size = f'viewBox="0 0 {CHARTS_IN_A_ROW * (WIDTH + GAP) + GAP} {height}" font-family="sans-serif" font-size="13"'
    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', '<rect width="100%" height="100%" fill="white"/>']
    for number, chart in enumerate(charts):
        down, across = divmod(number, CHARTS_IN_A_ROW)
        place = f'x="{GAP + across * (WIDTH + GAP)}" y="{GAP + down * CHART_HEIGHT}"'
        parts.append(f'<svg {place} width="{WIDTH}" height="{CHART_HEIGHT - GAP}">{chart}</svg>')
    return "\n".join([*parts, "</svg>\n"])


def main(folder: Path, file: Path, names: list[str]) -> None:
    print("| Data | Accuracy before | After | Wrong rows picked | Errors mended | ActiveLab | Random |")
    print("|---|---:|---:|---:|---:|---:|---:|")
    charts = []
    for case in real_votes(folder, names):
        rows, is_wrong = len(case.truth), case.unaided.best != case.truth
        orders = {
            "review": case.review(case.unaided, rows * max(PERCENTAGES) // 100, case.nothing),
            "ActiveLab": active_lab_order(case),
            "random": random_stream(0, "random review").permutation(rows),
        }
        curves = {name: accuracies(case, order) for name, order in orders.items()}
        in_a_tenth = is_wrong.mean() * (rows // 10) / rows
        ratios = [is_wrong[orders["review"][: rows // 10]].mean() / is_wrong.mean()]
        ratios += [(curve[10] - curve[0]) / in_a_tenth for curve in curves.values()]
        cells = [f"{curves['review'][share]:.1%}" for share in (0, 10)] + [f"{ratio:.1f}" for ratio in ratios]
        print(f"| {case.name} | {' | '.join(cells)} |", flush=True)
        lines = [Series(name, list(curve.items()), name == "random") for name, curve in curves.items()]
        chart = line_chart(
            lines,
            x_title="Rows reviewed (%)",
            y_title=f"Accuracy on {case.name}",
            y_format=percent,
            x_ticks=[0, 10, 20, 30],
            from_zero=False,
        )
        charts.append(str(chart))
    file.write_text(picture(charts), encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:])
