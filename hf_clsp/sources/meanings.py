"""Spellings that stand for other classes than they say: `**cat**`, `cat|dog`, and `animal` above `animal / dog`."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from functools import partial

import numpy as np

from hf_clsp.core.names import fold, tidy
from hf_clsp.core.votes import NO_VOTER
from hf_clsp.sources.labels import Labels

# By spelling: the classes of which it means one. Other spellings mean themselves.
Meanings = dict[str, list[str]]
Steps = tuple[str, ...]

# Between the steps of a path that a tool gives as a list. A step may itself hold a slash.
STEP = " ▸ "
# Beside `animal / other`, these are classes of their own. Any other name is the leaf that it spells.
_CATCH_ALLS = ("other", "others", "none", "unknown", "misc", "general")
_TYPED_STEP = re.compile(r"\s*(?:/|::|-?>|→)\s*")
_PREAMBLE = re.compile(
    r"(\d\d?[.)]|\(?[a-z]\)|[-•]) |(the )?(final |correct |predicted )?"
    r"(label|answer|category|class|classification|output|prediction|intent|sentiment|topic)[* ]*(:| is:? )[* ]*",
    re.IGNORECASE,
)
_WRAPPED = re.compile(r"""[*`"'“”„«»‘’]+ ?(.*?\w.*?) ?[*`"'“”„«»‘’]+\.?|<\w+> ?(.+?) ?</\w+>|(.*\w)!""")  # noqa: RUF001


def find_meanings(columns: list[Labels], listed: list[str] | None, separator: str | None = None) -> Meanings:
    """A name in the class list always means itself. Only votes are taken to be carelessly spelled."""
    columns = sorted(columns, key=lambda labels: labels.are_votes)
    spellings = list(dict.fromkeys(each for labels in columns for each in labels.spellings if isinstance(each, str)))
    answers = [each for labels in columns if labels.are_votes for each in labels.spellings if isinstance(each, str)]
    names = listed or [str(each) for labels in columns for each in labels.spellings]
    known = {_loosely(name): name for name in reversed(names)}
    # `**cat**` beside `cat` shows that such marks are no part of any name.
    if not listed and any((bare := _undressed(each)) != each and _loosely(bare) in known for each in answers):
        known = {_loosely(bare): bare for bare in map(_undressed, answers)} | known
    stated = listed or [str(each) for labels in columns if not labels.are_votes for each in labels.spellings]
    classes = set(map(fold, stated))
    named = {each: [each] for each in spellings}
    named |= {each: _named_in(each, known, separator) for each in answers if fold(each) not in classes}
    below = _classes_below(list(dict.fromkeys(name for names in named.values() for name in names)), listed)
    meanings = {each: [leaf for name in names for leaf in below.get(name, [name])] for each, names in named.items()}
    return {each: list(dict.fromkeys(names)) for each, names in meanings.items() if names != [each]}


def names_meant_by(classes: list[str]) -> Callable[[str], list[str]]:
    """For one answer at a time, where the classes are known."""
    return partial(_named_in, known={_loosely(name): name for name in reversed(classes)}, separator=None)


def as_meant(labels: Labels, meanings: Meanings) -> Labels:
    """With a label for each class that is meant. Such labels share a probability equally."""
    if meanings.keys().isdisjoint(labels.spellings):
        return labels
    labels = _without_ancestors(labels, meanings)
    meant = [meanings.get(each, [each]) if isinstance(each, str) else [each] for each in labels.spellings]
    code_of = {name: code for code, name in enumerate(dict.fromkeys(name for names in meant for name in names))}
    lengths = np.array(list(map(len, meant)))
    sizes = lengths[labels.codes]
    places = np.repeat(np.arange(len(sizes)), sizes)
    ranks = np.arange(len(places)) - (sizes.cumsum() - sizes)[places]
    codes = np.array([code_of[name] for names in meant for name in names])
    result = replace(
        labels.at(places), codes=codes[(lengths.cumsum() - lengths)[labels.codes[places]] + ranks], spellings=[*code_of]
    )
    if result.scores is None or result.voters is None:
        return result
    return replace(result, scores=np.where(result.scores > 0, result.scores / sizes[places], result.scores))


def paths_in(names: Collection[str]) -> dict[str, Steps]:
    """The names that are paths in a tree of classes. Neither `AC/DC` is one, nor `cat / dog` beside `dog`."""
    if given := {name: tuple(name.split(STEP)) for name in names if STEP in name}:
        return given | {name: tuple(name.split(" / ")) for name in names if " / " in name and name not in given}
    typed = {name: tuple(_TYPED_STEP.split(name)) for name in names if any(map(str.isalpha, name))}
    typed = {name: steps for name, steps in typed.items() if len(steps) > 1 and all(steps)}
    alone, parents = set(map(fold, names)), Counter(steps[:-1] for steps in set(map(_folded, typed.values())))
    is_spaced = sum(bool(re.search(r" (/|::|-?>|→) ", name)) for name in typed) > 1
    has_siblings = max(parents.values(), default=0) > 1
    are_alternatives = 2 * sum(fold(steps[-1]) in alone for steps in typed.values()) >= len(typed)
    return typed if (is_spaced or has_siblings) and not are_alternatives else {}


def _undressed(answer: str) -> str:
    """Without the emphasis, quotation marks, bullet or preamble that language models add."""
    if wrapped := _WRAPPED.fullmatch(answer):
        return _undressed(wrapped[1] or wrapped[2] or wrapped[3])
    preamble = _PREAMBLE.match(answer.lstrip("*"))
    return _undressed(rest) if preamble and (rest := answer.lstrip("*")[preamble.end() :]) else answer


def _named_in(answer: str, known: dict[str, str], separator: str | None) -> list[str]:
    """An item of a list may name several classes, as a cell may."""
    bare = _undressed(answer) if _loosely(_undressed(answer)) in known else answer
    marks = [(" " if separator == "space" else separator, any)] if separator else [("|", any), (";", all), (",", all)]
    pieces = [bare]
    for mark, suffice in marks:
        parts = [_undressed(tidy(part)) for piece in pieces for part in piece.split(mark) if part.strip()]
        if len(parts) > len(pieces) and (separator or suffice(_loosely(part) in known for part in parts)):
            pieces = parts
    # Letter case is left to the choice of the commonest spelling.
    return [piece if fold(name := known.get(_loosely(piece), piece)) == fold(piece) else name for piece in pieces]


def _loosely(name: str) -> str:
    """What `top_up`, `Top-up` and `top up` have in common."""
    return re.sub(r"(?<=[^\W\d_])[-_](?=[^\W\d_])", " ", fold(name))


def _folded(steps: Iterable[str]) -> Steps:
    return tuple(map(fold, steps))


def _classes_below(names: list[str], listed: list[str] | None) -> Meanings:
    """The classes are the tree's leaves, or those that the user lists."""
    everything = list(dict.fromkeys([*(listed or ()), *names]))
    if not (paths := paths_in(everything)):
        return {}
    steps_of = {name: _folded(paths.get(name, [name])) for name in everything}
    class_of = _listed_nodes(steps_of, listed) if listed else _leaves(steps_of, paths)
    below = defaultdict(list)
    for steps, name in class_of.items():
        for depth in range(1, len(steps)):
            below[steps[:depth]].append(name)

    def meaning(name: str, steps: Steps) -> list[str]:
        if steps in class_of:
            return [name if fold(name) == fold(class_of[steps]) else class_of[steps]]
        above = [class_of[steps[:depth]] for depth in range(len(steps), 0, -1) if steps[:depth] in class_of]
        ends_so = [each for path, each in class_of.items() if path[-1:] == steps] if steps not in below else []
        return below.get(steps) or above[:1] or (ends_so if len(ends_so) == 1 else [name.replace(STEP, " / ")])

    return {name: meaning(name, steps_of[name]) for name in names if name not in (listed or ())}


def _listed_nodes(steps_of: dict[str, Steps], listed: list[str]) -> dict[Steps, str]:
    """A list may give only the last step of a tool's path."""
    name_of = {steps_of[name]: name for name in listed}
    ends = {steps: name_of[steps[-1:]] for name, steps in steps_of.items() if STEP in name and steps[-1:] in name_of}
    return ends | name_of


def _leaves(steps_of: dict[str, Steps], paths: dict[str, Steps]) -> dict[Steps, str]:
    """A tool's paths are called by their last steps, unless two end alike."""
    parents = {steps[:depth] for steps in steps_of.values() for depth in range(1, len(steps))}
    leaves = {steps: name for name, steps in steps_of.items() if steps not in parents}
    ends = Counter(steps[-1] for steps in leaves if len(steps) > 1 or steps[0] in _CATCH_ALLS)
    are_distinct = max(ends.values(), default=1) == 1
    return {
        steps: name if STEP not in name else paths[name][-1] if are_distinct else " / ".join(paths[name])
        for steps, name in leaves.items()
    }


def _without_ancestors(labels: Labels, meanings: Meanings) -> Labels:
    """Who ticks both `animal` and `animal / dog` means the dog."""
    if labels.voters is None or all(len(meanings.get(str(each), ())) < 2 for each in labels.spellings):
        return labels
    meant = [frozenset(map(fold, meanings.get(str(each), [str(each)]))) for each in labels.spellings]
    answers = list(zip(labels.rows.tolist(), labels.voters.tolist(), labels.codes.tolist(), strict=True))
    codes_of = defaultdict(set)
    for row, voter, code in answers:
        codes_of[row, voter].add(code)
    is_kept = [
        voter == NO_VOTER or not any(meant[other] < meant[code] for other in codes_of[row, voter])
        for row, voter, code in answers
    ]
    return labels.keep(np.array(is_kept))
