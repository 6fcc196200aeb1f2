"""Whole commands against their baselines, as ratios within one run.

Usage: python benchmarks/speed.py DATA [PART ...]
The parts are search, classes, million, five_million, texts, pictures, embedding, precision, decoding, cache and help.
`million` and `cache` need 8 GB in the temporary folder, and `five_million` needs 35 GB.
"""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from embedding_cases import neighbours_kept
from measuring import Run, command, python

from hf_clsp.embedding.choices import has_bfloat16

HERE = Path(__file__).parent
PAPERS_RULE = ("--k", 150, "--tau", 0.6)
IMAGES = 600


def show(name: str, run: Run, base: float) -> None:
    facts = run.facts
    recall = f", recall {facts['recall']:.3f}" if facts.get("recall") else ""
    figures = f"α {facts['alpha']:.2%}, β {facts['beta']:.3f}{recall}"
    memory = f"{run.gigabytes:.2f} GB ({run.private_gigabytes:.2f} private)"
    print(f"{name}: time × {run.seconds / base:.2f}, {memory}, {figures}", flush=True)


def search(data: Path) -> None:
    source = data / "cifar100-embeddings"
    published = python(HERE / "published_way.py", source)
    bare = published.facts["search_seconds"]
    print(f"Over a bare IndexFlat search ({bare:.1f} s):")
    show("The published way", published, bare)
    for index in ("exact", "auto"):
        show(index, command("prune", source, "--simulate", "uniform:0.1", *PAPERS_RULE, "--index", index), bare)
    for method in ("clsp", "adaptive"):
        show(f"--method {method}", command("prune", source, "--simulate", "uniform:0.1", "--method", method), bare)


def with_noisy_copies(data: Path, rows: int, classes: int, then: Callable[[Path], list[Run]]) -> list[Run]:
    with tempfile.TemporaryDirectory() as folder:
        python(HERE / "noisy_copies.py", data / "cifar100-embeddings", rows, classes, folder)
        return then(Path(folder))


def classes(data: Path) -> None:
    def prune(source: Path) -> list[Run]:
        return [command("prune", source, "--k", 50, "--tau", 0.6, "--ties", "exact", "--index", "auto")]

    (few,), (many,) = (with_noisy_copies(data, 50_000, count, prune) for count in (100, 10_000))
    show("100 classes", few, few.seconds)
    show("10,000 classes", many, few.seconds)


def million(data: Path) -> None:
    def prune(source: Path) -> list[Run]:
        return [command("prune", source, "--index", "auto", *flags) for flags in (("--k", 50, "--tau", 0.6), ())]

    small, large = (with_noisy_copies(data, rows, 100, prune) for rows in (100_000, 1_000_000))
    print(f"Over the paper's rule on 100,000 rows ({small[0].seconds:.1f} s):")
    for rows, runs in (("100,000", small), ("1,000,000", large)):
        for method, run in zip(("The paper's rule", "Adaptive"), runs, strict=True):
            show(f"{method}, {rows} rows", run, small[0].seconds)


def five_million(data: Path) -> None:
    (run,) = with_noisy_copies(data, 5_000_000, 100, lambda source: [command("prune", source)])
    show(f"Adaptive, 5,000,000 rows ({run.seconds:.0f} s)", run, run.seconds)


def side_by_side(file: Path, rows: int, ways: list[str]) -> None:
    """Each way's faster of two runs, forwards and backwards, since a shared machine is slow for minutes at a time."""
    runs: dict[str, dict[str, float]] = {}
    with tempfile.TemporaryDirectory() as folder:
        for way in (*ways, *reversed(ways)):
            run = python(HERE / "embedding_ways.py", way, file, rows, f"{folder}/{way}").facts
            runs[way] = min(run, runs.get(way, run), key=lambda each: each["work"])
        vectors = {path.stem: np.load(path) for path in Path(folder).glob("embed*")}
    base = runs["sentence-transformers"]
    print(f"{rows:,} rows, over sentence-transformers ({base['work']:.1f} s, {base['whole']:.1f} s with imports):")
    for way, run in runs.items():
        whole = "" if way.startswith("bare") else f", with imports × {run['whole'] / base['whole']:.2f}"
        kept = f", {neighbours_kept(vectors['embed:float32'], vectors[way]):.1%} kept" if way in vectors else ""
        print(f"{way}: time × {run['work'] / base['work']:.2f}{whole}{kept}", flush=True)


def texts(data: Path) -> None:
    bare = "bare:bfloat16" if has_bfloat16() else "bare:float32"
    ways = ["embed:auto", "sentence-transformers", "embed:float32", bare, "loop"]
    side_by_side(data / "banking77/train.csv", 10_000, ways)


def pictures(data: Path) -> None:
    ways = ["embed:float32", "sentence-transformers", "loop", *["embed:bfloat16"] * has_bfloat16()]
    side_by_side(data / "cifar10-images/train.parquet", 128, ways)


def embedding(data: Path) -> None:
    """The whole command on more pictures. The bare model runs before and after."""
    with tempfile.TemporaryDirectory() as folder:
        before, ours, after = (
            python(HERE / "embedding_ways.py", way, data / "cifar10-images/train.parquet", rows, f"{folder}/v").facts
            for way, rows in (("bare:float32", 96), ("embed:auto", IMAGES), ("bare:float32", 96))
        )
    bare = IMAGES * (before["work"] + after["work"]) / (2 * 96)
    work, whole = bare / ours["work"], bare / ours["whole"]
    print(f"{IMAGES:,} images: {work:.2f} of the bare model's speed, and {whole:.2f} with imports")


def decoding(data: Path) -> None:
    seconds = python(HERE / "embedding_cases.py", "sleeping", data / "voc2007-sample.tar").facts
    ratios = (
        f"embed × {seconds['embed'] / seconds['sleep']:.2f}, decoding × {seconds['decoding'] / seconds['sleep']:.2f}"
    )
    print(f"Over an encoder's sleep of {seconds['sleep']:.1f} s on 1,000 photos: {ratios}")


def cache(data: Path) -> None:
    runs = {rows: python(HERE / "embedding_cases.py", "weeks", rows) for rows in (100_000, 1_000_000)}
    base = runs[100_000].facts["first run"][0]
    print(f"Over the first run on 100,000 texts ({base:.1f} CPU seconds), with an encoder that does no work:")
    for rows, run in runs.items():
        for name, (seconds, embedded) in run.facts.items():
            print(f"{rows:,} rows, {name}: time × {seconds / base:.2f}, {embedded:,} rows embedded")
        print(f"{rows:,} rows: {run.gigabytes:.2f} GB")


def precision(data: Path) -> None:
    for case, (chosen, kept) in python(HERE / "embedding_cases.py", "rounding", data).facts.items():
        print(f"{case}: bfloat16 keeps {kept:.1%} of the neighbours, and auto takes {chosen}")


def start_up(data: Path) -> None:
    commands = ("-m", "hf_clsp", "--help"), ("-c", "import datasets")
    ours, theirs = (min(python(*words).seconds for _ in range(3)) for words in commands)
    print(f"--help over `import datasets`: {ours / theirs:.2f}")


PARTS = {
    part.__name__: part
    for part in (search, classes, million, five_million, texts, pictures, embedding, precision, decoding, cache)
}
PARTS["help"] = start_up

if __name__ == "__main__":
    for name in sys.argv[2:] or PARTS:
        PARTS[name](Path(sys.argv[1]))
