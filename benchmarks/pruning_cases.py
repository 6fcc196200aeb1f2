"""The data and candidate sets on which the pruning benchmarks run."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from datasets import Dataset
from sklearn.datasets import load_digits

import hf_clsp
from hf_clsp.core.candidates import CandidateSets
from hf_clsp.dataset.tables import read_embeddings, read_labels, read_sets
from hf_clsp.neighbours.ranking import normalise
from hf_clsp.neighbours.search import nearest_neighbours
from hf_clsp.simulation.generators import draw_sets, instance_dependent_chances

_MOST_NEIGHBOURS = 150


@dataclass(frozen=True)
class Rows:
    vectors: np.ndarray
    labels: np.ndarray
    neighbours: np.ndarray

    @classmethod
    def of(cls, vectors: np.ndarray, labels: np.ndarray) -> "Rows":
        return cls(vectors, labels, nearest_neighbours(vectors, _MOST_NEIGHBOURS))


@dataclass(frozen=True)
class Case:
    name: str
    rows: Rows
    sets: CandidateSets
    # For the paper's rule.
    k: int
    tau: float


def real_cases(folder: Path) -> Iterator[Case]:
    for name, file in (("Lost", "lost"), ("MSRCv2", "MSRCv2"), ("FG-NET", "FG-NET")):
        train = hf_clsp.embed(hf_clsp.load(folder / f"mat/{file}.mat"))["train"]
        yield Case(name, _rows(train), read_sets(train, "candidates"), 5, 0.1)


def cifar10_cases(folder: Path) -> Iterator[Case]:
    train = hf_clsp.load(folder / "cifar10-embeddings", votes=True)["train"]
    rows = _rows(train)
    yield Case("CIFAR-10, annotators' votes", rows, read_sets(train, "candidates"), 5, 0.1)
    yield Case("CIFAR-10, uniform 0.6", rows, _simulated(train, "uniform:0.6"), 150, 0.6)
    yield Case("CIFAR-10, label-dependent", rows, _simulated(train, "label-dependent"), 50, 0.6)
    yield Case("CIFAR-10, instance-dependent 0.4", rows, _simulated(train, "instance-dependent:0.4"), 5, 0.2)
    yield Case("CIFAR-10, look-alikes", rows, _look_alikes(rows, 0.4, sharpness=10), 5, 0.2)
    yield _long_tailed("CIFAR-10", train, 0.5)

    blur = np.random.default_rng(0).normal(size=(rows.vectors.shape[1], 12)).astype(np.float32)
    weak = Rows.of(rows.vectors[:4000] @ blur, rows.labels[:4000])
    yield Case("CIFAR-10 in 12 dimensions, uniform 0.4", weak, _simulated(train.take(4000), "uniform:0.4"), 50, 0.3)
    yield Case("CIFAR-10 in 12 dimensions, look-alikes", weak, _look_alikes(weak, 0.3, sharpness=5), 5, 0.2)


def cifar100_cases(folder: Path) -> Iterator[Case]:
    train = hf_clsp.load(folder / "cifar100-embeddings", label_column="fine_label")["train"]
    rows = _rows(train)
    yield Case("CIFAR-100, uniform 0.1", rows, _simulated(train, "uniform:0.1"), 150, 0.6)
    yield Case("CIFAR-100, hierarchical 0.5", rows, _simulated(train, "hierarchical:0.5"), 150, 0.6)
    yield Case("CIFAR-100, instance-dependent 0.04", rows, _simulated(train, "instance-dependent:0.04"), 5, 0.2)
    yield Case("CIFAR-100, look-alikes", rows, _look_alikes(rows, 0.04, sharpness=10), 5, 0.2)
    yield Case("CIFAR-100, close look-alikes", rows, _look_alikes(rows, 0.04, sharpness=30), 5, 0.2)
    yield Case("CIFAR-100, the three nearest classes", rows, _nearest_classes(rows, 3), 5, 0.2)
    yield _long_tailed("CIFAR-100", train, 0.05)


def other_cases(folder: Path) -> Iterator[Case]:
    train = hf_clsp.embed(hf_clsp.load(folder / "banking77")["train"])
    rows = _rows(train)
    yield Case("banking77, uniform 0.1", rows, _simulated(train, "uniform:0.1"), 50, 0.6)
    yield Case("banking77, look-alikes", rows, _look_alikes(rows, 0.04, sharpness=10), 5, 0.2)
    digits = load_digits()
    train = hf_clsp.load(Dataset.from_dict({"embedding": digits.data, "label": digits.target}))["train"]
    yield Case("Digits, uniform 0.7", _rows(train), _simulated(train, "uniform:0.7"), 30, 0.6)


def _rows(train: Dataset) -> Rows:
    return Rows.of(read_embeddings(train)[:], read_labels(train))


def _simulated(train: Dataset, how: str) -> CandidateSets:
    return read_sets(hf_clsp.simulate(train, how), "candidates")


def _long_tailed(name: str, train: Dataset, rate: float) -> Case:
    tail = hf_clsp.simulate(train, f"uniform:{rate}", imbalance=100)
    return Case(f"{name}, long-tailed, uniform {rate}", _rows(tail), read_sets(tail, "candidates"), 50, 0.2)


def _look_alikes(rows: Rows, rate: float, sharpness: float) -> CandidateSets:
    """Instance-dependent sets, whose clean model's logits are `sharpness` times the cosine to each class's mean."""
    labels, logits = rows.labels, sharpness * _cosines_to_class_means(rows)

    def chances(some: np.ndarray) -> np.ndarray:
        return instance_dependent_chances(logits[some], labels[some], rate)

    return draw_sets(labels, logits.shape[1], chances, np.random.default_rng(0))


def _nearest_classes(rows: Rows, size: int) -> CandidateSets:
    """The hardest sets: the true label, and the false ones that the same features favour most."""
    cosines = _cosines_to_class_means(rows)
    cosines[np.arange(len(cosines)), rows.labels] = np.inf
    return CandidateSets.from_mask(cosines >= np.sort(cosines, axis=1)[:, [-size]])


def _cosines_to_class_means(rows: Rows) -> np.ndarray:
    unit = normalise(rows.vectors)
    return unit @ normalise(np.stack([unit[rows.labels == label].mean(0) for label in range(rows.labels.max() + 1)])).T
