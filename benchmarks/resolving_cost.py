"""The whole `resolve` command against the adaptive `prune`, with 100 classes and 1,000 voters.

Usage: python benchmarks/resolving_cost.py DATA [ROWS]. A million rows need 8 GB in the temporary folder.
Without arguments: 300,000 rows, 1,000 classes and 20,000 voters, with no features.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from measuring import Run, command, python
from noisy_copies import crowd_votes
from resolving import dataset_of

CLASSES, VOTERS, MOST_ROWS_TO_PRUNE = 100, 1000, 100_000


def main(data: Path, rows: int = 50_000) -> None:
    with tempfile.TemporaryDirectory() as folder:
        python(Path(__file__).with_name("noisy_copies.py"), data / "cifar100-embeddings", rows, CLASSES, folder, VOTERS)
        report(rows, run := command("resolve", folder))
        if rows > MOST_ROWS_TO_PRUNE:
            return
        with_votes = command("prune", folder)
        python(Path(__file__).with_name("noisy_copies.py"), data / "cifar100-embeddings", rows, CLASSES, folder)
        for name, base in (("with the same votes", with_votes), ("of bare sets", command("prune", folder))):
            ratios = f"time × {run.seconds / base.seconds:.2f}, memory × {run.gigabytes / base.gigabytes:.2f}"
            print(f"Over prune {name}: {ratios}")


def many_classes(rows: int = 300_000, classes: int = 1000, voters: int = 20_000) -> None:
    rng = np.random.default_rng(0)
    labels = rng.integers(classes, size=rows)
    with tempfile.TemporaryDirectory() as folder:
        dataset_of(crowd_votes(labels, classes, voters, rng), labels, None).to_parquet(f"{folder}/train.parquet")
        report(rows, command("resolve", folder))


def report(rows: int, run: Run) -> None:
    accuracy = f"{run.facts['accuracy']:.1%} right, the majority {run.facts['majority_accuracy']:.1%}"
    print(f"resolve, {rows:,} rows: {run.gigabytes:.2f} GB, {accuracy}", flush=True)


if __name__ == "__main__":
    if sys.argv[1:]:
        main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
    else:
        many_classes()
