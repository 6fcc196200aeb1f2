"""Test accuracy after `resolve` and `train`, beside the same training on the majority's labels and on the sets.

Usage: python benchmarks/resolved_training.py DATA [KIND ...], where DATA holds real-votes/music and the folder mat.
music has a test split and gets three seeds. Lost and MSRCv2 get five folds, in each of which they are resolved anew.
The kinds of label are resolved, majority, sets (PRODEN with a linear model) and sets-auto (PRODEN with the model auto).
"""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from datasets import DatasetDict

import hf_clsp
from hf_clsp.dataset.label_tables import read_votes
from hf_clsp.experiments.folds import HELD_OUT, Folds
from hf_clsp.experiments.label_kinds import LabelKind
from hf_clsp.training.plan import plan_training

KINDS = {
    "resolved": {},
    "majority": {"model": "auto"},
    "sets": {"candidates_column": "candidates"},
    "sets-auto": {"candidates_column": "candidates", "model": "auto"},
}
# These change no weight.
QUICK = {"save_strategy": "no", "measure_epochs": False}


def resolved_runs(folder: Path, name: str) -> Iterator[tuple[DatasetDict, int]]:
    """The data and the seed of each run."""
    if name == "music":
        data = hf_clsp.resolve(hf_clsp.load(folder / "real-votes" / name, votes=True)).dataset
        yield from ((data, seed) for seed in range(3))
        return
    folds = Folds(hf_clsp.resolve(hf_clsp.load(folder / "mat" / f"{name}.mat")).dataset["train"], 5, seed=0)
    for fold in range(5):
        splits = folds.splits(fold, with_true_labels=True)
        yield DatasetDict(train=splits["train"], test=splits[HELD_OUT]), 0


def result(data: DatasetDict, kind: str, seed: int) -> dict[str, Any]:
    train = data["train"].remove_columns("label")
    if kind == "majority":
        train, _ = LabelKind(kind, kind, "", seed).run(train, plan_training())
    chosen: dict[str, Any] = KINDS[kind]
    with tempfile.TemporaryDirectory() as out:
        return hf_clsp.train({"train": train, "test": data["test"]}, out, seed=seed, settings=QUICK, **chosen)


def main(folder: Path, kinds: list[str]) -> None:
    sets = {name: list(resolved_runs(folder, name)) for name in ("lost", "MSRCv2", "music")}
    print("| Labels | Set | Test accuracy | Models |\n|---|---|---:|---|")
    for kind in kinds or KINDS:
        for name, runs in sets.items():
            if kind == "majority" and read_votes(runs[0][0]["train"]) is None:
                continue
            results = [result(data, kind, seed) for data, seed in runs]
            shares = 100 * np.array([each["test_accuracy"] for each in results])
            models = ", ".join(sorted({each["model"] for each in results}))
            print(f"| {kind} | {name} | {shares.mean():.1f} ± {shares.std(ddof=1):.1f} | {models} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
