"""`resolve` from class names alone, and what names add to `prune`. All with the defaults.

Usage: python benchmarks/class_names.py DATA
"""

import sys
from pathlib import Path

import numpy as np
from datasets import DatasetDict

import hf_clsp
from hf_clsp.dataset.tables import class_names, read_embeddings, read_labels
from hf_clsp.embedding.class_names import embed_class_names


def from_names(name: str, data: DatasetDict, column: str) -> None:
    truth, classes = read_labels(data["train"]), class_names(data["train"], "label")
    result = hf_clsp.resolve(hf_clsp.load(data["train"].select_columns(column), classes=classes))
    train = result.dataset["train"]
    names = embed_class_names({"train": train})
    assert names is not None
    nearest = np.mean((read_embeddings(train)[:] @ names.T).argmax(axis=1) == truth)
    print(f"{name}: nearest name {nearest:.1%}, resolve {np.mean(train['resolved_label'][:] == truth):.1%}", flush=True)


def main(data: Path) -> None:
    from_names("banking77's test set", hf_clsp.load(data / "banking77/test.csv", label_column="category"), "text")
    pictures = DatasetDict(train=hf_clsp.load(data / "cifar100-images", label_column="fine_label")["train"])
    from_names("cifar100-images", pictures, "img")
    found = hf_clsp.prune(hf_clsp.embed(hf_clsp.simulate(pictures, "hierarchical:0.5"), "siglip"))
    print(f"prune, hierarchical:0.5: β {found.metrics['beta']:.2f}, α {found.metrics['alpha']:.1%}; {found.choice}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
