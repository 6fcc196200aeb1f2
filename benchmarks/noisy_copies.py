"""A large dataset with real structure: noisy copies of CIFAR-100's embeddings, with sets of about eleven labels.

Usage: python benchmarks/noisy_copies.py DATA/cifar100-embeddings ROWS CLASSES OUT [VOTERS]
CLASSES is a multiple of 100. With VOTERS, the sets are made from five votes a row, each right 30 to 90% of the time.
"""

import sys
from pathlib import Path

import numpy as np
from datasets import ClassLabel, concatenate_datasets
from pyarrow import array

import hf_clsp
from hf_clsp.core.candidates import CandidateSets
from hf_clsp.core.votes import Votes
from hf_clsp.dataset.label_tables import votes_column
from hf_clsp.dataset.tables import one_column, read_embeddings, read_labels, sets_column, vectors_column

# In units of each feature's spread.
NOISE = 0.5
FALSE_LABELS = 10
VOTES_PER_ROW = 5


def crowd_votes(labels: np.ndarray, classes: int, voters: int, rng: np.random.Generator) -> Votes:
    rows = np.repeat(np.arange(len(labels)), VOTES_PER_ROW)
    who = rng.integers(voters, size=len(rows))
    is_right = rng.random(len(rows)) < np.linspace(0.3, 0.9, voters)[who]
    said, names = (
        np.where(is_right, labels[rows], rng.integers(classes, size=len(rows))),
        tuple(map(str, range(voters))),
    )
    return Votes(rows, who, said, np.full(len(rows), np.nan, np.float32), names, len(labels), classes)


def main(source: Path, rows: int, classes: int, out: Path, voters: int = 0) -> None:
    real, rng = hf_clsp.load(source)["train"], np.random.default_rng(0)
    vectors, names = read_embeddings(real)[:], [f"class {number}" for number in range(classes)]
    spread = NOISE * vectors.std(axis=0)
    for number, start in enumerate(range(0, rows, len(real))):
        count = min(len(real), rows - start)
        noisy = vectors[:count] + spread * rng.standard_normal((count, len(spread)), dtype=np.float32)
        labels = read_labels(real)[:count] + 100 * rng.integers(classes // 100, size=count)
        members = np.column_stack([labels, rng.integers(classes, size=(count, FALSE_LABELS))])
        sets = CandidateSets.from_pairs(np.repeat(np.arange(count), FALSE_LABELS + 1), members.ravel(), count, classes)
        votes = crowd_votes(labels, classes, voters, rng) if voters else None
        columns = [votes_column(votes, names)] if votes else []
        columns += [
            vectors_column("embedding", noisy),
            sets_column("candidates", votes.to_sets() if votes else sets, names),
            one_column("label", array(labels), ClassLabel(names=names)),
        ]
        concatenate_datasets(columns, axis=1).to_parquet(out / f"train-{number:05d}.parquet")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]), Path(sys.argv[4]), *map(int, sys.argv[5:]))
