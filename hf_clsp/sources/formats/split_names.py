"""Which sheets of a workbook, or keys of a JSON file, are splits."""

import re
from collections.abc import Collection
from pathlib import Path

from hf_clsp.core.columns import TRAIN, plain_name
from hf_clsp.core.errors import InputError, listing
from hf_clsp.sources import files

_FILLERS = {"set", "data", "dataset", "split", "rows", "examples", "samples", "records", "items", "csv", "json"}


def splits_among(names: Collection[str], path: Path) -> dict[str, str]:
    """Each split's name in the file, or nothing if none is `train`.

    `Training set` is a split, and so is `pets_train` beside `pets_test`. `Training notes` alone is not.
    """
    by_other_words: dict[tuple[str, ...], list[str]] = {}
    for name in filter(files.split_named, names):
        words = re.findall(r"[^\W\d_]+", plain_name(name))
        others = tuple(word for word in words if word not in _FILLERS and not files.is_split_word(word))
        by_other_words.setdefault(others, []).append(name)
    for others, group in sorted(by_other_words.items()):
        splits = {str(files.split_named(name)): name for name in group}
        if TRAIN in splits and (not others or len(splits) > 1):
            if len(splits) < len(group):
                raise InputError(f"In {path}, two of {listing(group)} name the same split. Join them, or rename one.")
            return splits
    return {}
