"""Read a description of each class, from a file or a mapping."""

import re
from collections.abc import Mapping
from pathlib import Path

import yaml

from hf_clsp.core.columns import first_column
from hf_clsp.core.errors import PLACE, InputError, cause, listing
from hf_clsp.core.names import Spellings
from hf_clsp.runtime.messages import logger
from hf_clsp.sources.formats.text import read_text
from hf_clsp.sources.options import FormatOptions
from hf_clsp.sources.tables import format_suffix, read_file

_MOST_BYTES = 10_000_000
_NAME_COLUMNS = ("class", "class_name", "label", "category", "intent", "name")
_DESCRIPTION_COLUMNS = ("description", "definition", "text", "meaning")
_FORM = "Give a table with the columns `class` and `description`, or a text file with lines `name: description`."

Pairs = list[tuple[object, object]]


def read_class_descriptions(given: str | Path | Mapping[str, str], classes: list[str]) -> dict[str, str]:
    """By class name, for the classes that have one."""
    spellings = Spellings(classes)
    pairs: Pairs
    if isinstance(given, Mapping):
        origin, pairs = "The class descriptions", list(given.items())
    elif isinstance(given, str | Path):
        origin, pairs = str(given), _pairs_in(Path(given).expanduser(), spellings)
    else:
        raise InputError(f"Class descriptions must be a file or a dict by class name, not {type(given).__name__}.")

    found: dict[str, str] = {}
    for name, description in pairs:
        if (number := spellings.number_of(str(name))) is None:
            raise InputError(f"{origin}: {name!r:.60} is not one of the classes ({listing(classes)}). Correct it.")
        if classes[number] in found:
            raise InputError(f"{origin}: class {classes[number]!r} is described twice. Keep one description.")
        if not isinstance(description, str | None):
            raise InputError(f"{origin}: the description of {classes[number]!r} is not a text. {_FORM}")
        found[classes[number]] = " ".join((description or "").split())
    if not (described := {name: text for name, text in found.items() if text}):
        raise InputError(f"{origin}: no class is described. {_FORM}")
    if lacking := [name for name in classes if name not in described]:
        logger.warning(f"These classes have no description, so their names are used: {listing(lacking)}.")
    return described


def _pairs_in(path: Path, spellings: Spellings) -> Pairs:
    if not path.is_file():
        raise InputError(f"There is no file {path} with class descriptions.")
    if path.stat().st_size > _MOST_BYTES:
        raise InputError(f"{path} is too large for class descriptions: the limit is {_MOST_BYTES // 10**6} MB.")
    suffix = format_suffix(path)
    if suffix in (".txt", ".md", ""):
        return _pairs_in_lines(path, spellings)
    if suffix in (".json", ".yaml", ".yml"):
        try:
            # This loader keeps `no` and `1.10` as they are written. JSON is YAML, except for its tabs.
            content = yaml.load(read_text(path).replace("\t", " "), yaml.BaseLoader)
        except (yaml.YAMLError, RecursionError) as error:
            raise InputError(f"Cannot read {path}: {cause(error)}. {_FORM}") from error
        if isinstance(content, dict):
            return list(content.items())
    return _pairs_in_table(path, spellings)


def _pairs_in_lines(path: Path, spellings: Spellings) -> Pairs:
    """A name may itself hold a separator, so each one in the line is tried."""
    lines = [line.strip() for line in read_text(path).splitlines() if line.strip()]

    def pair(line: str) -> tuple[str, str] | None:
        cuts = ((line[: cut.start()], line[cut.end() :]) for cut in re.finditer(r"[:\t=,;]| - |$", line[:300]))
        return next((cut for cut in cuts if spellings.number_of(cut[0]) is not None), None)

    pairs = [pair(line) for line in lines]
    if not any(pairs) and len(lines) == len(spellings.classes):
        logger.warning(f"{path.name} names no class, so its lines are taken in the order {listing(spellings.classes)}.")
        return list(zip(spellings.classes, lines, strict=True))
    if None in pairs:
        line = lines[pairs.index(None)]
        raise InputError(f"{path}: the line {line!r:.80} starts with no class ({listing(spellings.classes)}). {_FORM}")
    return [each for each in pairs if each]


def _pairs_in_table(path: Path, spellings: Spellings) -> Pairs:
    options = FormatOptions(set_names=frozenset(_DESCRIPTION_COLUMNS), known_names=frozenset(_NAME_COLUMNS))
    table = next(iter(read_file(path, options).values()))
    columns = [name for name in table.column_names if name != PLACE]
    names, texts = first_column(_NAME_COLUMNS, columns), first_column(_DESCRIPTION_COLUMNS, columns)
    first_line: Pairs = []
    if names is None or texts is None:
        if len(columns) != 2:
            raise InputError(f"{path} has the columns {listing(columns)}. {_FORM}")
        names, texts = columns
        # A file without a header has its first class in that place.
        first_line = [] if spellings.number_of(names) is None else [(names, texts)]
    return first_line + list(zip(table[names].to_pylist(), table[texts].to_pylist(), strict=True))
