"""Does pruning help? `hf-clsp compare` on real data, with the paper's rule and the adaptive method side by side.

Usage: python benchmarks/evidence.py DATA OUT [CASE ...]
Each case leaves a dataset folder OUT/CASE, with the tables in its card, and the curves in OUT/CASE-comparison.
Finished runs are kept, so the same command goes on where it stopped.
"""

import json
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from measuring import hf_clsp_facts
from ten_folds import ten_folds

import hf_clsp
from hf_clsp.core.methods import TRAINING_METHODS

OTHER_METHODS = ",".join(method for method in TRAINING_METHODS if method not in ("cc", "proden"))


@dataclass(frozen=True)
class Case:
    source: str
    # Flags: for the sets, for each way of pruning, and for `compare`.
    sets: str
    paper: str
    adaptive: str = ""
    training: str = "--model mlp"
    seeds: int = 3


def _images(rows: int, training: str, seeds: int) -> Case:
    sets = f"--limit {rows} --simulate uniform:0.6"
    return Case("cifar10-images", sets, "--k 150 --tau 0.6", "--coverage 0.97", f"--model convnet {training}", seeds)


CASES = {
    "cifar10-images": _images(10_000, "--epochs 10", seeds=3),
    "cifar10-images-5000": _images(5000, f"--epochs 10 --methods {OTHER_METHODS}", seeds=1),
    "cifar100-uniform": Case("cifar100-embeddings", "--simulate uniform:0.1", "--k 150 --tau 0.6"),
    "cifar100-hierarchical": Case("cifar100-embeddings", "--simulate hierarchical:0.5", "--k 150 --tau 0.6", seeds=1),
    "cifar100-instance-dependent": Case(
        "cifar100-embeddings", "--simulate instance-dependent:0.04", "--k 5 --tau 0.2", seeds=1
    ),
    "cifar100-long-tailed": Case("cifar100-embeddings", "--simulate uniform:0.05 --imbalance 100", "--k 50 --tau 0.2"),
    "cifar10-votes": Case("cifar10-embeddings", "--votes", "--k 5 --tau 0.1", seeds=1),
    "banking77": Case("banking77", "--simulate uniform:0.1", "--k 50 --tau 0.6"),
    "lost": Case("mat/lost.mat", "", "--k 5 --tau 0.1", training="--model linear"),
    "msrcv2": Case("mat/MSRCv2.mat", "", "--k 5 --tau 0.1", training="--model linear"),
}


def write_dataset(data: Path, case: Case, folder: Path) -> None:
    """The configs `adaptive` and `paper`, unless they are there."""
    with tempfile.TemporaryDirectory() as scratch:
        words: list[object] = [data / case.source, *case.sets.split()]
        if case.source == "cifar10-images":
            # The first rows of cifar10-embeddings belong to these images.
            rows = hf_clsp.load(data / "cifar10-embeddings", limit=int(case.sets.split()[1]))["train"]
            np.save(embeddings := Path(scratch) / "dinov2-small.npy", rows.with_format("numpy")["embedding"][:])
            words += ["--embeddings", embeddings]
        for config, flags in (("adaptive", case.adaptive), ("paper", case.paper)):
            if not (folder / config / "metrics.json").exists():
                hf_clsp_facts("prune", *words, *flags.split(), "--config", config, "--out", folder)
            words = [folder, "--source-config", "adaptive"]


def run_case(data: Path, out: Path, name: str) -> dict[str, Any]:
    write_dataset(data, CASES[name], out / name)
    words = [out / name, "--configs", "paper,adaptive", *CASES[name].training.split(), "--seeds", CASES[name].seeds]
    return hf_clsp_facts("compare", *words, "--add-to-card", "--out", out / f"{name}-comparison")


def show(name: str, folder: Path, facts: dict[str, Any]) -> None:
    for config in ("paper", "adaptive"):
        found = json.loads((folder / config / "metrics.json").read_bytes())["metrics"]
        print(f"{name}, {config}: β {found['beta']:.3f}, α {found['alpha']:.2%}")
    for measure in facts["measures"]:
        print(f"\n| {measure} | {' | '.join(kind['name'] for kind in facts['arms'])} |")
        for method in dict.fromkeys(each["method"] for each in facts["results"]):
            cells = [_cell(each[measure]) for each in facts["results"] if each["method"] == method]
            print(f"| `{method}` | {' | '.join(cells)} |", flush=True)


def show_ten_folds(source: Path, out: Path) -> None:
    """For data without a test split. Each fold's training rows are pruned by themselves."""
    folds = []
    for data in ten_folds(hf_clsp.embed(hf_clsp.load(source))["train"]):
        configs = {"paper": hf_clsp.prune(data, method="clsp").dataset, "adaptive": hf_clsp.prune(data).dataset}
        folds.append(hf_clsp.compare(configs, out, seeds=1)["results"])
    print("\nTest accuracy over ten folds, and the gain over the original sets with its standard error:")
    for results in zip(*folds, strict=True):
        values, name = np.array([100 * each["test_accuracy"]["mean"] for each in results]), results[0]["arm"]
        if name == "original":
            original = values
        gain = f"{np.mean(values - original):+.1f} ± {np.std(values - original, ddof=1) / np.sqrt(len(folds)):.1f}"
        print(f"{results[0]['method']}, {name}: {values.mean():.1f} ± {values.std(ddof=1):.1f}; {gain}", flush=True)


def _cell(figures: dict[str, Any]) -> str:
    return f"{100 * figures['mean']:.1f}" + ("" if figures["std"] is None else f" ± {100 * figures['std']:.1f}")


if __name__ == "__main__":
    data, out = map(Path, sys.argv[1:3])
    for name in sys.argv[3:] or CASES:
        show(name, out / name, facts := run_case(data, out, name))
        if facts["held_out"]:
            show_ten_folds(data / CASES[name].source, out / f"{name}-folds")
