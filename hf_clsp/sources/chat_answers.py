"""Read what a chat model wrote, whether it stands in a file or has just arrived."""

import re
from collections.abc import Callable
from contextlib import suppress

from hf_clsp.core.names import Spellings, tidy
from hf_clsp.sources.labels import Spelling
from hf_clsp.sources.meanings import names_meant_by
from hf_clsp.sources.ways.columns import MODEL
from hf_clsp.sources.ways.nested import Nested, NotUnderstood, keys_of, parsed

_LISTED = re.compile(r"\s*([-*•]|\d+[.)]) ")


def labels_in(text: str) -> list[Spelling]:
    """Those of a bare answer, a list or an object, after any reasoning and inside any block of code."""
    answer = parsed(re.sub(r"\A```\w*\n|\n```\Z", "", text.rpartition("</think>")[2].strip()))
    if isinstance(answer, dict) and not keys_of(answer) and len(answer) == 1:
        answer = next(iter(answer.values()))
    return [vote.label for vote in Nested(MODEL)(answer, MODEL)]


def classes_in(classes: list[str]) -> Callable[[str], list[int]]:
    """A reader of the classes that an answer names. A sentence that mentions one, as a refusal may, names none."""
    spellings, meant_by = Spellings(classes), names_meant_by(classes)

    def numbers(label: str) -> list[int | None]:
        exact = spellings.number_of(label)
        return [exact] if exact is not None else [spellings.number_of(name) for name in meant_by(tidy(label))]

    def named(text: str) -> list[int]:
        with suppress(NotUnderstood, RecursionError):
            labels = [text] if text in classes else [str(each) for each in labels_in(text) if each is not None]
            return sorted({number for label in labels for number in numbers(label) if number is not None})
        return []

    def read(answer: str) -> list[int]:
        if whole := named(answer):
            return whole
        # Beside its reasons, an answer may have a line of its own. A list only says what was considered.
        lines = [line for line in answer.rpartition("</think>")[2].splitlines() if not _LISTED.match(line)]
        alone = {tuple(found) for line in lines if (found := named(line))}
        return list(alone.pop()) if len(alone) == 1 else []

    return read
