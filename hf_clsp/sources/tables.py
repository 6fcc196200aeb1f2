"""Read data files of any kind as splits."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from datasets import Dataset, Value

from hf_clsp.core.arrow_types import is_text
from hf_clsp.core.columns import SOURCE_ROW, SPLIT, TRAIN, find_column
from hf_clsp.core.errors import InputError, cell
from hf_clsp.plumbing.digests import digest, file_digest
from hf_clsp.plumbing.tables import Splits, arrow_column, column_type, one_column, with_columns
from hf_clsp.sources import files
from hf_clsp.sources.formats.files import MATLAB, PARQUET, format_suffix, join_tables, read_file
from hf_clsp.sources.formats.options import FormatOptions
from hf_clsp.sources.formats.parquet import read_parquet
from hf_clsp.sources.source import places_of


def read_tables(
    paths: list[Path], options: FormatOptions, *, limit: int | None = None, split: str = TRAIN, sheet: str | None = None
) -> Splits:
    """The files of one split. A file that names splits inside, by sheet or by key, gives those."""
    suffix = format_suffix(paths[0])
    if suffix in PARQUET:
        return {split: read_parquet(paths, limit)}
    if suffix in MATLAB and len(paths) == 1:
        from hf_clsp.sources.formats.matlab import read_mat

        return {split: read_mat(paths[0])}

    parts: dict[str, list[pa.Table]] = {}
    for path in paths:
        for inner_split, table in read_file(path, options, sheet).items():
            parts.setdefault(inner_split or split, []).append(table)
    key = files_key(paths, options, sheet)
    return {name: Dataset(join_tables(tables), fingerprint=digest(key, name)) for name, tables in parts.items()}


def files_key(paths: list[Path], options: FormatOptions, sheet: str | None = None) -> str:
    # The order of a set changes from run to run.
    names = sorted(options.set_names), sorted(options.known_names)
    return digest(*map(file_digest, paths), options.delimiter, options.decimal, options.encoding, names, sheet)


def divide_by_split_column(splits: Splits) -> Splits:
    """A lone table whose `split` column says `train`, `test` and the like is taken at its word."""
    dataset = splits.get(TRAIN)
    column = find_column(SPLIT, dataset.column_names) if dataset is not None and len(splits) == 1 else None
    if dataset is None or column is None or not is_text(column_type(dataset, column)):
        return splits
    values = arrow_column(dataset, column).fill_null("")
    words = pc.unique(values)
    strays = [word for word in words.to_pylist() if not files.is_split_word(word)]
    if strays and len(words) - len(strays) < 2:
        return splits
    if strays:
        with places_of(splits):
            place = cell(column, TRAIN, pc.index(values, strays[0]).as_py())
        raise InputError(f"{place} holds {strays[0]!r}, which is no split. Write train, test or valid there.")
    of_row = np.array([files.split_named(word) for word in words.to_pylist()])[pc.index_in(values, words)]
    names = list(dict.fromkeys(of_row.tolist()))
    is_in_blocks = names[0] == TRAIN and np.sum(of_row[1:] != of_row[:-1]) == len(names) - 1
    if not is_in_blocks and SOURCE_ROW not in dataset.column_names:
        dataset = with_columns(dataset, one_column(SOURCE_ROW, pa.array(np.arange(len(dataset))), Value("int64")))
    return {name: dataset.select(np.flatnonzero(of_row == name), keep_in_memory=True) for name in names}
