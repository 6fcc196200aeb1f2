"""Write cards/ again, from small runs on real data. They show what a card looks like, and are no evidence.

Usage: python benchmarks/write_cards.py DATA [CASE ...]
"""

import contextlib
import shutil
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import hf_clsp
from hf_clsp.cli.main import main as hf_clsp_main
from hf_clsp.core.methods import TRAINING_METHODS

CARDS = Path(__file__).resolve().parents[1] / "cards"
_IMAGE_ROWS, _IMAGE_EMBEDDINGS = 2000, "dinov2-small.npy"


@dataclass(frozen=True)
class Case:
    source: str
    reading: str
    # By each config's name, the command that makes it. The first reads the source, and the others read the first.
    configs: dict[str, str]
    training: str = "--model linear --epochs 10"
    comparing: str = "--methods proden"


def _pruned(paper: str) -> dict[str, str]:
    return {"adaptive": "prune", "paper": f"prune {paper}"}


def _cifar100(simulation: str, paper: str) -> Case:
    return Case("cifar100-embeddings", f"--limit 10000 --simulate {simulation}", _pruned(paper))


def _matlab(name: str) -> Case:
    pruned = _pruned("--k 5 --tau 0.1")
    return Case(f"mat/{name}.mat", "", pruned, "--model linear --epochs 50", "--methods proden --folds 3")


CASES = {
    "cifar10-images": Case(
        "cifar10-images",
        f"--limit {_IMAGE_ROWS} --simulate uniform:0.6 --embeddings {_IMAGE_EMBEDDINGS}",
        _pruned("--k 30 --tau 0.6"),
        "--model convnet --epochs 4",
    ),
    "cifar100-uniform": _cifar100("uniform:0.1", "--k 30 --tau 0.6"),
    "cifar100-hierarchical": _cifar100("hierarchical:0.5", "--k 30 --tau 0.6"),
    "cifar100-instance-dependent": _cifar100("instance-dependent:0.04", "--k 5 --tau 0.2"),
    "cifar100-long-tailed": _cifar100("uniform:0.05 --imbalance 50", "--k 10 --tau 0.2"),
    "cifar10-methods": Case(
        "cifar10-embeddings",
        "--limit 1000 --simulate uniform:0.6",
        {"adaptive": "prune"},
        "--model mlp --epochs 10",
        f"--methods {','.join(TRAINING_METHODS)} --skip-true-labels",
    ),
    "cifar10-votes": Case(
        "cifar10-embeddings",
        "--limit 5000 --votes",
        {"resolved": "resolve", "adaptive": "prune"},
        comparing="--methods default",
    ),
    "banking77": Case("banking77", "--simulate uniform:0.1", _pruned("--k 50 --tau 0.6")),
    "lost": _matlab("lost"),
    "msrcv2": _matlab("MSRCv2"),
}


def run(flags: str, *words: object) -> None:
    """In this process, since importing torch takes longer than most of these runs."""
    if status := hf_clsp_main([*flags.split(), *map(str, words)]):
        raise SystemExit(status)


def write_cards(data: Path, name: str, case: Case) -> None:
    if _IMAGE_EMBEDDINGS in case.reading:
        # The first rows of cifar10-embeddings belong to the images.
        rows = hf_clsp.load(data / "cifar10-embeddings", limit=_IMAGE_ROWS)["train"]
        np.save(_IMAGE_EMBEDDINGS, rows.with_format("numpy")["embedding"][:])
    source = [data / case.source, *case.reading.split()]
    for config, command in case.configs.items():
        run(f"{command} --out {name} --config {config}", *source)
        source = [name]
    configs = ",".join(case.configs)
    comparing = f"--source-config {configs} --seeds 1 {case.comparing} --out comparison --add-to-card"
    run(f"compare {name} {case.training} {comparing}")
    run(f"train {name} {case.training} --out {name}-model")
    shutil.copyfile(Path(name, "README.md"), CARDS / "datasets" / f"{name}.md")
    shutil.copyfile(Path(f"{name}-model", "README.md"), CARDS / "models" / f"{name}.md")


if __name__ == "__main__":
    data = Path(sys.argv[1]).resolve()
    for name in sys.argv[2:] or CASES:
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            write_cards(data, name, CASES[name])
