"""Find the data files in a folder, and the split that each belongs to."""

import re
from collections import defaultdict
from pathlib import Path

from hf_clsp.core.columns import TRAIN
from hf_clsp.core.errors import InputError, listing
from hf_clsp.plumbing.progress import notify
from hf_clsp.sources.files import split_named
from hf_clsp.sources.formats.files import DELIMITED, JSON_LINES, MATLAB, PARQUET, WORKBOOK, format_suffix, stem

# Among a split's files, those of an earlier kind are the data, and those of later kinds only accompany them.
_KINDS = (PARQUET, DELIMITED, JSON_LINES, WORKBOOK, (".json",), MATLAB)
DATA = tuple(suffix + packed for kind in _KINDS for suffix in kind for packed in ("", ".gz"))


def group_by_split(folder: Path, paths: list[Path]) -> dict[str, list[Path]]:
    """The files by the split that their paths name. With no such name, all is `train`."""
    if not any(split_named(path.name) for path in paths):
        paths = [path for path in paths if stem(path).lower() == "metadata"] or paths
    named = {path: next(filter(None, map(split_named, path.relative_to(folder).parts[::-1])), None) for path in paths}
    splits = defaultdict(list)
    for path, split in named.items():
        if split or not any(named.values()):
            splits[split or TRAIN].append(path)
        elif format_suffix(path) in PARQUET and _series(path).stem in ("extra", "unlabeled", "unlabelled"):
            splits[_series(path).stem].append(path)
        else:
            notify(f"{path} names no split, and is not read.")
    for split, found in splits.items():
        kind = next(kind for kind in _KINDS if any(format_suffix(path) in kind for path in found))
        splits[split] = members = [path for path in found if format_suffix(path) in kind]
        if len(series := {_series(path): str(path.relative_to(folder)) for path in members}) > 1:
            raise InputError(
                f"In {folder}, {listing(series.values(), most=4)} could each be the {split!r} split. Name one file as "
                "the source, pick a subfolder with --source-config, or call the files train and test."
            )
    return {split: splits[split] for split in sorted(splits, key=lambda split: split != TRAIN)}


def _series(path: Path) -> Path:
    """What the shards of one table have in common: their path, less an ending such as `-00001-of-00004`."""
    name = re.sub(r"(^|[-_. ])\d+([-_.](of|snappy|zstd|gz|[0-9a-f]+))*$", "", stem(path).lower())
    return path.with_name(re.sub(r"\W+", "_", name).strip("_") or "data")
