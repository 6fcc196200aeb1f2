"""Sets of votes for benchmarks/resolving.py: real ones, real ones with votes taken away, and simulated ones."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from datasets import ClassLabel, Dataset, concatenate_datasets
from pyarrow import array
from sklearn.linear_model import LogisticRegression

import hf_clsp
from hf_clsp.core.votes import Votes
from hf_clsp.dataset.label_tables import read_votes, votes_column
from hf_clsp.dataset.tables import one_column, read_embeddings, read_labels, sets_column, vectors_column

Case = tuple[str, Dataset]
SIX_SETS = ("music", "leaves", "llm-emotion", "llm-persuasion", "semeval-rules", "trec-rules")
ROWS = 2000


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


def from_table(table: np.ndarray, num_classes: int) -> Votes:
    """Rows × voters labels, with -1 for no vote."""
    rows, voters = np.nonzero(table >= 0)
    names, scores = tuple(f"v{number}" for number in range(table.shape[1])), np.full(len(rows), np.nan, np.float32)
    return Votes(rows, voters, table[rows, voters], scores, names, len(table), num_classes)


def fewer(train: Dataset, kept: Callable[[Votes], np.ndarray]) -> Dataset:
    votes = votes_of(train)
    return dataset_of(votes.keep(kept(votes)), read_labels(train), read_embeddings(train)[:])


def first(count: int) -> Callable[[Votes], np.ndarray]:
    return lambda votes: np.arange(len(votes)) - np.searchsorted(votes.rows, votes.rows) < count


def without_the_widest(count: int) -> Callable[[Votes], np.ndarray]:
    return lambda votes: ~np.isin(votes.voters, np.argsort(-np.bincount(votes.voters))[:count])


def six_sets(data: Path) -> Iterator[Case]:
    for name in SIX_SETS:
        yield name, hf_clsp.load(data / "real-votes" / name, votes=True)["train"]


def other_real_sets(data: Path) -> Iterator[Case]:
    banking = hf_clsp.embed(hf_clsp.load(data / "real-votes/banking77-llm", votes=True))["train"]
    yield "banking77-llm", banking
    yield "banking77-llm, no class names", fewer(banking, lambda votes: votes.rows >= 0)
    cifar = hf_clsp.load(data / "cifar10-embeddings", votes=True, limit=6000)["train"]
    yield "CIFAR-10N, three votes", cifar
    yield "CIFAR-10N, the first vote", fewer(cifar, first(1))
    yield "crowd-dogs, no features", hf_clsp.load(data / "crowd-dogs", votes=True)["train"]
    sets = dict(six_sets(data))
    yield "music, two votes a row", fewer(sets["music"], first(2))
    yield "llm-emotion, three models", fewer(sets["llm-emotion"], first(3))
    yield "semeval-rules, precise rules only", fewer(sets["semeval-rules"], without_the_widest(2))
    yield "trec-rules, without its vaguest rule", fewer(sets["trec-rules"], without_the_widest(1))


def simulated_sets(data: Path) -> Iterator[Case]:
    """On CIFAR-10's embeddings. Weak features are their first 24 numbers."""
    real, rng = hf_clsp.load(data / "cifar10-embeddings", limit=3 * ROWS)["train"], np.random.default_rng(0)
    every, truths = read_embeddings(real)[:], read_labels(real)
    strong, weak, labels = every[:ROWS], every[:ROWS, :24], truths[:ROWS]

    def voter(accuracy: float, truth: np.ndarray = labels) -> np.ndarray:
        return np.where(rng.random(len(truth)) < accuracy, truth, (truth + rng.integers(1, 10, len(truth))) % 10)

    def crowd(voters: list[np.ndarray], per_row: int) -> Votes:
        table = np.column_stack(voters)
        return from_table(np.where(rng.random(table.shape).argsort(axis=1) < per_row, table, -1), 10)

    def model(rows: int, width: int) -> Votes:
        fitted = LogisticRegression(max_iter=300).fit(every[-rows:, :width], truths[-rows:])
        scores = fitted.predict_proba(strong[:, :width]).astype(np.float32)
        places, classes = np.indices(scores.shape).reshape(2, -1)
        return Votes(places, 0 * places, classes, scores.ravel(), ("model",), ROWS, 10)

    yield (
        "400 voters, two votes a row",
        dataset_of(crowd(list(map(voter, rng.uniform(0.3, 0.9, 400))), 2), labels, weak),
    )
    spammers = [*(rng.integers(10, size=ROWS) for _ in range(10)), *(np.full(ROWS, label) for label in (0, 0, 0, 1, 2))]
    yield "15 spammers among 25", dataset_of(crowd([*map(voter, [0.8] * 10), *spammers], 5), labels, weak)
    leader = voter(0.5)
    copies = [np.where(rng.random(ROWS) < 0.9, leader, voter(0.5)) for _ in range(4)]
    yield (
        "Four copies of a poor voter among seven",
        dataset_of(crowd([*map(voter, [0.75] * 3), *copies], 7), labels, weak),
    )
    tail = np.flatnonzero(rng.random(len(truths)) < 0.6**truths)
    voters = [voter(accuracy, truths[tail]) for accuracy in rng.uniform(0.5, 0.9, 20)]
    yield "Rare classes, 100 to 1", dataset_of(crowd(voters, 3), truths[tail], every[tail, :64])
    noise = rng.normal(size=(ROWS, 64))
    yield "Useless features", dataset_of(crowd(list(map(voter, rng.uniform(0.5, 0.9, 20))), 3), labels, noise)
    said, rules = voter(0.97), np.full((ROWS, 50), -1)
    rules[np.arange(ROWS), 5 * said + rng.integers(5, size=ROWS)] = said
    yield "One rule a row, 97% right", dataset_of(from_table(rules, 10), labels, weak)
    yield "True labels, weak features", dataset_of(from_table(labels[:, None], 10), labels, weak)
    yield "A poor model's scores, strong features", dataset_of(model(80, 40), labels, strong)
    yield "A good model's scores, weak features", dataset_of(model(3000, 384), labels, weak)
