"""Find columns that each stand for a class, and hold its ticks or its counts of votes."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hf_clsp.core.columns import plain_name
from hf_clsp.core.errors import InputError, listing, option
from hf_clsp.core.names import fold, is_class_number, tidy
from hf_clsp.dataset.tables import class_names, holds_numbers
from hf_clsp.sources.names import ANSWER_NAMES, names_a_person, names_a_summary
from hf_clsp.sources.roles.table import Table
from hf_clsp.sources.ways.columns import NO, YES, ClassColumns, tick_words
from hf_clsp.sources.ways.way import Role

NAMED_AFTER_CLASSES = "named after the classes"
_FEWEST_ROWS = 4
_MOST_COUNTS = 1000
_BREAK = r"[_.: -]"
_TOTAL = re.compile(r"(total|sum|n|num|number|count)(_of)?(_(votes|count|annotations|annotators|raters|labels))?")


def columns_of_classes(classes: list[str], columns: list[str]) -> dict[str, str] | None:
    """Each class's column, in the classes' order, if every class has one: its name, alone or in one shared frame."""
    if not classes:
        return None
    column_of, first = {fold(column): column for column in columns}, fold(classes[0])
    frames = [(name.rpartition(first)[0], name.rpartition(first)[2]) for name in column_of if first in name]
    for before, after in sorted(frames, key=lambda frame: len("".join(frame))):
        if all(before + fold(name) + after in column_of for name in classes):
            return {column_of[before + fold(name) + after]: name for name in classes}
    return None


def classes_of_columns(columns: list[str], listed: list[str] | None = None) -> dict[str, str]:
    """Each column's class: its name, less a first or last word that all share, as in `is_cat` and `cat_score`.

    Columns that are merely numbered stand for the `listed` classes in order.
    """
    names = columns
    for affix in (rf"\A.+?{_BREAK}+(?=.)", rf"(?<=.){_BREAK}+[^_.: -]+\Z"):
        found = {match[0] if (match := re.search(affix, name)) else None for name in names}
        if len(found) == 1 and None not in found and len(names) > 1:
            names = [re.sub(affix, "", name, count=1) for name in names]
    if listed and len(listed) == len(names) and all(re.fullmatch(r"[a-z]{0,6}\d+", name) for name in names):
        names = listed
    return {column: tidy(name) for column, name in zip(columns, names, strict=True)}


def class_columns(role: Role, class_of: dict[str, str], why: str) -> ClassColumns:
    return ClassColumns(role, tuple(class_of), why, tuple(class_of.values()))


def find_ticks(table: Table, columns: list[str], role: Role) -> ClassColumns | None:
    """Other yes-or-no columns, which may be features, make the classes ambiguous."""
    names = table.names
    if table.listed and (named := columns_of_classes(table.listed, list(filter(table.is_simple, names)))):
        return class_columns(role, named, NAMED_AFTER_CLASSES)
    columns = [name for name in columns if table.is_simple(name) and not class_names(table.dataset, name)]
    share = {name: _share_of_ticks(table.column(name)) for name in columns}
    ticked = [place for place, name in enumerate(names) if share.get(name) == 1 and table.sample(name)]
    # One column of True and False beside columns of 1 and 0 is something else.
    if len(flags := [p for p in ticked if {"true", "false"} & set(table.words(names[p]))]) == 1 < len(ticked) - 1:
        ticked.remove(flags[0])
        del share[names[flags[0]]]
    if not ticked:
        return None
    # Blank columns among them are classes that nobody ticked. One with a stray value is a mistake to report.
    places = [p for p, name in enumerate(names) if share.get(name) == 1 and ticked[0] <= p <= ticked[-1]]
    places += [
        p for p, name in enumerate(names) if 2 / 3 <= share.get(name, 0) < 1 and ticked[0] - 1 <= p <= ticked[-1] + 1
    ]
    binary = [names[place] for place in sorted(places)]

    truths = set(map(fold, table.classes))
    is_plain = truths & set(map(fold, binary))
    class_of = {name: name for name in binary} if is_plain else classes_of_columns(binary, table.listed)
    proven = [name for name in binary if fold(class_of[name]) in truths]
    if len(binary) < 2 or (table.listed and len(proven) < len(truths)):
        return None
    if truths and not proven and not all(map(is_class_number, truths)):
        return None
    is_one_block = max(places) - min(places) == len(places) - 1
    has_features = any(holds_numbers(table.dataset, name) for name in columns if name not in binary)
    ends_are_classes = binary[0] in proven and binary[-1] in proven
    if not ends_are_classes and (not is_one_block or (proven and has_features)):
        raise InputError(
            f"Each of the columns {listing(binary)} says yes or no, and could be a class or something else. "
            f"List the classes with {option('classes')}."
        )
    return class_columns(role, class_of, "each says yes or no; --classes chooses others")


def find_counts(table: Table, columns: list[str]) -> ClassColumns | None:
    simple = table.without_measurements(filter(table.is_simple, columns))
    whole = [name for name in simple if holds_numbers(table.dataset, name) or not table.sample(name)]
    class_of = classes_of_columns([name for name in whole if not _TOTAL.fullmatch(plain_name(name))], table.listed)
    known = [] if all(map(is_class_number, table.classes)) else table.classes
    named = columns_of_classes(known, whole)
    if named and (table.listed or named.keys() >= class_of.keys()):
        return class_columns(Role.COUNTS, named, NAMED_AFTER_CLASSES)
    fits = set(map(fold, known)) <= set(map(fold, class_of.values()))
    if len(class_of) > 1 and fits and are_counts(table.numbers(list(class_of))):
        return class_columns(Role.COUNTS, class_of, "they look like counts; --vote-columns reads them as votes")
    # The true labels may lack a class that got votes.
    if named and any((table.numbers([name]) == 0).any() for name in class_of if name not in named):
        raise counts_or_votes(list(class_of))
    return class_columns(Role.COUNTS, named, NAMED_AFTER_CLASSES) if named else None


def find_counts_by_winner(table: Table, columns: list[str]) -> ClassColumns | None:
    """Beside counts, a column often says which is the largest: by the name of its class, or by its place."""
    simple = table.without_measurements(filter(table.is_simple, table.names))
    whole = [name for name in simple if name in columns and holds_numbers(table.dataset, name)]
    whole = [name for name in whole if not _TOTAL.fullmatch(plain_name(name)) and not names_a_person(name)]
    if table.listed or len(table.dataset) < 3 or not 1 < len(whole) <= _MOST_COUNTS:
        return None
    for winner in simple:
        if winner in whole and not (names_a_summary(winner) or plain_name(winner) in (*ANSWER_NAMES, "target")):
            continue
        words = table.words(winner) if not table.column(winner).null_count else []
        counted = [name for name in whole if name != winner and not names_a_summary(name)]
        if not 1 < len(names := sorted(set(words))) <= len(counted) + 1:
            continue
        if all(map(is_class_number, names)):
            column_of = {str(place): name for place, name in enumerate(counted)}
        else:
            names = [name for name in names if name != "tie"]
            column_of = {name: column for column, name in (columns_of_classes(names, counted) or {}).items()}
        numbers = dict(zip(counted, np.nan_to_num(table.numbers(counted)).T, strict=True))
        rows = [row for row, word in enumerate(words) if word in column_of]
        if len(words) != len(numbers[counted[0]]) or len(rows) < 0.7 * len(words):
            continue
        largest = np.array([numbers[column_of[words[row]]][row] for row in rows])
        # A class that never wins is known by its counts alone, which never pass the winner's.
        fitting = [name for name in counted if (numbers[name][rows] <= largest).all() and numbers[name].min() >= 0]
        if set(column_of.values()) <= set(fitting) and largest.min() > 0 and largest.max() > 1:
            places = [table.names.index(name) for name in column_of.values()]
            taken = [name for name in fitting if _adjoins(table.names, name, places, fitting)]
            return class_columns(Role.COUNTS, classes_of_columns(taken), f"{winner!r} names the largest of each row")
    return None


def _adjoins(names: list[str], name: str, places: list[int], members: list[str]) -> bool:
    place = names.index(name)
    return all(each in members for each in names[place : min(places)] + names[max(places) : place])


def counts_or_votes(columns: list[str]) -> InputError:
    return InputError(
        f"Cannot tell which of the columns {listing(columns)} count the votes for a class. If they do, list the "
        f"classes with {option('classes')}. If they hold voters' class numbers, give {option('vote_columns')}."
    )


def are_counts(numbers: np.ndarray) -> bool | None:
    """Whether each column of whole numbers counts a class's votes, or holds a voter's class numbers. None if unsure.

    Voters agree, so a row's numbers are more alike than the table's. A row's counts are less alike.
    """
    several = numbers[(~np.isnan(numbers)).sum(axis=1) > 1]
    if (numbers < 0).any() or not len(several):
        return False
    totals = np.nansum(numbers, axis=1)
    if np.count_nonzero(totals) >= max(_FEWEST_ROWS, 0.8 * len(totals)) and len(np.unique(totals[totals > 0])) == 1:
        return True
    within, overall = np.nanvar(several, axis=1, ddof=1).mean(), np.nanvar(numbers)
    if (
        within <= max(0.8, 1 - 2 / len(several) ** 0.5) * overall
        and np.mean((np.diff(np.sort(several)) == 0).any(axis=1)) > 0.25
    ):
        return False
    # Unlike an age or a year, each class's count is close to 0 in some rows.
    counts = np.nan_to_num(numbers)
    has_gaps = (counts.min(axis=0) <= 0.1 * counts.max(axis=0)).all() and np.median(counts) <= 0.35 * counts.max()
    return True if len(numbers) >= _FEWEST_ROWS and within >= overall and has_gaps else None


def _share_of_ticks(column: pa.ChunkedArray) -> float:
    """The share of cells that say yes or no. A column of a few remarks among blanks has none."""
    if len(counts := pc.value_counts(column)) > 20:
        return 0
    words = np.array(tick_words(counts.field("values")))
    valid = np.isin(words, (*YES, *NO))
    if not valid.all() and not (valid & (words != "")).any():
        return 0
    return float(np.asarray(counts.field("counts"))[valid].sum() / len(column))
