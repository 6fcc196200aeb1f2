"""Walk a folder, and tell which split the name of a file, a sheet or a key stands for."""

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from hf_clsp.core.columns import TRAIN, plain_name
from hf_clsp.core.errors import InputError, listing
from hf_clsp.core.manifest import CARD_NAME, RECORD_NAME, read_manifests

IMAGES = (".jpg", ".jpeg", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".ppm", ".pgm")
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
_FILLERS = {"set", "data", "dataset", "split", "rows", "examples", "samples", "records", "items", "csv", "json"}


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


def _is_our_output(folder: Path) -> bool:
    is_model = (folder / RECORD_NAME).is_file() and (folder / "model.safetensors").is_file()
    return is_model or ((folder / CARD_NAME).is_file() and bool(read_manifests(folder)))


def _in_natural_order(name: str) -> list[str | int]:
    return [int(piece) if piece.isdecimal() else piece for piece in re.split(r"(\d+)", name)]


def splits_among(names: Collection[str], path: Path) -> dict[str, str]:
    """Each split's name in the file, or nothing if none is `train`.

    `Training set` is a split, and so is `pets_train` beside `pets_test`. `Training notes` alone is not.
    """
    by_other_words: dict[tuple[str, ...], list[str]] = {}
    for name in filter(split_named, names):
        words = re.findall(r"[^\W\d_]+", plain_name(name))
        others = tuple(word for word in words if word not in _FILLERS and not is_split_word(word))
        by_other_words.setdefault(others, []).append(name)
    for others, group in sorted(by_other_words.items()):
        splits = {str(split_named(name)): name for name in group}
        if TRAIN in splits and (not others or len(splits) > 1):
            if len(splits) < len(group):
                raise InputError(f"In {path}, two of {listing(group)} name the same split. Join them, or rename one.")
            return splits
    return {}
