"""The class list, and each label's position in it."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from hf_clsp.core.columns import UNKNOWN_LABEL
from hf_clsp.core.errors import InputError, listing, option
from hf_clsp.core.names import fold, is_class_number, tidy, without_zero_decimal
from hf_clsp.core.paths import names_a_file
from hf_clsp.runtime.messages import logger
from hf_clsp.sources.formats.text import read_text
from hf_clsp.sources.labels import Labels, Spelling
from hf_clsp.sources.meanings import Meanings, as_meant, find_meanings
from hf_clsp.sources.options import ClassOptions
from hf_clsp.sources.sense import check_classes, check_spellings

MOST_CLASSES = 1_000_000
# What transformers calls the classes of a model that has no names for them.
_UNNAMED = re.compile(r"LABEL_(\d{1,9})")
_DECIMAL = re.compile(r"-?\d+\.\d+")


@dataclass(frozen=True)
class Classes:
    names: list[str]
    # Where they come from, to tell the user.
    why: str
    # The class that a bare number 0 stands for is `names[-first_number]`. With None, numbers are names.
    first_number: int | None = None
    # Whether they are only the labels that occur.
    are_found: bool = False
    # Whether `3.0` is the class `3`.
    are_whole: bool = True
    meanings: Meanings = field(default_factory=dict)

    def numbers_of(self, labels: Labels, skipped: Counter[str] | None = None) -> np.ndarray:
        """The position of each label, or -1 for none. A label outside the classes is counted in `skipped`, if given."""
        position = {name: number for number, name in enumerate(self.names)}
        folds = Counter(map(fold, self.names))
        position_of_fold = {fold(name): number for name, number in position.items() if folds[fold(name)] == 1}
        numbers, uses = np.full(len(labels.spellings), UNKNOWN_LABEL), np.bincount(labels.codes)
        for code, spelling in enumerate(_respelled(labels, self.are_whole).spellings):
            name = self._name_of(spelling, labels)
            if name is not None and (number := position.get(name, position_of_fold.get(fold(name)))) is not None:
                numbers[code] = number
            elif str(spelling) == "-1" and labels.may_be_unknown:
                continue
            elif skipped is None:
                raise InputError(f"{labels.first_use(code)} holds {self._complaint(spelling, name, labels)}")
            else:
                skipped[name or str(spelling)] += int(uses[code])
        return numbers[labels.codes]

    def _counted(self, labels: Labels) -> tuple[list[str], int | None]:
        return (labels.declared_classes, 0) if labels.declared_classes else (self.names, self.first_number)

    def _name_of(self, spelling: Spelling, labels: Labels) -> str | None:
        """None for a number that is no position."""
        names, first = self._counted(labels)
        if (unnamed := _UNNAMED.fullmatch(str(spelling))) and not self.are_found and spelling not in names:
            return names[int(unnamed[1])] if int(unnamed[1]) < len(names) else str(spelling)
        if first is None or not is_class_number(spelling) or (isinstance(spelling, str) and spelling in names):
            return str(spelling)
        return names[int(spelling) - first] if 0 <= int(spelling) - first < len(names) else None

    def _complaint(self, spelling: Spelling, name: str | None, labels: Labels) -> str:
        if name == "-1":
            return "-1, which means unknown and is no class. Remove it."
        way_out = "Correct that value, or add its class to the class list."
        if labels.voters is not None:
            way_out += f" To read such answers as no vote, give {option('skip_unknown_labels')}."
        if name is not None:
            return f"{name!r}, which is outside the classes ({listing(self.names)}). {way_out}"
        names, first = self._counted(labels)
        if int(spelling) == len(names) and not labels.declared_classes:
            way_out += " If the first class has the number 1, give --count-from 1."
        last = (first or 0) + len(names) - 1
        return f"{spelling}, which is outside the {len(names)} classes ({first} to {last}). {way_out}"


def read_class_list(classes: str | Path | Sequence[str]) -> list[str]:
    """Names given as a list, as `cat,dog,bird`, or in a file: one on each line, or as JSON, also by number."""
    if isinstance(classes, Path) or (isinstance(classes, str) and ("," not in classes or names_a_file(classes))):
        text = read_text(Path(classes).expanduser()).strip()
        try:
            content = json.loads(text) if text.startswith(("[", "{")) else text.splitlines() if "\n" in text else text
        except json.JSONDecodeError as error:
            raise InputError(
                f"{classes} is not a valid JSON list ({error.msg}). Put one class on each line."
            ) from error
        if isinstance(content, dict) and content.keys() != set(map(str, range(len(content)))):
            raise InputError(f'{classes} must number the classes from 0, as in {{"0": "cat", "1": "dog"}}.')
        classes = [content[str(number)] for number in range(len(content))] if isinstance(content, dict) else content
    names = [
        name for each in (classes.split(",") if isinstance(classes, str) else classes) if (name := tidy(str(each)))
    ]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"The class list names {listing(repeated)} more than once. Name each class once.")
    if not names:
        raise InputError("The class list is empty. Name the classes, as in cat,dog,bird.")
    return names


def choose_classes(columns: list[Labels], listed: list[str] | None, options: ClassOptions) -> Classes:
    """The user's list, or else the first that a column declares, or else every spelling in use."""
    bare = [labels for labels in columns if not labels.declared_classes and labels.spellings]
    declaring = next((labels for labels in columns if labels.declared_classes), None)
    names = listed or (declaring and declaring.declared_classes)
    are_whole = not any(map(_DECIMAL.fullmatch, names or ())) and not any(map(_holds_codes, bare))
    meanings = find_meanings(bare, names or None, options.separator)
    bare = [_respelled(as_meant(labels, meanings), are_whole) for labels in bare]
    if not names:
        why = "the labels that occur"
        return Classes(_classes_in_use(bare), why, are_found=True, are_whole=are_whole, meanings=meanings)
    why = "from the class list" if listed else "in the data's own order"
    first = _first_number(bare, names, options.count_from, is_listed=bool(listed))
    return Classes(names, why, first, are_whole=are_whole, meanings=meanings)


def _holds_codes(labels: Labels) -> bool:
    """Whether decimals tell classes apart, as in `401.9`, or in `250.0` beside `250`. pandas writes only `.0`."""
    texts = set(map(str, labels.spellings))
    return any(not text.endswith(".0") or text[:-2] in texts for text in texts if _DECIMAL.fullmatch(text))


def _respelled(labels: Labels, are_whole: bool) -> Labels:
    def respell(spelling: Spelling) -> Spelling:
        if isinstance(spelling, float):
            return int(spelling) if spelling.is_integer() and (are_whole or spelling == -1) else spelling
        return without_zero_decimal(spelling) if isinstance(spelling, str) and are_whole else spelling

    return labels if labels.declared_classes else replace(labels, spellings=list(map(respell, labels.spellings)))


def _first_number(bare: list[Labels], names: list[str], count_from: int | None, *, is_listed: bool) -> int | None:
    numbered = [labels for labels in bare if all(map(is_class_number, labels.spellings))]
    numbers = {int(spelling) for labels in numbered for spelling in labels.spellings}
    if count_from is not None or not numbers:
        return count_from
    if any(map(is_class_number, names)):
        is_identity = names == [str(number) for number in range(len(names))]
        if is_listed or is_identity or all(isinstance(labels.spellings[0], str) for labels in numbered):
            return None
        raise InputError(
            f"The numbers in column {numbered[0].column!r} could be class names or positions among the classes "
            f"{listing(names)}. Give {option('count_from')} 0 for positions, or list the classes with --classes."
        )
    if is_listed and (numbers := numbers - {-1}) and min(numbers) > 0 and max(numbers) < len(names):
        raise InputError(
            f"The class numbers in column {numbered[0].column!r} run from {min(numbers)} to {max(numbers)}, so they "
            f"could count the {len(names)} classes from 0 or from 1. Say which with {option('count_from')}."
        )
    return 0


def _classes_in_use(columns: list[Labels]) -> list[str]:
    """Numbers by value, and names sorted. Of spellings that differ only as `Cat` and `cat` do, the commonest stays."""
    _refuse_numbers_beside_names(columns)
    uses: dict[str, Counter[str]] = defaultdict(Counter)
    for labels in columns:
        for spelling, count in zip(labels.spellings, np.bincount(labels.codes).tolist(), strict=True):
            uses[fold(str(spelling))][str(spelling)] += count
    if "-1" in uses and not _is_scale(list(uses)):
        del uses["-1"]
        if any(labels.voters is not None and "-1" in map(str, labels.spellings) for labels in columns):
            logger.warning(
                "A vote of -1 is read as no vote. If it is a class, list all classes, as in --classes=-1,0,1."
            )
    if len(uses) > MOST_CLASSES:
        raise InputError(f"There are {len(uses):,} classes, and the limit is {MOST_CLASSES:,}. Check the columns.")
    if len(uses) == 1 and any(labels.are_denials for labels in columns):
        name = next(iter(*uses.values()))
        return [name, f"not {name}"]
    check_classes(columns)
    check_spellings(uses)
    commonest = {key: max(alike, key=lambda name: (alike[name], name == key, name)) for key, alike in uses.items()}
    if merged := {name: commonest[key] for key, alike in uses.items() for name in alike if name != commonest[key]}:
        logger.warning(
            f"Read {listing(merged, most=5)} as {listing(merged.values(), most=5)}. "
            f"To keep such classes apart, list them with {option('classes')}."
        )
    names = sorted(commonest.values())
    names = sorted(names, key=int) if all(map(is_class_number, names)) else names
    keys = [fold(str(spelling)) for labels in columns if labels.is_ordered for spelling in labels.spellings]
    return list(dict.fromkeys([*(commonest[key] for key in keys if key in commonest), *names]))


def _is_scale(names: list[str]) -> bool:
    """-1 is a class on a scale that goes lower, and where +1 is the only other class."""
    numbers = {int(name) for name in names if is_class_number(name)}
    return min(numbers) < -1 or (len(names) == 2 and not {"1", "+1"}.isdisjoint(names))


def _refuse_numbers_beside_names(columns: list[Labels]) -> None:
    """Numbers that occur in no column beside names can only be positions in a list that we lack."""
    kinds = [{is_class_number(each) for each in labels.spellings if str(each) != "-1"} for labels in columns]
    if {True} in kinds and {False} in kinds and {True, False} not in kinds:
        numbered, named = columns[kinds.index({True})], columns[kinds.index({False})]
        raise InputError(
            f"Column {numbered.column!r} of split {numbered.split!r} holds class numbers, but "
            f"{named.column!r} of {named.split!r} holds names. Give their order with {option('classes')}."
        )
