"""Find and replace people's names in texts."""

import re
from collections.abc import Collection, Mapping
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

# More would outgrow the memory that RE2 gives one pattern.
_NAMES_AT_ONCE = 300
_SHORTEST_UNMISTAKABLE = 5


def is_unmistakable(name: str) -> bool:
    """`ann@example.org`, `A3F9K2` and `Ann Lee` mean the person wherever they stand. `Will` and `17` need not."""
    has_letter = any(map(str.isalpha, name))
    return "@" in name.strip("@") or (len(name) >= _SHORTEST_UNMISTAKABLE and has_letter and not name.isalpha())


def mentions(texts: pa.Array | pa.ChunkedArray, names: Collection[str]) -> np.ndarray:
    """Whether each text has one of the names as a whole word, in any letter case."""
    found, left = np.zeros(len(texts), bool), iter(names)
    while some := list(islice(left, _NAMES_AT_ONCE)):
        pattern = "|".join(re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", name) for name in some)
        matched = pc.match_substring_regex(texts, f"(^|[^a-z0-9])({pattern})($|[^a-z0-9])", ignore_case=True)
        found |= np.asarray(matched.fill_null(False))
    return found


class Replacer:
    """Puts a new name wherever an old one stands as a whole word, in any letter case."""

    def __init__(self, new_names: Mapping[str, str]) -> None:
        self.names = list(new_names)
        self._new_names = {name.lower(): new for name, new in new_names.items()}
        longest_first = "|".join(map(re.escape, sorted(new_names, key=len, reverse=True)))
        self._pattern = re.compile(f"(?<![a-z0-9])({longest_first})(?![a-z0-9])", re.IGNORECASE)

    def __call__(self, text: str) -> str:
        if not self.names:
            return text
        return self._pattern.sub(lambda match: self._new_names.get(match[0].lower(), match[0]), text)
