"""Test accuracy after `resolve` and `train`, beside the same training on the sets and on the majority's labels.

Usage: python benchmarks/resolved_training.py DATA [NAME ...], where DATA holds real-votes/music and the folder mat,
and NAME is music, lost or MSRCv2. music has a test split and gets three seeds. The others get five folds.
"""

import sys
import tempfile
from pathlib import Path
from typing import Any

import hf_clsp

ARMS = ("original", "majority", "resolved")


def comparison(folder: Path, name: str) -> dict[str, Any]:
    has_votes = name == "music"
    data = hf_clsp.load(folder / "real-votes" / name if has_votes else folder / "mat" / f"{name}.mat", votes=has_votes)
    with tempfile.TemporaryDirectory() as out:
        resolved = hf_clsp.resolve(data).dataset
        return hf_clsp.compare(resolved, out, folds=None if has_votes else 5, skip_true_labels=True)


def cell(result: dict[str, Any] | None) -> str:
    if result is None:
        return ""
    accuracy, models = result["test_accuracy"], result["models"]
    return f"{100 * accuracy['mean']:.1f} ± {100 * accuracy['std']:.1f} (mlp in {models.count('mlp')} of {len(models)})"


def main(folder: Path, names: list[str]) -> None:
    print("| Set | Sets, with PRODEN | Majority | Resolved |\n|---|---:|---:|---:|")
    for name in names or ["music", "lost", "MSRCv2"]:
        results = {each["arm"]: each for each in comparison(folder, name)["results"]}
        print(f"| {name} | {' | '.join(cell(results.get(arm)) for arm in ARMS)} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
