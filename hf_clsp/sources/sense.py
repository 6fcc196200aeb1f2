"""Without a class list, any spelling could become a class. Refuse those that show a cell was not understood."""

import re

import numpy as np

from hf_clsp.core.errors import InputError, option
from hf_clsp.core.names import fold
from hf_clsp.sources.labels import Labels, Spelling

# An object's key, a printed array, or a list inside another text.
_CODE = re.compile(r"""['"]\s*:\s*[\d\['"{]|\w\(\[|\[\s*['"]|['"]\s*[\]}]|^\{.*:.*\}$""")
_WITH_SCORE = re.compile(r".+[:=(]\s*0?\.\d+\)?")
_SENTENCE = re.compile(r"(\S+\s){4,}\S+[.!?]")


def refuse_suspect_classes(columns: list[Labels]) -> None:
    uses: dict[str, int] = {}
    for labels in columns:
        for spelling, count in zip(labels.spellings, np.bincount(labels.codes).tolist(), strict=True):
            uses[fold(str(spelling))] = uses.get(fold(str(spelling)), 0) + count
    for labels in columns:
        for code, spelling in enumerate(labels.spellings):
            if doubt := _doubt(spelling, uses, is_vote=labels.voters is not None):
                raise InputError(
                    f"{labels.first_use(code)} holds {spelling!r:.80}, {doubt}. If it is a class, list all classes "
                    f"with {option('classes')}."
                )


def _doubt(spelling: Spelling, uses: dict[str, int], *, is_vote: bool) -> str | None:
    if not isinstance(spelling, str):
        is_measure = isinstance(spelling, float) and not spelling.is_integer()
        is_measure = is_measure and not (1 < abs(spelling) < np.inf and round(spelling, 3) == spelling)
        return "which looks like a score or a measurement, not a class" if is_measure else None
    # An interval such as `[0, 5)` opens and closes with different brackets.
    opened, closed = (sum(map(spelling.count, brackets)) for brackets in ("([{", ")]}"))
    if _CODE.search(spelling) or (opened != closed and re.search(r"[\[\]{}]|\w\(", spelling)):
        return "which looks like a piece of a list or an object that could not be read"
    if _WITH_SCORE.fullmatch(spelling):
        return 'which looks like a label with a score. Write scores as an object, such as {"cat": 0.7}'
    if is_vote and uses[fold(spelling)] == 1 and _SENTENCE.fullmatch(spelling):
        return "which looks like a sentence. With a class list, --skip-unknown-labels reads it as no vote"
    pieces = re.split(r"[,#/+]| or ", spelling) if is_vote else ()
    if len(pieces) > 1 and all(fold(piece) in uses for piece in pieces):
        return f"which could be several labels. Say what stands between them with {option('separator')}"
    return None
