"""The data files of a folder: one or more for each split, or one for each annotator."""

import re
from collections import defaultdict
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from datasets import Dataset

from hf_clsp.core.columns import TRAIN, first_column, plain_name
from hf_clsp.core.digests import digest
from hf_clsp.core.errors import PLACE, InputError, listing
from hf_clsp.core.numbers import as_text
from hf_clsp.runtime.messages import logger
from hf_clsp.sources.files import split_named
from hf_clsp.sources.formats.text import read_text
from hf_clsp.sources.names import ANSWER_NAMES, ITEM_NAMES, VOTER_NAMES
from hf_clsp.sources.options import FormatOptions, RoleOptions
from hf_clsp.sources.roles.table import Table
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
    read_tables,
    stem,
)
from hf_clsp.sources.tools import doccano
from hf_clsp.sources.tools.recognise import recognise

# Among a split's files, those of an earlier kind are the data, and those of later kinds only accompany them.
_KINDS = (PARQUET, DELIMITED, JSON_LINES, WORKBOOK, (".json",), MATLAB)
_NUMBERED_NAMES = re.compile(r'\{(\s*"\d+"\s*:\s*"[^"]*"\s*,?)+\s*\}')
DATA = tuple(suffix + packed for kind in _KINDS for suffix in kind for packed in ("", ".gz"))


def find_classes_file(folder: Path) -> Path | None:
    """classes.txt, or the label.json in which WRENCH numbers its classes."""
    if (listed := folder / "classes.txt").is_file():
        return listed
    numbered = folder / "label.json"
    is_small = numbered.is_file() and numbered.stat().st_size < 100_000 and any(folder.glob(f"{TRAIN}.*"))
    return numbered if is_small and _NUMBERED_NAMES.fullmatch(read_text(numbered).strip()) else None


def group_by_split(folder: Path, paths: list[Path], options: FormatOptions) -> dict[str, list[Path]]:
    """The files by the split that their paths name. With no such name, all is `train`."""
    if not any(split_named(path.name) for path in paths):
        paths = [path for path in paths if stem(path).lower() == "metadata"] or paths
    named = {path: next(filter(None, map(split_named, path.relative_to(folder).parts[::-1])), None) for path in paths}
    splits, strays = defaultdict(list), []
    for path, split in named.items():
        if split or not any(named.values()):
            splits[split or TRAIN].append(path)
        elif format_suffix(path) in PARQUET and _series(path).stem in ("extra", "unlabeled", "unlabelled"):
            splits[_series(path).stem].append(path)
        else:
            strays.append(path)
    for split, found in splits.items():
        kind = next(kind for kind in _KINDS if any(format_suffix(path) in kind for path in found))
        splits[split] = members = [path for path in found if format_suffix(path) in kind]
        strays += [path for path in found if path not in members]
        if len(series := {_series(path): str(path.relative_to(folder)) for path in members}) > 1:
            raise InputError(
                f"In {folder}, {listing(series.values(), most=4)} could each be the {split!r} split. Name one file as "
                "the source, pick a subfolder with --source-config, or call the files train and test."
            )
    for path in strays:
        if named[path] is None and TRAIN in splits and _has_columns_of(path, splits[TRAIN][0], options):
            raise InputError(
                f"{path} has the columns of {splits[TRAIN][0].name}, but its name says no split, so its rows would be "
                "lost. Call it test or valid, add its rows to a split's file, or move it out of the folder."
            )
    if strays:
        logger.warning(f"These files are not read: {listing(str(path.relative_to(folder)) for path in strays)}.")
    return {split: splits[split] for split in sorted(splits, key=lambda split: split != TRAIN)}


def _has_columns_of(path: Path, train: Path, options: FormatOptions) -> bool:
    def columns(file: Path) -> set[str]:
        return set(map(plain_name, next(iter(read_tables([file], options, limit=1).values())).column_names))

    try:
        return format_suffix(path) == format_suffix(train) and columns(path) >= columns(train)
    except InputError:
        return False


def _series(path: Path) -> Path:
    """What the shards of one table have in common: their path, less an ending such as `-00001-of-00004`."""
    name = re.sub(r"(^|[-_. ])\d+([-_.](of|snappy|zstd|gz|[0-9a-f]+))*$", "", stem(path).lower())
    return path.with_name(re.sub(r"\W+", "_", name).strip("_") or "data")


def read_file_per_voter(paths: list[Path], options: FormatOptions, *, is_asked: bool) -> Dataset | None:
    """All votes in one table. Unless its rows say who voted, a file's name is their `annotator`.

    None if the files are anything else than several voters' answers.
    """
    if len(paths) < 2 or len({(path.parent, format_suffix(path)) for path in paths}) > 1:
        return None
    if format_suffix(paths[0]) in (*PARQUET, *MATLAB) or any(split_named(stem(path)) == TRAIN for path in paths):
        return None
    # doccano writes an empty file for a member who confirmed nothing.
    if not (paths := [path for path in paths if path.stat().st_size > 2]):
        return None
    first = next(iter(read_file(paths[0], options).values()))
    tool = recognise(Table(Dataset(first, fingerprint=files_key(paths[:1], options)), RoleOptions(), None, None))
    is_doccano = doccano.has_its_columns(first.column_names)
    is_export = tool is not None and tool.names_voters
    if not (is_export or is_doccano or (is_asked and _has_answers(first))):
        return None
    tables = [first, *(next(iter(read_file(path, options).values())) for path in paths[1:])]
    voter = first_column(VOTER_NAMES, first.column_names)
    if is_export or voter:
        if any(split_named(stem(path)) for path in paths) or not all(_shares_columns(each, first) for each in tables):
            return None
        logger.info(f"The {len(tables):,} files are read as one table.")
        if voter and _are_separate_accounts(tables, voter):
            tables = [
                _signed(table.drop_columns(voter), voter, path) for table, path in zip(tables, paths, strict=True)
            ]
    else:
        if not all(map(_has_answers, tables)) or not (is_doccano or _share_items(tables)):
            return None
        logger.info(f"Each of the {len(tables):,} files is read as one annotator's answers.")
        tables = [_signed(table, "annotator", path) for table, path in zip(tables, paths, strict=True)]
    return Dataset(join_tables(tables), fingerprint=digest(files_key(paths, options), *map(stem, paths)))


def _item_of(table: pa.Table) -> str | None:
    return first_column((*ITEM_NAMES, "text"), table.column_names)


def _has_answers(table: pa.Table) -> bool:
    return bool(_item_of(table) and first_column((*ANSWER_NAMES, "cats"), table.column_names))


def _shares_columns(table: pa.Table, first: pa.Table) -> bool:
    """A tool leaves out a column that no row of the file fills."""
    names, usual = set(table.column_names), set(first.column_names)
    return 4 * len(names & usual) > 3 * len(names | usual)


def _share_items(tables: list[pa.Table]) -> bool:
    """By their ids or, as each voter's copy may number them its own way, by their texts."""
    for names in (ITEM_NAMES, ["text"]):
        columns = [table[name] for table in tables if (name := first_column(names, table.column_names))]
        items = [pc.unique(as_text(column)) for column in columns]
        if items and len(pc.unique(pa.concat_arrays(items))) < (1 if names is ITEM_NAMES else 0.6) * sum(
            map(len, items)
        ):
            return True
    return False


def _are_separate_accounts(tables: list[pa.Table], voter: str) -> bool:
    """Where everyone runs a tool of their own, each is its user 1. Exports of one account start alike."""
    if any(voter not in table.column_names for table in tables):
        return False
    users = {str(user) for table in tables for user in pc.unique(as_text(table[voter])).to_pylist()}
    starts = {str(table.drop_columns(PLACE).slice(0, 1).to_pylist()) for table in tables}
    return len(users) == 1 and len(starts) == len(tables) and _share_items(tables)


def _signed(table: pa.Table, column: str, path: Path) -> pa.Table:
    return table.append_column(column, pa.repeat(stem(path), len(table)))
