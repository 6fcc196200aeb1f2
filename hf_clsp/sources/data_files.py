"""The data files of a folder: one or more for each split, or one for each annotator."""

import re
from collections import defaultdict
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from datasets import Dataset

from hf_clsp.core.columns import TRAIN, first_column
from hf_clsp.core.digests import digest
from hf_clsp.core.errors import InputError, listing
from hf_clsp.core.numbers import as_text
from hf_clsp.runtime.messages import logger
from hf_clsp.sources.files import split_named
from hf_clsp.sources.names import ANSWER_NAMES, ITEM_NAMES, VOTER_NAMES
from hf_clsp.sources.options import FormatOptions
from hf_clsp.sources.tables import (
    DELIMITED,
    JSON_LINES,
    MATLAB,
    PARQUET,
    WORKBOOK,
    files_key,
    format_suffix,
    join_tables,
    read_file,
    stem,
)
from hf_clsp.sources.tools import doccano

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
            logger.warning(f"{path} names no split, and is not read.")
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


def read_file_per_voter(paths: list[Path], options: FormatOptions, *, is_asked: bool) -> Dataset | None:
    """A row per vote, with each file's name as `annotator`. None unless the files answer the same items."""
    if len(paths) < 2 or len({(path.parent, format_suffix(path)) for path in paths}) > 1:
        return None
    if format_suffix(paths[0]) in (*PARQUET, *MATLAB) or any(split_named(stem(path)) == "train" for path in paths):
        return None
    tables, items = [], []
    for path in paths:
        # doccano writes an empty file for a member who confirmed nothing.
        if path.stat().st_size < 3:
            continue
        table = next(iter(read_file(path, options).values()))
        names = table.column_names
        item, answer = first_column((*ITEM_NAMES, "text"), names), first_column(ANSWER_NAMES, names)
        if (
            not item
            or first_column(VOTER_NAMES, names)
            or not ((is_asked and answer) or doccano.has_its_columns(names))
        ):
            return None
        tables.append(table.append_column("annotator", pa.repeat(stem(path), len(table))))
        items.append(pc.unique(as_text(table[item])))
    if not tables or (
        len(pc.unique(pa.concat_arrays(items))) == sum(map(len, items))
        and not doccano.has_its_columns(tables[0].column_names)
    ):
        return None
    logger.info(f"Each of the {len(tables):,} files is read as one annotator's answers.")
    return Dataset(join_tables(tables), fingerprint=digest(files_key(paths, options), *map(stem, paths)))
