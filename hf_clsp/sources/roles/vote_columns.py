"""Find the votes of a table with one row per item: a column per voter, one column of all votes, or counts."""

import re
from collections import Counter

from hf_clsp.core.columns import LABEL, plain_name, require_column
from hf_clsp.core.names import fold, is_class_number
from hf_clsp.sources.roles.class_columns import (
    are_counts,
    class_columns,
    columns_of_classes,
    counts_or_votes,
    find_counts,
)
from hf_clsp.sources.roles.decision import NAMED, USUAL_NAME
from hf_clsp.sources.roles.names import (
    names_a_detail,
    names_a_person,
    names_a_summary,
    names_an_answer,
    names_counts,
    number_in,
)
from hf_clsp.sources.roles.shapes import all_votes_in, answers_in
from hf_clsp.sources.roles.table import Table, objects_in
from hf_clsp.sources.usual_names import VOTER_NAMES, VOTERS_NAMES
from hf_clsp.sources.ways.columns import VoteColumn
from hf_clsp.sources.ways.nested import keys_of
from hf_clsp.sources.ways.way import Role, Way


def find_vote_columns(table: Table, taken: list[str]) -> list[Way]:
    options = table.options
    if named := options.vote_columns or ([options.candidates_column] if options.candidates_column else None):
        setting = "vote_columns" if options.vote_columns else "candidates_column"
        columns = [require_column(name, table.names, setting) for name in named]
        class_of = columns_of_classes(table.listed or [], columns) if len(columns) == len(table.classes) > 1 else None
        is_counted = class_of and not all(map(is_class_number, table.classes))
        return (
            [class_columns(Role.COUNTS, class_of, NAMED)] if class_of and is_counted else _voters(table, columns, NAMED)
        )
    rest = [name for name in table.open_columns if name not in taken]
    rest += [label] if (label := table.find(LABEL)) and label not in taken and table.holds_lists(label) else []
    columns = [name for name in rest if not (names_a_summary(name) or names_a_detail(name) or table.is_prose(name))]
    answers, people = list(filter(names_an_answer, columns)), list(filter(names_a_person, columns))
    counts = None if people or any(map(number_in, answers)) else find_counts(table, rest)
    if counts and set(answers) <= set(counts.columns):
        return [counts]
    # Beside `answer_1`, a column `worker_1` says who gave that answer, and so does `annotators` beside `annotations`.
    say_who = len(answers) > 1 or {plain_name(name) for name in people} <= {*VOTER_NAMES, *VOTERS_NAMES}
    nested = [name for name in people if plain_name(name) in VOTERS_NAMES and table.is_nested(name)]
    by_name = nested or (answers if answers and say_who else people)
    others = table.without_measurements(name for name in columns if name not in people and name not in by_name)
    if found := _with_same_labels(table, by_name, others):
        why = "by name" if by_name else "they hold the same labels"
        return _voters(table, found, f"{why}; --vote-columns names others")
    holders = [name for name in rest if _names_voters(table, name)]
    holders = holders or [name for name in rest if names_counts(name) and table.holds_lists(name)]
    return _voters(table, holders[:1], USUAL_NAME)


def holding(table: Table, columns: list[str], labels: list[str]) -> list[str]:
    """The columns in which most cells are among these labels. Numbers overlap by chance too often to count."""
    names = {fold(label) for label in labels if not is_class_number(label)}
    words = {name: table.words(name) for name in columns if names and table.is_simple(name)}
    return [name for name, sample in words.items() if 2 * sum(map(names.__contains__, sample)) > len(sample)]


def _voters(table: Table, columns: list[str], why: str) -> list[Way]:
    if len(columns) == 1:
        return [all_votes_in(table, columns[0], why)]
    others = [name for name in table.names if name not in columns and names_a_person(name) and table.is_simple(name)]
    who = {number_in(name): name for name in others if number_in(name) and re.search(r"(id|name|\d)$", name.lower())}
    return [
        VoteColumn(Role.VOTES, (name, who[number_in(name)]), why)
        if number_in(name) in who and names_an_answer(name)
        else answers_in(table, name, why, name)
        for name in columns
    ]


def _names_voters(table: Table, name: str) -> bool:
    records = objects_in(table.sample(name)) if table.is_nested(name) else []
    return any((keys := keys_of(record)) and keys.voter and keys.label for record in records)


def _with_same_labels(table: Table, by_name: list[str], others: list[str]) -> list[str]:
    """The columns found by name, and those that draw on the same labels."""
    labels = [*table.classes, *{word for name in by_name if table.is_simple(name) for word in table.words(name)}]
    found = by_name + holding(table, others, labels)
    words = {} if by_name else {name: table.words(name) for name in others if table.is_simple(name)}
    if len(groups := _groups_sharing_words(words)) == 1 and set(found) <= set(groups[0]):
        found, values = groups[0], {word for name in groups[0] for word in words[name]}
        # Without a flag, columns of 0 and 1 are read as a column per class.
        is_settled = values <= (set(table.classes) if table.options.has_votes else {*table.classes, "0", "1"})
        may_count = all(map(is_class_number, values)) and not (is_settled or table.listed or all(map(number_in, found)))
        if may_count and are_counts(table.numbers(found)) is not False:
            raise counts_or_votes([name for name in table.names if name in found])
    return [name for name in table.names if name in found]


def _groups_sharing_words(words: dict[str, list[str]]) -> list[list[str]]:
    """One shared name links two columns. A column of numbers must share at least half of its cells."""
    users = Counter(word for sample in words.values() for word in set(sample))
    groups: list[tuple[set[str], list[str]]] = []
    for name, sample in words.items():
        is_shared = 2 * sum(users[word] > 1 for word in sample) >= len(sample)
        if sample and (is_shared or not all(map(is_class_number, sample))):
            linked = [group for group in groups if not group[0].isdisjoint(sample)]
            merged = (
                set(sample).union(*(group[0] for group in linked)),
                [name, *(n for each in linked for n in each[1])],
            )
            groups = [*(group for group in groups if group not in linked), merged]
    return [members for _, members in groups if len(members) > 1]
