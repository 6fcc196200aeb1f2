"""Find the data files in a folder, and the split that each belongs to."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from hf_clsp.core.columns import TRAIN
from hf_clsp.core.errors import InputError, listing
from hf_clsp.core.manifest import CARD_NAME, RECORD_NAME, read_manifests
from hf_clsp.plumbing.progress import notify

PARQUET = (".parquet", ".parq", ".pq")
DELIMITED = (".csv", ".tsv", ".tab")
JSON = (".json", ".jsonl", ".ndjson")
WORKBOOK = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
MATLAB = (".mat",)
IMAGES = (".jpg", ".jpeg", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".ppm", ".pgm")
# Among a split's files, those of an earlier kind are the data, and those of later kinds only accompany them.
DATA_KINDS = (PARQUET, DELIMITED, (".jsonl", ".ndjson"), WORKBOOK, (".json",), MATLAB)
DATA = tuple(suffix for kind in DATA_KINDS for suffix in kind)
MOST_DEPTH = 8

_SPLIT_OF_WORD = {
    "train": TRAIN,
    "training": TRAIN,
    "test": "test",
    "testing": "test",
    "valid": "valid",
    "val": "val",
    "validation": "validation",
    "dev": "validation",
    "eval": "test",
}


def split_named(name: str) -> str | None:
    """The split that a word of this name stands for."""
    return next((_SPLIT_OF_WORD[word] for word in re.findall(r"[a-z]+", name.lower()) if word in _SPLIT_OF_WORD), None)


def is_split_word(word: str) -> bool:
    return word.strip().lower() in _SPLIT_OF_WORD


def walk(folder: Path) -> Iterator[tuple[Path, list[str], list[str]]]:
    """Each folder in or below this one, with its subfolders and files, in order and without hidden ones."""

    def shown(names: list[str]) -> list[str]:
        return sorted((name for name in names if not name.startswith((".", "__", "~$"))), key=_in_natural_order)

    for parent, subfolders, files in os.walk(folder, followlinks=True):
        subfolders[:] = shown(subfolders) if len(Path(parent).parts) - len(folder.parts) < MOST_DEPTH else []
        # People put the output of one run beside its source.
        subfolders[:] = [name for name in subfolders if not _is_our_output(Path(parent, name))]
        yield Path(parent), subfolders, shown(files)


def files_below(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    return [parent / name for parent, _, files in walk(folder) for name in files if name.lower().endswith(suffixes)]


def group_by_split(folder: Path, paths: list[Path]) -> dict[str, list[Path]]:
    """The files by the split that their paths name. With no such name, all is `train`."""
    if not any(split_named(path.name) for path in paths):
        paths = [path for path in paths if path.stem.lower() == "metadata"] or paths
    named = {path: next(filter(None, map(split_named, path.relative_to(folder).parts[::-1])), None) for path in paths}
    splits = defaultdict(list)
    for path, split in named.items():
        if split or not any(named.values()):
            splits[split or TRAIN].append(path)
        elif path.suffix.lower() in PARQUET and _series(path).stem in ("extra", "unlabeled", "unlabelled"):
            splits[_series(path).stem].append(path)
        else:
            notify(f"{path} names no split, and is not read.")
    for split, found in splits.items():
        kind = next(kind for kind in DATA_KINDS if any(path.suffix.lower() in kind for path in found))
        splits[split] = members = [path for path in found if path.suffix.lower() in kind]
        if len(series := {_series(path): str(path.relative_to(folder)) for path in members}) > 1:
            raise InputError(
                f"In {folder}, {listing(series.values(), most=4)} could each be the {split!r} split. Name one file as "
                "the source, pick a subfolder with --source-config, or call the files train and test."
            )
    return {split: splits[split] for split in sorted(splits, key=lambda split: split != TRAIN)}


def _is_our_output(folder: Path) -> bool:
    is_model = (folder / RECORD_NAME).is_file() and (folder / "model.safetensors").is_file()
    return is_model or ((folder / CARD_NAME).is_file() and bool(read_manifests(folder)))


def _series(path: Path) -> Path:
    """What the shards of one table have in common: their path, less an ending such as `-00001-of-00004`."""
    stem = re.sub(r"(^|[-_. ])\d+([-_.](of|snappy|zstd|gz|[0-9a-f]+))*$", "", path.stem.lower())
    return path.with_name(re.sub(r"\W+", "_", stem).strip("_") or "data")


def _in_natural_order(name: str) -> list[str | int]:
    return [int(piece) if piece.isdecimal() else piece for piece in re.split(r"(\d+)", name)]
