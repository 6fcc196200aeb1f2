"""The README's picture: the first rows' sets before and after pruning, and what that did for training.

Usage: python benchmarks/readme_picture.py OUT docs/pruning-helps.svg, after evidence.py has run cifar10-images in OUT.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

from datasets import load_dataset

from hf_clsp.reporting.charts import WIDTH, Series, line_chart, percent

ROWS, LEFT_WIDTH, GAP, HEIGHT, ROW_HEIGHT = 7, 490, 20, 335, 34
TITLES = {"original": "original sets", "paper": "CLSP", "adaptive": "adaptive", "true labels": "true labels"}
KEPT, REMOVED = "#009e73", "#767676"


def label(name: str, x: float, y: float, *, is_kept: bool, is_true: bool) -> tuple[str, float]:
    """A label's drawing, and its width."""
    width = 7 * len(name) + 12
    fill = f'fill="{KEPT}"' if is_kept else 'fill="#eee"'
    outline = ' stroke="black" stroke-width="2"' if is_true else ""
    style = 'fill="white"' if is_kept else f'fill="{REMOVED}" text-decoration="line-through"'
    box = f'<rect x="{x}" y="{y}" width="{width}" height="24" rx="5" {fill}{outline}/>'
    return f'{box}<text x="{x + width / 2}" y="{y + 16}" text-anchor="middle" {style}>{name}</text>', width


def sets(folder: Path) -> Iterator[str]:
    train = load_dataset(str(folder), "adaptive", split="train")
    names = train.features["label"].names
    yield f'<text x="{GAP}" y="{GAP + 13}">Each image has a set of candidate labels, one of them true</text>'
    for place, row in enumerate(train.take(ROWS).to_list()):
        x: float = GAP
        for each in row["original_candidates"]:
            marks = {"is_kept": each in row["candidates"], "is_true": each == row["label"]}
            drawing, width = label(names[each], x, GAP + 28 + place * ROW_HEIGHT, **marks)
            x += width + 5
            yield drawing
    yield f'<text x="{GAP}" y="{GAP + 284}">Green: kept. Outlined: the true label, which pruning never saw.</text>'


def curves(comparison: Path) -> str:
    results = [each for each in json.loads(comparison.read_bytes())["results"] if each["method"] == "proden"]
    lines = [
        Series(TITLES[each["arm"]], [(e["epoch"], e["test_accuracy"]) for e in each["by_epoch"]], each is results[-1])
        for each in results
    ]
    title = "Test accuracy of PRODEN on CIFAR-10"
    return str(line_chart(lines, x_title="Epoch", y_title=title, y_format=percent, from_zero=False))


def main(out: Path, picture: Path) -> None:
    size = f'viewBox="0 0 {LEFT_WIDTH + WIDTH + 2 * GAP} {HEIGHT}" font-family="sans-serif" font-size="13"'
    place = f'x="{LEFT_WIDTH + GAP}" y="{GAP}" width="{WIDTH}" height="{HEIGHT - 2 * GAP + 1}"'
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size}>',
        '<rect width="100%" height="100%" fill="white"/>',
        *sets(out / "cifar10-images"),
        f"<svg {place}>{curves(out / 'cifar10-images-comparison/comparison.json')}</svg>",
        "</svg>\n",
    ]
    picture.write_text("\n".join(parts), encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
