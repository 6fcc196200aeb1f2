"""Find the votes of a table with one row per item: a column per voter, one column of all votes, or counts."""

import re
from collections import Counter

import numpy as np

from hf_clsp.core.columns import LABEL, find_column, plain_name, require_column
from hf_clsp.core.errors import InputError, listing, option
from hf_clsp.core.names import fold, is_class_number
from hf_clsp.plumbing.tables import class_names
from hf_clsp.sources.roles.class_columns import are_counts, find_counts
from hf_clsp.sources.roles.decision import NAMED, USUAL_NAME
from hf_clsp.sources.roles.names import names_a_detail, names_a_person, names_a_summary, names_an_answer, number_in
from hf_clsp.sources.roles.table import Table, objects_in
from hf_clsp.sources.usual_names import VOTER_NAMES, VOTERS_NAMES
from hf_clsp.sources.ways.class_columns import ClassLists
from hf_clsp.sources.ways.columns import VoteColumn
from hf_clsp.sources.ways.nested import Nested, keys_of
from hf_clsp.sources.ways.records import Records
from hf_clsp.sources.ways.way import Role, Way

_COUNTS = re.compile(r"(^|_)(counts?|counter|tally|histogram)(_|$)")


def find_vote_columns(table: Table, taken: list[str]) -> list[Way]:
    options = table.options
    if named := options.vote_columns or ([options.candidates_column] if options.candidates_column else None):
        setting = "vote_columns" if options.vote_columns else "candidates_column"
        return _voters(table, [require_column(name, table.names, setting) for name in named], NAMED)
    rest = [name for name in table.open_columns if name not in taken]
    if (label := find_column(LABEL, table.names)) and _holds_lists(table, label):
        rest.append(label)
    columns = [name for name in rest if not (names_a_summary(name) or names_a_detail(name) or table.is_prose(name))]
    answers, people = list(filter(names_an_answer, columns)), list(filter(names_a_person, columns))
    # Beside `answer_1`, a column `worker_1` says who gave that answer, and so does `annotators` beside `annotations`.
    is_answer = len(answers) > 1 or not people or {plain_name(name) for name in people} <= {*VOTER_NAMES, *VOTERS_NAMES}
    by_name = [name for name in people if table.is_nested(name)] or (answers if answers and is_answer else people)
    counts = None if people or any(map(number_in, answers)) else find_counts(table, rest)
    if counts and set(answers) <= set(counts.columns):
        return [counts]
    if found := _with_same_labels(table, by_name, [name for name in columns if name not in people]):
        return _voters(
            table, found, f"{'by their names' if by_name else 'they hold the same labels'}; --vote-columns names others"
        )
    holders = [name for name in rest if _COUNTS.search(plain_name(name)) and _holds_lists(table, name)]
    holders = holders or [name for name in rest if table.is_nested(name) and _names_voters(table, name)]
    return _voters(table, holders[:1], USUAL_NAME)


def answers_in(table: Table, name: str, why: str, voter: str | None = None) -> Way:
    """A column in which a cell is one voter's answer."""
    if not table.is_nested(name):
        return VoteColumn(Role.VOTES, (name,), why, voter)
    nested = Nested(name, _role_of_numbers(table, name))
    return Records(nested.numbers, (name,), why, lambda value: nested(value, voter), nested.numbers != Role.VOTES)


def _voters(table: Table, columns: list[str], why: str) -> list[Way]:
    if len(columns) == 1 and _holds_several(table, columns[0]):
        return [_all_votes_in(table, columns[0], why)]
    # Voters that are named in a column of their own, as `worker_1` beside `answer_1`.
    others = [name for name in table.names if name not in columns and names_a_person(name) and table.is_simple(name)]
    who = {
        number_in(name): name for name in others if number_in(name) and re.search(r"(id|name|\d)$", plain_name(name))
    }
    return [
        VoteColumn(Role.VOTES, (name, who[number_in(name)]), why)
        if number_in(name) in who and names_an_answer(name)
        else answers_in(table, name, why, name)
        for name in columns
    ]


def _holds_lists(table: Table, name: str) -> bool:
    return not table.is_simple(name) or any(isinstance(value, list | dict) for value in table.sample(name))


def _holds_several(table: Table, name: str) -> bool:
    if number_in(name) and names_a_person(name) and not table.is_nested(name):
        return False
    is_plural = plain_name(name).endswith("s") or (table.options.votes and table.options.candidates_column)
    marks = r"[|;,]|^[-\d ]+ -?\d+$" + ("| " if is_plural else "")
    return _holds_lists(table, name) or any(re.search(marks, str(value)) for value in table.sample(name))


def _all_votes_in(table: Table, name: str, why: str) -> Way:
    voters = table.find(*VOTERS_NAMES, *VOTER_NAMES)
    if voters and voters != name and not table.is_nested(voters) and _holds_several(table, voters):
        return Records(Role.VOTES, (name, voters), why, Nested(name).side_by_side)
    if table.is_nested(name):
        return answers_in(table, name, why)
    lists = table.sample(name)
    widths = {
        len(each) if isinstance(each, list) and {type(item) for item in each} <= {int, float} else 0 for each in lists
    }
    if len(widths) == 1 and (width := widths.pop()) > 1 and len(table.listed or [0] * width) == width:
        numbers = np.array(lists, dtype=float)
        if (numbers % 1 > 0).any():
            return ClassLists(Role.SCORES, (name,), why)
        if not class_names(table.dataset, name) and (_COUNTS.search(plain_name(name)) or are_counts(numbers)):
            return ClassLists(Role.COUNTS, (name,), f"{why}; each list has a count for each class")
    return VoteColumn(Role.VOTES, (name,), why, holds_all=True)


def _names_voters(table: Table, name: str) -> bool:
    return any((keys := keys_of(record)) and keys.voter and keys.label for record in objects_in(table.sample(name)))


def _role_of_numbers(table: Table, name: str) -> Role:
    """In `{"a": 2, "b": 0}`, the keys are classes or voters."""
    records = objects_in(table.sample(name))
    if any((keys := keys_of(record)) and keys.score and not keys.voter for record in records):
        return Role.SCORES
    records = [record for record in records if not keys_of(record)]
    keys_in_use = list(
        dict.fromkeys(key for each in records for key, value in each.items() if type(value) in (int, float))
    )
    if not keys_in_use:
        return Role.VOTES
    rows = [
        [each.get(key) if type(each.get(key)) in (int, float) else None for key in keys_in_use[:1000]]
        for each in records
    ]
    if ((numbers := np.array(rows, dtype=float)) % 1 > 0).any():
        return Role.SCORES
    names = {fold(str(key)) for key in keys_in_use}
    if _COUNTS.search(plain_name(name)) or any(
        not is_class_number(each) and fold(each) in names for each in table.classes
    ):
        return Role.COUNTS
    if all(names_a_person(key) or re.fullmatch(r"[a-z]{1,6}_?\d+", key) for key in names):
        return Role.VOTES
    if (verdict := are_counts(numbers) if len(numbers) > 3 else None) is None:
        raise InputError(
            f"In column {name!r}, the keys {listing(keys_in_use)} could be classes with their counts, or voters with "
            f"their class numbers. If they are classes, list them with {option('classes')}. If they are voters, "
            "write their answers as texts."
        )
    return Role.COUNTS if verdict else Role.VOTES


def _with_same_labels(table: Table, by_name: list[str], columns: list[str]) -> list[str]:
    """The columns found by name, and those that draw on the same labels. Numbers overlap by chance too often."""
    words = {name: table.words(name) for name in columns if name not in by_name and table.is_simple(name)}
    words = {name: sample for name, sample in words.items() if sample}
    labels = {
        *map(fold, table.classes),
        *(word for name in by_name if table.is_simple(name) for word in table.words(name)),
    }
    labels = {word for word in labels if not is_class_number(word)}
    found = by_name + [
        name for name, sample in words.items() if 2 * sum(map(labels.__contains__, sample)) > len(sample)
    ]
    if not by_name and len(groups := _groups_sharing_words(words)) == 1 and set(found) <= set(groups[0]):
        found = groups[0]
        is_numeric = all(is_class_number(word) for name in found for word in words[name])
        if (
            is_numeric
            and not table.classes
            and not all(map(number_in, found))
            and are_counts(table.numbers(found)) is None
        ):
            raise InputError(
                f"The columns {listing(found)} could hold counts of votes, or voters' class numbers. For counts, list "
                f"the classes with {option('classes')}; for voters, give {option('vote_columns')}."
            )
    return [name for name in table.names if name in found]


def _groups_sharing_words(words: dict[str, list[str]]) -> list[list[str]]:
    """One shared name links two columns. A column of numbers must share at least half of its cells."""
    users = Counter(word for sample in words.values() for word in set(sample))
    groups: list[tuple[set[str], list[str]]] = []
    for name, sample in words.items():
        if any(re.fullmatch(r"-?\d*[.,]\d+", word) for word in sample):
            continue
        if not all(map(is_class_number, sample)) or 2 * sum(users[word] > 1 for word in sample) >= len(sample):
            linked = [group for group in groups if not group[0].isdisjoint(sample)]
            merged = (
                set(sample).union(*(group[0] for group in linked)),
                [name, *(n for each in linked for n in each[1])],
            )
            groups = [*(group for group in groups if group not in linked), merged]
    return [members for _, members in groups if len(members) > 1]
