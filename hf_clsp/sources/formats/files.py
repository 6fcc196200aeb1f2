"""Tell a file's format by its name, and hand it to that format's reader."""

import json
from pathlib import Path

import pyarrow as pa

from hf_clsp.core.arrow_types import is_number, is_text
from hf_clsp.core.errors import InputError
from hf_clsp.core.numbers import as_text
from hf_clsp.sources.formats.arrays import read_array_table
from hf_clsp.sources.formats.delimited import read_delimited
from hf_clsp.sources.formats.json_rows import read_json
from hf_clsp.sources.formats.options import FormatOptions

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
