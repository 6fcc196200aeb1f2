"""How well `resolve` finds the mistakes in an ordinary label column, beside cleanlab on the same features.

Usage: python benchmarks/label_column.py DATA [PART ...]. The parts are mistakes, clean and few.
cleanlab is no dependency of hf_clsp: pip install cleanlab
"""

import csv
import sys
import tempfile
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

import numpy as np
from datasets import Dataset
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import cross_val_predict

import hf_clsp
from hf_clsp.core.vectors import normalise
from hf_clsp.dataset.label_tables import labels_column, read_resolved_labels
from hf_clsp.dataset.provenance import forget
from hf_clsp.dataset.tables import class_names, read_embeddings, read_labels, with_columns

WRONG, REVIEWED, CIFAR_ROWS = 0.08, 100, 10_000
# The first of each is the default. cleanlab's best is chosen among them for each set, by the true labels.
PENALTIES, SCORES = (1, 10), ("self_confidence", "normalized_margin")


def real_sets(data: Path) -> Iterator[tuple[str, Dataset, np.ndarray | None]]:
    """Rows with their published labels, and one person's labels where those are known."""
    banking = hf_clsp.embed(hf_clsp.load(data / "banking77"))
    yield "banking77, test", banking["test"], None
    yield "banking77, train", banking["train"], None
    news = hf_clsp.load(data / "more-votes/noisyag-single", votes=True)["train"]
    said = np.array([votes[0]["label"] for votes in news["candidate_votes"]])
    yield (
        "AG News",
        hf_clsp.embed(forget({"train": news.select_columns(["text", "label"])}, "candidates")["train"]),
        said,
    )
    cifar = hf_clsp.load(data / "cifar10-embeddings", limit=CIFAR_ROWS)["train"]
    yield "CIFAR-10", cifar.remove_columns("annotator_labels"), np.array(cifar["annotator_labels"])[:, 0]


def resolved(rows: Dataset, labels: np.ndarray) -> Dataset:
    return hf_clsp.resolve(with_columns(rows, labels_column("label", labels, class_names(rows, "label") or []))).dataset


def reviewed_rows(rows: Dataset) -> list[int]:
    with tempfile.TemporaryDirectory() as folder:
        hf_clsp.draw_review(rows, sheet := Path(folder, "review.csv"), rows=REVIEWED)
        with sheet.open(encoding="utf-8-sig", newline="") as file:
            return [int(line["row"]) for line in csv.DictReader(file)]


def cleanlab_scores(rows: Dataset, labels: np.ndarray) -> Iterator[np.ndarray]:
    vectors, score = normalise(read_embeddings(rows)[:]), import_module("cleanlab.rank").get_label_quality_scores
    for penalty in PENALTIES:
        model = LogisticRegression(C=penalty, max_iter=300)
        probabilities = cross_val_predict(model, vectors, labels, cv=5, method="predict_proba")
        yield from (score(labels, probabilities, method=method) for method in SCORES)


def mistakes(data: Path) -> None:
    print("| Labels | Wrong | Average precision | cleanlab's default, best | Found by review | Wrong afterwards |")
    for name, rows, said in real_sets(data):
        truth, rng, classes = read_labels(rows), np.random.default_rng(0), rows.features["label"].num_classes
        others = (truth + rng.integers(1, classes, len(truth))) % classes
        cases = {"planted": np.where(rng.random(len(truth)) < WRONG, others, truth), "one person": said}
        for kind, labels in cases.items():
            if labels is None or (name, kind) == ("CIFAR-10", "planted"):
                continue
            result, is_wrong = resolved(rows, labels), labels != truth
            ours = average_precision_score(is_wrong, -np.array(result["given_label_score"]))
            peers = [average_precision_score(is_wrong, -scores) for scores in cleanlab_scores(rows, labels)]
            theirs = f"{peers[0]:.3f}, {max(peers):.3f}"
            found, left = is_wrong[reviewed_rows(result)].sum(), np.mean(read_resolved_labels(result) != truth)
            print(f"| {name}, {kind} | {is_wrong.mean():.1%} | {ours:.3f} | {theirs} | {found} | {left:.1%} |")


def clean(data: Path) -> None:
    for name, rows, _ in real_sets(data):
        changed = read_resolved_labels(resolved(rows, truth := read_labels(rows))) != truth
        print(f"{name}: {changed.mean():.2%} of the published labels are changed.")


def few(data: Path) -> None:
    rows = hf_clsp.embed(hf_clsp.load(data / "banking77"))["test"]
    truth, vectors = read_labels(rows), normalise(read_embeddings(rows)[:])
    for seed in range(3):
        rng, known = np.random.default_rng(seed), np.zeros(len(truth), dtype=bool)
        for label in np.unique(truth):
            known[rng.choice(np.flatnonzero(truth == label), 2, replace=False)] = True
        ours = read_resolved_labels(resolved(rows, np.where(known, truth, -1))) == truth
        theirs = LogisticRegression(C=10, max_iter=300).fit(vectors[known], truth[known]).predict(vectors) == truth
        print(f"Two labels a class: {ours[~known].mean():.1%} right. Logistic regression: {theirs[~known].mean():.1%}.")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (mistakes, clean, few)}
    for part in sys.argv[2:] or parts:
        parts[part](Path(sys.argv[1]))
