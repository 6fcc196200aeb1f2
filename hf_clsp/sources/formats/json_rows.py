"""JSON and JSON Lines files."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from hf_clsp.core.columns import TEXT_NAMES, plain_name
from hf_clsp.core.errors import PLACE, InputError, listing
from hf_clsp.runtime.messages import logger
from hf_clsp.sources.files import splits_among
from hf_clsp.sources.formats.grid import MOST_COLUMNS
from hf_clsp.sources.formats.text import read_text
from hf_clsp.sources.options import FormatOptions

# The column for rows that are a list or a single value, and so have no keys of their own.
VALUES = "values"
MOST_NESTING = 32
# Arrow gives each row a place for every key, so objects keyed by annotator would cost rows × annotators.
_MOST_NESTED_KEYS = 256
_VALUE_START = re.compile(r"\S")


def read_json(path: Path, options: FormatOptions, *, is_lines: bool = False) -> dict[str | None, pa.Table]:
    """Records, one per line, in a list or under their ids; or columns; or any of these under each split's name."""
    lines, values = [], []
    for line, value in _values(read_text(path, options.encoding), path):
        lines.append(line)
        values.append(value)
    if len(values) != 1:
        return {None: _table(values, path, lines)}
    if isinstance(content := values[0], dict):
        if splits := splits_among([key for key, value in content.items() if _may_be_table(value)], path):
            _log_unread_keys(content, splits.values(), path)
            return {split: _table(_records(content[key], path, options), path) for split, key in splits.items()}
        if is_lines and _has_name(content, options.known_names) and not _are_columns(content):
            return {None: _table(values, path, lines)}
    return {None: _table(_records(content, path, options), path)}


def _values(text: str, path: Path) -> Iterator[tuple[int, Any]]:
    """Each value, and the line on which it starts."""

    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(found := dict(pairs)) < len(pairs):
            key = Counter(key for key, _ in pairs).most_common(1)[0][0]
            raise InputError(f"An object in {path} has the key {key!r} twice, so one value would be lost. Rename one.")
        return found

    # The check is slow, so only an object that may hold all the rows gets it.
    plain, checking = json.JSONDecoder(), json.JSONDecoder(object_pairs_hook=without_repeats)
    line, counted, position = 1, 0, 0
    while start := _VALUE_START.search(text, position):
        line, counted = line + text.count("\n", counted, start.start()), start.start()
        try:
            value, position = (checking if not position and start[0] == "{" else plain).raw_decode(text, counted)
        except InputError:
            raise
        except json.JSONDecodeError as error:
            raise InputError(
                f"Line {error.lineno} of {path} is not valid JSON at column {error.colno} ({error.msg}). Look there "
                "for a comment or an extra comma, and check that the file is complete."
            ) from error
        except (RecursionError, ValueError) as error:
            raise InputError(f"{path} nests values more than {MOST_NESTING} deep, or holds a huge number.") from error
        yield line, value


def _records(content: Any, path: Path, options: FormatOptions) -> Any:
    """The rows that one JSON value holds."""
    if not isinstance(content, dict) or not content:
        return content
    if isinstance(content.get("columns"), list) and _is_list_of(list, content.get("data")):
        return [dict(zip(content["columns"], row, strict=False)) for row in content["data"]]
    if _all_are(dict, content.values()):
        return _from_objects(content, options)
    # Label Studio keeps a task's text in `data`.
    is_about_rows = _has_name(content, {*options.set_names, *TEXT_NAMES}) or isinstance(content.get("data"), dict)
    holders = [key for key, value in content.items() if _is_list_of(dict, value)]
    if len(holders) == 1 and not is_about_rows:
        _log_unread_keys(content, holders, path)
        return content[holders[0]]
    has_names = _has_name(content, options.known_names)
    if _are_columns(content) and (has_names or len(content) <= len(next(iter(content.values())))):
        return [dict(zip(content, row, strict=True)) for row in zip(*content.values(), strict=True)]
    if has_names or any(isinstance(value, dict) for value in content.values()):
        return [content]
    logger.info(f"Each key in {path.name} is read as a row's id, and its value goes to the column {VALUES!r}.")
    return [{"id": key, VALUES: value} for key, value in content.items()]


def _from_objects(content: dict[str, dict[str, Any]], options: FormatOptions) -> list[dict[str, Any]]:
    """pandas writes {column: {row: value}}, and people write {id: record}."""
    inner = dict.fromkeys(key for record in content.values() for key in record)
    is_numbered = all(map(str.isdecimal, inner))
    is_full = all(len(record) == len(inner) for record in content.values())
    if not _has_name(inner, options.known_names) and (
        _has_name(content, options.known_names) or (is_numbered and is_full)
    ):
        by_row = {row: {name: column.get(row) for name, column in content.items()} for row in inner}
        if is_numbered:
            return list(by_row.values())
        content, inner = by_row, dict.fromkeys(content)
    name = next(name for name in ("id", "key", "json_key") if name not in map(plain_name, inner))
    return [{name: key} | record for key, record in content.items()]


def _table(records: Any, path: Path, lines: list[int] | None = None) -> pa.Table:
    if _is_list_of(list, records):
        records = [{VALUES: values} for values in records]
    if not isinstance(records, list) or not any(records) or not _all_are(dict | None, records):
        raise InputError(f'{path} holds no records. Write one object per row, as in {{"candidates": ["cat", "dog"]}}.')
    unit, numbers = ("line", lines) if lines else ("record", range(1, len(records) + 1))
    places = [f"{unit} {number} of {path.name}" for number, record in zip(numbers, records, strict=True) if record]
    if empty := len(records) - len(places):
        logger.warning(f"Skipped {empty:,} empty record{'s' * (empty > 1)} in {path.name}.")
        records = list(filter(None, records))
    names = list(dict.fromkeys(name for record in records for name in record))
    if len(names) > MOST_COLUMNS:
        raise InputError(
            f"The records of {path} have {len(names):,} different keys, and the limit is {MOST_COLUMNS:,}."
        )
    columns = {str(name): _column([record.get(name) for record in records], name, path) for name in names}
    return pa.table(columns | {PLACE: places})


def _column(values: list[Any], name: str, path: Path) -> pa.Array:
    """Values that share no Arrow type, such as "cat" beside ["cat", "dog"], become what a CSV file's cells would be."""
    try:
        if _can_be_stored(kind := pa.infer_type(values), name, path):
            if pa.types.is_struct(kind):
                # The keys may be classes, and pyarrow before version 24 would sort them.
                kind = pa.struct(map(kind.field, dict.fromkeys(key for value in values for key in value or ())))
            return pa.array(values, kind)
    except (pa.ArrowException, OverflowError, UnicodeEncodeError):
        pass
    return pa.array(map(_cell_text, values), pa.string())


def _can_be_stored(kind: pa.DataType, name: str, path: Path) -> bool:
    kinds = [kind]
    for _ in range(MOST_NESTING + 1):
        # Parquet cannot store an object that never has a key.
        if any(pa.types.is_struct(each) and not 0 < each.num_fields <= _MOST_NESTED_KEYS for each in kinds):
            return False
        if not (kinds := [each.field(number).type for each in kinds for number in range(each.num_fields)]):
            return True
    raise InputError(f"The key {name!r} in {path} nests values more than {MOST_NESTING} deep. Flatten it.")


def _cell_text(value: Any) -> str | None:
    # Python writes NaN for a text that pandas found missing.
    if value is None or value != value:
        return None
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text.encode(errors="replace").decode()


def _log_unread_keys(content: dict[str, Any], read: Iterable[str], path: Path) -> None:
    read = list(read)
    if unread := [key for key in content if key not in read]:
        logger.warning(f"The rows of {path.name} are read from {listing(read)}. Not read: {listing(unread)}.")


def _may_be_table(value: Any) -> bool:
    if isinstance(value, dict):
        return bool(value) and _all_are(list | dict, value.values())
    return _is_list_of(dict, value)


def _are_columns(content: dict[str, Any]) -> bool:
    return _all_are(list, content.values()) and len(set(map(len, content.values()))) == 1 < len(content)


def _has_name(keys: Iterable[str], names: Iterable[str]) -> bool:
    return not set(names).isdisjoint(map(plain_name, keys))


def _is_list_of(kind: Any, value: Any) -> bool:
    return isinstance(value, list) and bool(value) and _all_are(kind, value)


def _all_are(kind: Any, values: Iterable[Any]) -> bool:
    return all(isinstance(value, kind) for value in values)
