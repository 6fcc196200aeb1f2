"""The share of each image's ten nearest neighbours that are of its class, by encoder.

Usage: python benchmarks/trained_encoders.py SOURCE [ROWS], with labelled `train` and `test` images.
ROWS limits each split.
"""

import sys

import numpy as np
from datasets import Dataset

import hf_clsp
from hf_clsp.neighbours.search import nearest_neighbours


def same_class_share(split: Dataset) -> float:
    columns = split.select_columns(["embedding", "label"]).with_format("numpy")[:]
    labels = columns["label"]
    return float(np.mean(labels[nearest_neighbours(columns["embedding"], 10)] == labels[:, None]))


def main(source: str, rows: str | None = None) -> None:
    data = hf_clsp.load(source, limit=None if rows is None else int(rows))
    print("| Encoder | Among training images | Among test images |\n|---|---:|---:|")
    for encoder in ("pixels", "resnet-ssl", "resnet-s"):
        embedded = hf_clsp.embed(data, encoder)
        shares = [f"{same_class_share(embedded[split]):.1%}" for split in ("train", "test")]
        print(f"| `{encoder}` | {' | '.join(shares)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
