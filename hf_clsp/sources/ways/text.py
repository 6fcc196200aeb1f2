"""Sets written as text: `cat|dog`, `cat; dog`, `cat, dog`, `['cat', 'dog']`, `0 3 5`."""

import ast
import json
import re
import warnings
from collections.abc import Collection

import pyarrow as pa
import pyarrow.compute as pc

from hf_clsp.core.errors import InputError, cell, option
from hf_clsp.core.names import fold, is_class_number, tidy
from hf_clsp.sources.meanings import paths_in

# The last three are the semicolon and the two commas of Chinese and Japanese.
_SEPARATORS = "|;,\n\uff1b\uff0c\u3001"
_SPACE = " "
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_NUMPY_SCALAR = re.compile(rf"np\.\w+\(({_QUOTED}|[^()]*)\)")
_LIST_ITEM = re.compile(rf"({_QUOTED})|([^,\s][^,]*)")
_NUMBERS = re.compile(r"[-\d.\s]+")
_OBJECT = re.compile(rf"[\[\s]*\{{\s*({_QUOTED}|\w+)\s*:")
_PRINTED_ARRAY = re.compile(r"(?:tensor|array|frozenset|set)\(\s*([\[{].*?[\]}]|\d+)\s*(?:,\s*\w+=.*)?\)", re.DOTALL)
_BRACKETED_NAME = re.compile(r"""\[[^\]\['"]*\]\s*[|;,]|[|;,]\s*\[[^\]\['"]*\]\s*(?:[|;,]|$)""")


def split_sets(
    column: pa.ChunkedArray,
    name: str,
    split: str,
    *,
    known: Collection[str],
    is_complete: bool,
    separator: str | None,
    is_one_answer: bool = False,
) -> pa.Array:
    """A list of labels for each text. `known` class names settle doubts; with `is_complete` there are no others.

    One voter's answer seldom names several labels, so there a space or a slash is part of a name.
    """
    distinct = pc.unique(column.drop_null())
    texts = [text.strip() for text in distinct.to_pylist()]
    known = set(map(fold, known))
    if record := next((text for text in texts if _OBJECT.match(text) and fold(text) not in known), None):
        raise InputError(
            f"{cell(name, split, _row_of(record, column))} holds the object {record!r:.80}, where labels are needed. "
            "If the column holds votes, give --votes. If it holds a model's scores, name it with --scores-column."
        )
    # Beside `[UNK]|cat`, a lone `[UNK]` is a name too.
    has_brackets = any(_BRACKETED_NAME.search(text) for text in texts if "[" in text)
    lists = [None if fold(text) in known or (has_brackets and text[:1] == "[") else _as_list(text) for text in texts]
    plain = [text for text, parsed in zip(texts, lists, strict=True) if parsed is None]
    try:
        if separator:
            marks = [_SPACE if separator == "space" else separator]
        else:
            marks = _separators_in_answers(plain, known) if is_one_answer else _separators(plain, known, is_complete)
    except _Ambiguous as doubt:
        raise InputError(
            f"{cell(name, split, _row_of(doubt.text, column))} holds {doubt.text!r}, and {doubt.reason}. Say what "
            f"stands between labels with {option('separator')}: '|', ';', ',', '/' or 'space'."
        ) from None
    pattern = re.compile("|".join(r"\s+" if mark == _SPACE else re.escape(mark) for mark in marks) or r"(?!)")
    sets = [
        parsed if parsed is not None else [text] if fold(text) in known else pattern.split(text)
        for text, parsed in zip(texts, lists, strict=True)
    ]
    return pa.array(sets, pa.list_(pa.string())).take(pc.index_in(column, distinct))


class _Ambiguous(Exception):
    def __init__(self, text: str, reason: str) -> None:
        self.text, self.reason = text, reason


def _row_of(text: str, column: pa.ChunkedArray) -> int:
    return max(int(pc.index(pc.utf8_trim_whitespace(column), text).as_py()), 0)


def _as_list(text: str) -> list[str] | None:
    """The items of a Python, JSON or NumPy list. `literal_eval` would join NumPy's `['cat' 'dog']` into one."""
    if text == "set()":
        return []
    if printed := _PRINTED_ARRAY.fullmatch(text):
        text = f"[{printed[1].strip('[]{}')}]"
    if text[:1] + text[-1:] not in ("[]", "{}", "()") or (text[0] == "(" and ")" in text[1:-1] and "np." not in text):
        return None
    inner = _NUMPY_SCALAR.sub(r"\1", text[1:-1])
    if _NUMBERS.fullmatch(inner):
        return inner.split()
    items: list[str] = []
    for quoted, bare in _LIST_ITEM.findall(inner):
        items += [_unquote(quoted)] if quoted else [] if bare.strip() == "None" else re.split("[|;]", bare)
    return items


def _unquote(quoted: str) -> str:
    if "\\" not in quoted:
        return quoted[1:-1]
    try:
        with warnings.catch_warnings(action="ignore"):
            return json.loads(quoted) if quoted[0] == '"' else ast.literal_eval(quoted)
    except (SyntaxError, ValueError):
        return quoted[1:-1]


def _separators_in_answers(texts: list[str], known: set[str]) -> list[str]:
    """A comma separates only if, wherever it stands, the labels on both sides also occur without it."""
    texts = [text for text in texts if fold(text) not in known]
    alone = known | {fold(piece) for text in texts for piece in re.split("[|;\n]", text)}
    pieces = {fold(piece) for text in texts if "," in text for piece in re.split("[|;,\n]", text)}
    return ["|", ";", "\n", *([","] if pieces <= alone else [])]


def _separators(texts: list[str], known: set[str], is_complete: bool) -> list[str]:
    """People mix separators, but a comma can also be part of a name, and so can a space."""
    texts = [text for text in texts if fold(text) not in known]
    if unclosed := next((text for text in texts if re.fullmatch(r"""\[\s*['"\d][^\]]*""", text)), None):
        raise _Ambiguous(unclosed, "that looks like a list that was cut short")
    in_use = [mark for mark in _SEPARATORS if any(mark in text for text in texts)]
    marks = [mark for mark in in_use if not any(mark in name for name in known)]
    if in_use and not marks:
        text = next(text for text in texts if in_use[0] in text)
        if is_complete:
            return []
        raise _Ambiguous(text, f"{in_use[0]!r} is also part of some true labels")
    if not marks and paths_in([*texts, *known]):
        return []
    if not marks:
        whole = known | set(map(fold, texts))
        for text in () if is_complete else texts:
            pieces = re.split(r"[/+&#]| or ", text)
            if len(pieces) > 1 and all(pieces) and (whole & set(map(fold, pieces)) or re.search(r"\w#[^\W\d]", text)):
                raise _Ambiguous(text, "that could be one label or several")
        return [_SPACE] if _spaces_separate(texts, known, is_complete) else []
    if len(marks) > 1 and not is_complete:
        pattern = re.compile(f"[{re.escape(''.join(marks))}]")
        for suspect in marks[1:]:
            # A name such as `Smith, John` gives itself away: a half of it occurs nowhere else.
            elsewhere = known | {fold(piece) for text in texts if suspect not in text for piece in pattern.split(text)}
            with_it = [text for text in texts if suspect in text.strip(_SEPARATORS + _SPACE)]
            halves = {
                fold(piece)
                for text in with_it
                for part in text.split(marks[0])
                if suspect in part
                for piece in pattern.split(part)
            }
            if with_it and not halves - {""} <= elsewhere:
                raise _Ambiguous(
                    with_it[0], f"{suspect!r} could be part of a name, as {marks[0]!r} separates labels too"
                )
    return marks


def _spaces_separate(texts: list[str], known: set[str], is_complete: bool) -> bool:
    phrases = {text: [fold(word) for word in text.split()] for text in texts if len(text.split()) > 1}
    words = [word for phrase in phrases.values() for word in set(phrase)]
    if not phrases or all(is_class_number(tidy(word)) for word in words):
        return bool(phrases)
    if known and not any(_SPACE in name for name in known) and known & set(words):
        return True
    whole = {fold(text) for text in texts if text not in phrases}
    if is_complete or (len(set(words)) == len(words) and not whole & set(words)):
        return False
    raise _Ambiguous(next(iter(phrases)), "that could be one label or several")
