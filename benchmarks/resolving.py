"""Label accuracy and confidence of `resolve` beside the majority, and what `prune` does on the same votes.

Usage: python benchmarks/resolving.py DATA [PART ...]. The parts are sets, others and jobs. All use the defaults.
"""

import logging
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from datasets import ClassLabel, Dataset, concatenate_datasets
from labelling_jobs import draw_job
from pyarrow import array

import hf_clsp
from hf_clsp.core.votes import Votes
from hf_clsp.dataset.label_tables import read_votes, votes_column
from hf_clsp.dataset.tables import one_column, read_embeddings, read_labels, sets_column, vectors_column
from hf_clsp.resolving.majority import majority_credit, most_voted

Case = tuple[str, Dataset]
# Kept out of sight while the model was designed.
HELD_OUT = (
    "cebab-stars-6llms",
    "crowdtruth-cause",
    "faces",
    "leaves",
    "products",
    "weather-crowdflower",
    "wrench-chemprot",
)
# The model was designed on the first 500 seeds.
JOBS, SURE = range(1000, 1200), 0.95


def votes_of(train: Dataset) -> Votes:
    votes = read_votes(train)
    assert votes is not None
    return votes


def dataset_of(votes: Votes, labels: np.ndarray, vectors: np.ndarray | None) -> Dataset:
    """Without the rows that have no vote, as the real sets are."""
    names = [f"c{number}" for number in range(votes.num_classes)]
    columns = [votes_column(votes, names), sets_column("candidates", votes.to_sets(), names)]
    columns.append(one_column("label", array(labels), ClassLabel(names=names)))
    columns += [] if vectors is None else [vectors_column("embedding", np.ascontiguousarray(vectors, np.float32))]
    return concatenate_datasets(columns, axis=1).select(np.unique(votes.rows))


def real_sets(data: Path, *, held_out: bool) -> Iterator[Case]:
    for folder in sorted(data.glob("*-votes/*/"), key=lambda each: each.name):
        if folder.name != "banking77-llm" and (folder.name in HELD_OUT) == held_out:
            yield folder.name, hf_clsp.load(folder, votes=True, labels_as="truth")["train"]


def other_sets(data: Path) -> Iterator[Case]:
    yield "banking77-llm", hf_clsp.load(data / "real-votes/banking77-llm", votes=True)["train"]
    yield "crowd-dogs", hf_clsp.load(data / "crowd-dogs", votes=True)["train"]
    cifar = hf_clsp.load(data / "cifar10-embeddings", votes=True, limit=6000)["train"]
    yield "CIFAR-10N, three votes", cifar
    votes = votes_of(cifar)
    first = votes.keep(np.diff(votes.rows, prepend=-1) > 0)
    yield "CIFAR-10N, the first vote", dataset_of(first, read_labels(cifar), read_embeddings(cifar)[:])


def measure(name: str, train: Dataset) -> list[float]:
    """The true labels are taken away first."""
    truth, known = read_labels(train), read_labels(train) >= 0
    result = hf_clsp.resolve(train.remove_columns("label"))
    columns = result.dataset.with_format("numpy")
    is_right, confidences = (columns["resolved_label"][:] == truth)[known], columns["resolved_confidence"][:][known]
    bins = np.array_split(np.argsort(confidences, kind="stable"), 10)
    error = np.mean([abs(confidences[rows].mean() - is_right[rows].mean()) for rows in bins])
    votes = votes_of(train)
    majority, sure = majority_credit(most_voted(votes), truth)[known].mean(), confidences > SURE
    cells = [
        f"{100 * majority:.1f}",
        f"{100 * is_right.mean():.1f}",
        f"{error:.2f}",
        f"{(~is_right[sure]).sum()} of {sure.sum()}",
    ]
    if "embedding" in train.column_names and len(votes) > len(train):
        pruned = hf_clsp.prune(train).metrics
        cells += [f"{pruned['beta']:.2f}", f"{pruned['alpha']:.1%}"]
    print(f"| {name} | {' | '.join(cells)} |", flush=True)
    return [100 * majority, 100 * is_right.mean(), float(error), (~is_right[sure]).sum(), sure.sum()]


def summarise(name: str, results: list[list[float]]) -> None:
    majority, ours, error, wrong, sure = np.array(results).T
    cells = f"{majority.mean():.2f} | {ours.mean():.2f} | {error.mean():.3f} | {wrong.sum() / sure.sum():.1%}"
    print(f"| {name} | {cells} | worst: {min(ours - majority):+.1f} |", flush=True)


def random_jobs() -> None:
    gains = {}
    for seed in JOBS:
        job = draw_job(seed)
        metrics = hf_clsp.resolve(dataset_of(job.votes, job.truth, job.vectors)).metrics
        gains[f"{seed}: {job.description}"] = 100 * (metrics["accuracy"] - metrics["majority_accuracy"])
    values = np.array(list(gains.values()))
    print(f"{len(values)} jobs: {values.mean():+.1f} over the majority; {np.sum(values < -2)} are more than 2 under it")
    for name in sorted(gains, key=gains.__getitem__)[:5]:
        print(f"{gains[name]:+.1f} {name}")


def main(data: Path, parts: list[str]) -> None:
    print(f"| Data | Majority | `resolve` | Calibration error | Wrong above {SURE} | β | α |")
    if "sets" in parts:
        seen, unseen = ([measure(*case) for case in real_sets(data, held_out=each)] for each in (False, True))
        for name, results in (("In view", seen), ("Held out", unseen), ("All", seen + unseen)):
            summarise(name, results)
    if "others" in parts:
        for case in other_sets(data):
            measure(*case)
    if "jobs" in parts:
        random_jobs()


if __name__ == "__main__":
    logging.getLogger("hf_clsp").setLevel("ERROR")
    main(Path(sys.argv[1]), sys.argv[2:] or ["sets", "others", "jobs"])
