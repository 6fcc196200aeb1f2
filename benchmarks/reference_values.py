"""α and β of the paper's rule on CIFAR embeddings, beside the paper's β.

Usage: python benchmarks/reference_values.py DATA, where DATA holds cifar10-embeddings and cifar100-embeddings.
"""

import sys
from pathlib import Path

import hf_clsp

# Folder, label column, flip rate, and β in Table 4 of the paper.
SETTINGS = [
    ("cifar10-embeddings", "label", 0.4, 0.69),
    ("cifar10-embeddings", "label", 0.6, 0.64),
    ("cifar100-embeddings", "fine_label", 0.05, 0.62),
    ("cifar100-embeddings", "fine_label", 0.1, 0.59),
]


def main(folder: Path) -> None:
    print("| Data | Rows | Sets | Mean size | α | β | The paper's β |\n|---|---:|---|---|---:|---:|---:|")
    for name, label_column, rate, published in SETTINGS:
        data = hf_clsp.simulate(hf_clsp.load(folder / name, label_column=label_column), f"uniform:{rate}")
        found = hf_clsp.prune(data, k=150, tau=0.6).metrics
        sizes = f"{found['mean_candidates_before']:.2f} → {found['mean_candidates_after']:.2f}"
        cells = [name, f"{found['rows']:,}", f"uniform {rate}", sizes, f"{found['alpha']:.2%}", f"{found['beta']:.3f}"]
        print(f"| {' | '.join(cells)} | {published} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
