"""The whole `resolve` command against the adaptive `prune`, with 100 classes and 1,000 voters.

Usage: python benchmarks/resolving_cost.py DATA [ROWS]. A million rows need 8 GB in the temporary folder.
"""

import sys
import tempfile
from pathlib import Path

from measuring import command, python

CLASSES, VOTERS, MOST_ROWS_TO_PRUNE = 100, 1000, 100_000


def main(data: Path, rows: int = 50_000) -> None:
    with tempfile.TemporaryDirectory() as folder:
        python(Path(__file__).with_name("noisy_copies.py"), data / "cifar100-embeddings", rows, CLASSES, folder, VOTERS)
        run = command("resolve", folder)
        accuracy = f"{run.facts['accuracy']:.1%} right, the majority {run.facts['majority_accuracy']:.1%}"
        print(f"resolve, {rows:,} rows: {run.seconds:.0f} s, {run.gigabytes:.2f} GB, {accuracy}", flush=True)
        if rows > MOST_ROWS_TO_PRUNE:
            return
        with_votes = command("prune", folder)
        python(Path(__file__).with_name("noisy_copies.py"), data / "cifar100-embeddings", rows, CLASSES, folder)
        for name, base in (("with the same votes", with_votes), ("of bare sets", command("prune", folder))):
            ratios = f"time × {run.seconds / base.seconds:.2f}, memory × {run.gigabytes / base.gigabytes:.2f}"
            print(f"Over prune {name}: {ratios}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
