"""Read data files as splits, each by the reader of its format."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from datasets import Dataset, Value

from hf_clsp.core.arrow_types import is_number, is_text
from hf_clsp.core.columns import SOURCE_ROW, SPLIT, TRAIN, find_column
from hf_clsp.core.digests import digest, file_digest
from hf_clsp.core.errors import InputError, cell
from hf_clsp.core.numbers import as_text
from hf_clsp.dataset.tables import Splits, arrow_column, column_type, one_column, with_columns
from hf_clsp.sources import files
from hf_clsp.sources.formats.arrays import read_array_table
from hf_clsp.sources.formats.delimited import read_delimited
from hf_clsp.sources.formats.json_rows import read_json
from hf_clsp.sources.formats.parquet import read_parquet
from hf_clsp.sources.options import FormatOptions
from hf_clsp.sources.source import places_of

PARQUET = (".parquet", ".parq", ".pq")
DELIMITED = (".csv", ".tsv", ".tab")
JSON_LINES = (".jsonl", ".ndjson", ".manifest")
JSON = (".json", *JSON_LINES)
WORKBOOK = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
MATLAB = (".mat",)
NUMPY = (".npy",)


def format_suffix(path: Path) -> str:
    """`.csv`, for `pets.csv` and for `pets.CSV.gz`."""
    return _without_gz(path).suffix.lower()


def stem(path: Path) -> str:
    return _without_gz(path).stem


def read_file(path: Path, options: FormatOptions, sheet: str | None = None) -> dict[str | None, pa.Table]:
    """The file's table, under None; or, if it names splits by sheet or by key, a table under each split."""
    suffix = format_suffix(path)
    if suffix in JSON:
        return read_json(path, options, is_lines=suffix in JSON_LINES)
    if suffix in WORKBOOK:
        from hf_clsp.sources.formats.excel import read_workbook

        return read_workbook(path, options, sheet)
    if suffix in (*DELIMITED, ".txt"):
        return {None: read_delimited(path, options)}
    if suffix in NUMPY:
        return {None: read_array_table(path)}
    raise InputError(
        f"Cannot read {path}: its name does not end like a known format. Give one CSV, TSV, JSON, JSON Lines, Excel, "
        "Parquet, .npy or .mat file, a folder, or a zip or tar archive."
    )


def join_tables(tables: list[pa.Table]) -> pa.Table:
    """One table's rows after another's. A column whose types do not agree becomes text, so that no cell changes."""
    for name in dict.fromkeys(name for table in tables for name in table.column_names) if len(tables) > 1 else ():
        having = {place: table[name] for place, table in enumerate(tables) if name in table.column_names}
        kinds = {column.type for column in having.values() if column.null_count < len(column)}
        agree = _can_join(kinds)
        for place, column in having.items():
            if column.null_count == len(column):
                column = pa.nulls(len(column))
            elif not agree:
                column = as_text(column) if is_text(column.type) or is_number(column.type) else _as_json(column)
            tables = [*tables[:place], _with_column(tables[place], name, column), *tables[place + 1 :]]
    return pa.concat_tables(tables, promote_options="permissive")


def _without_gz(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def _can_join(kinds: set[pa.DataType]) -> bool:
    if len(kinds) < 2 or not all(map(pa.types.is_nested, kinds)):
        return len(kinds) < 2
    try:
        pa.unify_schemas([pa.schema({"column": kind}) for kind in kinds], promote_options="permissive")
    except pa.ArrowException:
        return False
    return True


def _as_json(column: pa.ChunkedArray) -> pa.Array:
    values = column.to_pylist()
    return pa.array([None if value is None else json.dumps(value, ensure_ascii=False) for value in values], pa.string())


def _with_column(table: pa.Table, name: str, column: pa.Array) -> pa.Table:
    return table.set_column(table.schema.get_field_index(name), name, column)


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
