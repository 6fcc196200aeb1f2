"""How `hf-clsp build` scales when a source has ten times the rows, and what a million votes cost.

Usage: python benchmarks/reading.py [--against CHECKOUT]. With another checkout of hf_clsp, it reads a million votes
with both. It makes its own inputs, at most 1.5 GB, in a temporary folder. Linux only.
"""

import argparse
import io
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import PIL.Image
import scipy.io

CLASSES = np.array([f"class{number}" for number in range(30)])
# The time is processor time. Start-up is left out, since it would hide a cost that grows too fast.
BUILD = """
import json, sys, time
import hf_clsp.cli.stages, hf_clsp.sources.formats.excel, hf_clsp.sources.formats.matlab
from hf_clsp.cli.main import main
start = time.process_time()
assert main(sys.argv[1:]) == 0
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(json.dumps([time.process_time() - start, int(peak.split()[1]) / 1000]))
"""


def table(rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    sets = ["|".join(labels) for labels in CLASSES[rng.integers(30, size=(rows, 4))]]
    return pd.DataFrame({"id": range(rows), "candidates": sets} | {f"x{n}": rng.normal(size=rows) for n in range(4)})


def wide_table(columns: int) -> pd.DataFrame:
    numbers = np.random.default_rng(0).normal(size=(500, columns))
    return pd.DataFrame(numbers).add_prefix("x").join(table(500)["candidates"])


def votes(rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    answers = CLASSES[rng.integers(30, size=rows)]
    return pd.DataFrame({"item": rng.integers(rows // 5, size=rows), "worker": np.arange(rows) % 50, "answer": answers})


def vote_columns(rows: int) -> pd.DataFrame:
    answers = CLASSES[np.random.default_rng(0).integers(30, size=(rows // 5, 5))]
    return pd.DataFrame(answers).add_prefix("annotator_")


def vote_lists(rows: int) -> pd.DataFrame:
    return pd.DataFrame({"annotator_labels": vote_columns(rows).to_numpy().tolist()})


def write_mat(rows: int, path: Path) -> None:
    rng = np.random.default_rng(0)
    scipy.io.savemat(path, {"data": rng.normal(size=(rows, 50)), "partial_target": rng.random((30, rows)) < 0.6})


def write_photos(count: int, folder: Path) -> list[str]:
    folder.mkdir(parents=True)
    rng, names = np.random.default_rng(0), [f"{number}.jpg" for number in range(count)]
    for name in names:
        buffer = io.BytesIO()
        PIL.Image.fromarray(rng.integers(256, size=(375, 500, 3), dtype=np.uint8)).save(buffer, "JPEG", quality=95)
        (folder / name).write_bytes(buffer.getvalue())
    return names


def write_picture_folder(rows: int, folder: Path) -> None:
    pd.DataFrame({"file_name": write_photos(rows, folder), "candidates": "a|b"}).to_csv(folder / "metadata.csv")


def write_devkit(rows: int, folder: Path) -> None:
    box = "<bndbox><xmin>9</xmin><ymin>9</ymin><xmax>200</xmax><ymax>200</ymax></bndbox>"
    objects = "".join(f"<object><name>{name}</name>{box}</object>" for name in ("cat", "dog"))
    (folder / "Annotations").mkdir(parents=True)
    for name in write_photos(rows // 2, folder / "JPEGImages"):
        (folder / "Annotations" / name).with_suffix(".xml").write_text(f"<annotation>{objects}</annotation>")


SOURCES: list[tuple[str, str, int, Callable[[int, Path], object]]] = [
    ("CSV", "t.csv", 50_000, lambda rows, path: table(rows).to_csv(path, index=False)),
    ("JSON Lines", "t.jsonl", 50_000, lambda rows, path: table(rows).to_json(path, orient="records", lines=True)),
    ("Excel", "t.xlsx", 10_000, lambda rows, path: table(rows).to_excel(path, index=False, engine="xlsxwriter")),
    ("Votes, a row each", "t.csv", 100_000, lambda rows, path: votes(rows).to_csv(path, index=False)),
    ("CSV, by its columns", "t.csv", 300, lambda columns, path: wide_table(columns).to_csv(path, index=False)),
    (".mat", "t.mat", 20_000, write_mat),
    ("Picture folder", "pictures", 600, write_picture_folder),
    ("VOC devkit", "devkit", 300, write_devkit),
]
VOTES: list[tuple[str, str, Callable[[int, Path], object]]] = [
    ("A row per vote, CSV", "t.csv", lambda rows, path: votes(rows).to_csv(path, index=False)),
    ("A row per vote, Parquet", "t.parquet", lambda rows, path: votes(rows).to_parquet(path)),
    ("A column per annotator, CSV", "t.csv", lambda rows, path: vote_columns(rows).to_csv(path, index=False)),
    ("A list of votes, Parquet", "t.parquet", lambda rows, path: vote_lists(rows).to_parquet(path)),
]
THIS_CHECKOUT = Path(__file__).resolve().parents[1]


def build(source: Path, *flags: str, checkout: Path = THIS_CHECKOUT) -> tuple[float, float]:
    """Processor seconds, and the process's peak resident megabytes."""
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, "-c", BUILD, "build", str(source), *flags, "--out", f"{scratch}/out"]
        environment = os.environ | {"HF_DATASETS_CACHE": f"{scratch}/cache", "PYTHONPATH": str(checkout)}
        done = subprocess.run(command, env=environment, cwd=scratch, capture_output=True, text=True, check=True)
    seconds, peak = json.loads(done.stdout.splitlines()[-1])
    return seconds, peak


def measure(name: str, rows: int, write: Callable[[int, Path], object]) -> tuple[float, float, float]:
    """As `build`, and the source's megabytes."""
    with tempfile.TemporaryDirectory() as scratch:
        write(rows, source := Path(scratch, name))
        return *build(source), sum(path.stat().st_size for path in Path(scratch).rglob("*") if path.is_file()) / 1e6


def compare_votes(other: Path, repeats: int) -> None:
    print("| A million votes | Time, this / other | Peak memory, this / other | Processor seconds | Megabytes |")
    print("|---|---:|---:|---:|---:|")
    for title, name, write in VOTES:
        with tempfile.TemporaryDirectory() as scratch:
            write(1_000_000, source := Path(scratch, name))
            runs = [
                [build(source, "--votes", checkout=each) for each in (THIS_CHECKOUT, other)] for _ in range(repeats)
            ]
        ours, theirs = np.min(runs, axis=0)
        time, memory = ours / theirs
        print(f"| {title} | {time:.2f} | {memory:.2f} | {ours[0]:.1f} | {ours[1]:.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", type=Path, metavar="CHECKOUT")
    parser.add_argument("--repeats", type=int, default=3, help="with --against, the best of this many runs counts")
    if (args := parser.parse_args()).against:
        compare_votes(args.against.resolve(), args.repeats)
        return
    print(
        "| Source | Rows | Time, 10× over 1× | Peak memory, 10× over 1× | Peak memory over the source's size, at 10× |"
    )
    print("|---|---:|---:|---:|---:|")
    for title, name, rows, write in SOURCES:
        small, large = measure(name, rows, write), measure(name, 10 * rows, write)
        ratios = f"{large[0] / small[0]:.1f} | {large[1] / small[1]:.1f} | {large[1] / large[2]:.2f}"
        print(f"| {title} | {rows:,} and {10 * rows:,} | {ratios} |", flush=True)


if __name__ == "__main__":
    main()
