"""Find the votes: in a column per voter, one column of all votes, counts, or a row per item and voter."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np

from hf_clsp.core.columns import GIVEN_LABEL_SCORE, LABEL, LOOSE_LABEL_NAMES, first_column, plain_name, require_column
from hf_clsp.core.errors import InputError, listing, option
from hf_clsp.core.names import fold, is_class_number
from hf_clsp.core.provenance import VOTER
from hf_clsp.dataset.tables import class_names, holds_numbers, is_id_column
from hf_clsp.sources.names import (
    ANSWER_NAMES,
    ITEM_NAMES,
    MODEL_NAMES,
    NO_VOTE_FLAGS,
    NO_VOTE_STATUSES,
    SCORE_NAMES,
    VOTER_NAMES,
    VOTERS_NAMES,
    names_a_detail,
    names_a_person,
    names_a_summary,
    names_an_answer,
    names_counts,
    names_voters,
    number_in,
)
from hf_clsp.sources.roles.class_columns import (
    are_counts,
    class_columns,
    columns_of_classes,
    counts_or_votes,
    find_counts,
    find_counts_by_winner,
    find_ticks,
)
from hf_clsp.sources.roles.decision import NAMED, TRUE, USUAL_NAME, Chosen, Decision, Status
from hf_clsp.sources.roles.scores import find_score_beside
from hf_clsp.sources.roles.shapes import all_votes_in, answers_in
from hf_clsp.sources.roles.table import Table, objects_in
from hf_clsp.sources.sense import check_voters_are_no_items
from hf_clsp.sources.ways.columns import MODEL, ScoredColumn, VoteColumn
from hf_clsp.sources.ways.nested import keys_of
from hf_clsp.sources.ways.way import Role, Way

_FEWEST_LABELS = 30
# Beyond chance, as a share of the most that there could be.
_LEAST_AGREEMENT = 0.25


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
    if beside_winner := find_counts_by_winner(table, rest):
        return [beside_winner]
    counts = None if people or any(map(number_in, answers)) else find_counts(table, rest)
    if counts and set(answers) <= set(counts.columns):
        return [counts]
    # Beside `answer_1`, a column `worker_1` says who gave that answer, and so does `annotators` beside `annotations`.
    say_who = len(answers) > 1 or all(plain_name(name) in VOTER_NAMES or names_voters(name) for name in people)
    nested = [name for name in people if plain_name(name) in VOTERS_NAMES and table.is_nested(name)]
    by_name = nested or (answers if answers and say_who else _answers_beside(table, people, columns) or people)
    others = table.without_measurements(name for name in columns if name not in people and name not in by_name)
    if (found := _with_same_labels(table, by_name, others)) and (by_name or not _is_label_again(table, found)):
        check_voters_are_no_items(found, [name for name in table.names if name not in found])
        why = "by name" if by_name else "they hold the same labels"
        return _voters(table, found, f"{why}; --vote-columns names others")
    holders = [name for name in rest if _names_voters(table, name)]
    holders = holders or [name for name in rest if names_counts(name) and table.holds_lists(name)]
    return _voters(table, holders[:1], USUAL_NAME)


def has_only_a_label(table: Table) -> bool:
    """Beside a label, columns of small numbers are features, unless their names or the label show them to be votes."""
    if (label := table.truth or table.find(*LOOSE_LABEL_NAMES)) is None or not table.is_simple(label):
        return False
    table = replace(table, truth=label)
    columns, classes = [name for name in table.open_columns if not names_a_summary(name)], table.classes
    if table.options.labels_as == VOTER:
        return True
    is_named = any(names_a_person(name) or names_an_answer(name) or table.holds_lists(name) for name in columns)
    if (
        is_named
        or table.find(*VOTER_NAMES, *MODEL_NAMES)
        or any(map(table.repeats, filter(None, [table.find(*ITEM_NAMES)])))
    ):
        return False
    numeric = [name for name in columns if holds_numbers(table.dataset, name)]
    if len(table.sample(label)) < _FEWEST_LABELS or len(numeric) < 2 or _holding(table, columns, classes):
        return False
    are_numbers = all(map(is_class_number, classes))
    named = columns_of_classes(sorted(classes, key=int) if are_numbers else classes, numeric)
    if not (are_numbers or class_names(table.dataset, label)):
        return not (named or table.listed)
    labels = table.numbers([label])[:, 0]
    numbers, scored = (table.numbers(list(names))[labels >= 0] for names in (numeric, named or numeric))
    values, places, sizes = np.unique(labels[labels >= 0], return_inverse=True, return_counts=True)
    if len(places) < _FEWEST_LABELS:
        return False
    # As voters' class numbers, and as a column for each class.
    as_votes = np.sum(numbers == values[places, None], axis=0) / np.maximum(np.sum(numbers >= 0, axis=0), 1)
    as_votes *= np.all(np.isin(numbers, values) | ~(numbers >= 0), axis=0)
    leads = np.nan_to_num(scored) == np.nan_to_num(scored).max(axis=1, keepdims=True)
    has_places = scored.shape[1] >= len(values)
    as_classes = np.mean(leads[np.arange(len(places)), places] & ~leads.all(axis=1)) if has_places else 0
    by_chance = sizes @ sizes / len(places) ** 2
    return bool(max(as_votes.max(), as_classes) - by_chance < _LEAST_AGREEMENT * (1 - by_chance))


def _is_label_again(table: Table, columns: list[str]) -> bool:
    """A lone `category` may only spell `label`. In our own export, `label` may have been corrected since."""
    if len(columns) > 1 or table.truth is None or table.options.has_votes:
        return False
    counts = {table.count_distinct(*names) for names in (columns, [table.truth], [*columns, table.truth])}
    return len(counts) == 1 or table.has(GIVEN_LABEL_SCORE)


def _answers_beside(table: Table, people: list[str], columns: list[str]) -> list[str]:
    """Labels recur within a row and names do not, so `raters` beside `emotions` only says who voted."""
    others = [name for name in table.without_measurements(columns) if name not in people]
    if len(people) == 1 and names_voters(people[0]):
        rows = table.sample(people[0])
        beside = [name for name in others if table.aligns(name, people[0]) and not table.is_nested(name)]
    elif len(people) > 1 and all(number_in(name) and table.is_simple(name) for name in people):
        rows = list(zip(*(table.column(name)[:1000].to_pylist() for name in people), strict=True))
        beside = [name for name in others if number_in(name) in map(number_in, people)]
    else:
        return []
    rows = [[str(each) for each in row if each is not None] for row in rows] if len(beside) == len(people) else []
    return beside if any(len(row) > 1 for row in rows) and all(len(set(row)) == len(row) for row in rows) else []


def _holding(table: Table, columns: list[str], labels: list[str]) -> list[str]:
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
        if number_in(name) in who and (names_an_answer(name) or not names_a_person(name))
        else answers_in(table, name, why, name)
        for name in columns
    ]


def _names_voters(table: Table, name: str) -> bool:
    records = objects_in(table.sample(name)) if table.is_nested(name) else []
    return any((keys := keys_of(record)) and keys.voter and keys.label for record in records)


def _with_same_labels(table: Table, by_name: list[str], others: list[str]) -> list[str]:
    """The columns found by name, and those that draw on the same labels."""
    labels = [*table.classes, *{word for name in by_name if table.is_simple(name) for word in table.words(name)}]
    found = by_name + _holding(table, others, labels)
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


def find_vote_rows(table: Table, *, is_asked: bool) -> Decision | None:
    """Unless votes are asked for, the item, the voter and the answer must have usual names, and items must repeat."""
    options, simple = table.options, list(filter(table.is_simple, table.names))
    voter = first_column(VOTER_NAMES, simple)
    answer = _find_answer(table, ANSWER_NAMES + tuple(f"{name}s" for name in ANSWER_NAMES if voter))
    if not ((voter or answer or options.item_column) if is_asked else voter and answer):
        return None
    columns = [name for name in simple if name not in (voter, answer)]
    named = [column for name in ITEM_NAMES if (column := first_column([name], columns))]
    if not (repeating := list(filter(table.repeats, named))) and not (is_asked or options.item_column):
        return None
    is_open = not (options.item_column or options.candidates_column) and _has_other_votes(table, answer)
    if is_open and not any(_fits(table, name, voter) for name in repeating):
        return None
    item = named_item(table, options.item_column) if options.item_column else _find_item(table, columns, named, voter)
    if not voter and not (item and table.repeats(item.column)):
        return None
    # An ordinary dataset holds a few texts twice, and its rows are no votes for that.
    is_guess = not (voter or options.has_votes or options.item_column) and answer
    if is_guess and item and not is_id_column(table.dataset, item.column) and _fits(table, item.column, item.column):
        return None
    voter, status = voter or first_column(MODEL_NAMES, simple), table.find("status", "assignment_status")
    has_status = status and status != answer and NO_VOTE_STATUSES & set(table.words(status))
    flags = [name for name in map(table.find, NO_VOTE_FLAGS) if name and name != answer and _is_flag(table, name)]
    found = Decision(
        item=(item,) if item else (),
        voter=Chosen(voter, USUAL_NAME) if voter else None,
        statuses=(*([Status(str(status))] if has_status else []), *(Status(name, TRUE) for name in flags)),
    )
    return replace(found, ways=(_answers(table, answer, found),))


def _is_flag(table: Table, name: str) -> bool:
    """Beside a tick for each class, `rejected` may be one of those."""
    is_class = fold(name) in map(fold, table.classes) or not table.find(*ANSWER_NAMES)
    return not is_class and table.is_simple(name) and set(table.words(name)) <= {*TRUE, "false", "0", "no"}


def named_item(table: Table, name: str) -> Chosen:
    return Chosen(require_column(name, list(filter(table.is_simple, table.names)), "item_column"), NAMED)


def like_answers(table: Table, columns: list[str]) -> list[str]:
    """Those that hold the known classes, or else all that hold neither sentences nor measurements."""
    filled = [name for name in columns if table.sample(name) and not table.is_prose(name)]
    return _holding(table, filled, table.classes) or table.without_measurements(filled) or filled


def _find_answer(table: Table, usual: tuple[str, ...]) -> str | None:
    if table.options.candidates_column:
        return require_column(table.options.candidates_column, table.names, "candidates_column")
    truth = table.truth if table.options.label_column else None
    return next((name for name in map(table.find, usual) if name and name != truth and not table.is_prose(name)), None)


def _has_other_votes(table: Table, answer: str | None) -> bool:
    """Beside `annotator_1` and `annotator_2`, `label` is the truth, and `user_id` says who wrote the text."""
    columns = [name for name in table.open_columns if name != answer and not names_a_summary(name)]
    named = [name for name in columns if (names_a_person(name) or names_an_answer(name)) and not names_a_detail(name)]
    alike = (
        _holding(table, table.without_measurements(columns), table.words(answer))
        if answer and table.is_simple(answer)
        else []
    )
    has_lists = answer is not None and any(map(table.holds_lists, named))
    return has_lists or len(alike) > 1 or sum(bool(number_in(name)) for name in named) > 1


def _fits(table: Table, item: str, voter: str | None) -> bool:
    """Whether a voter answers about once for each value of this column, unlike for a batch's name."""
    return voter is not None and table.count_distinct(item, voter) > 0.8 * len(table.dataset)


def _find_item(table: Table, columns: list[str], named: list[str], voter: str | None) -> Chosen | None:
    others = [name for name in columns if name != table.truth and not names_a_summary(name)]
    others = [name for name in others if plain_name(name) not in (*SCORE_NAMES, "confidence")]
    likelier = [name for name in others if is_id_column(table.dataset, name) or table.is_prose(name)]
    if any(plain_name(name) != "id" and not table.repeats(name) for name in named):
        # Where each item has one vote, an IP address or a time that repeats by chance is no rival.
        others = likelier
    # Without a voter, only the first column may name the item, and only if there is little else that it could be.
    rest = [*likelier, *others] if voter else [name for name in others[:1] if name in likelier or len(others) == 1]
    repeating = filter(table.repeats, dict.fromkeys(named + rest))
    fitting = (name for name in repeating if voter is None or _fits(table, name, voter))
    # A column of unique ids numbers either the votes, or items that each have one vote.
    item = next(fitting, None) or next(filter(table.repeats, named), None) or next(iter(named), None)
    why = USUAL_NAME if item in named else "its values repeat"
    return Chosen(item, f"{why}; --item-column names another") if item else None


def _answers(table: Table, answer: str | None, found: Decision) -> Way:
    why = NAMED if table.options.candidates_column else USUAL_NAME
    rest = [name for name in table.open_columns if name not in found.used_columns]
    may_be_ticks = answer is None or (why != NAMED and answer == table.truth and table.listed)
    if may_be_ticks and (ticks := find_ticks(table, rest, Role.VOTES)):
        return ticks
    if answer is None:
        rest = [name for name in rest if not names_a_detail(name) and not names_a_summary(name)]
        likely = like_answers(table, rest)
        if len(likely := list(filter(names_an_answer, likely)) or likely) != 1:
            raise InputError(
                f"Cannot tell which column has the votes. Give {option('candidates_column')} one of {listing(rest)}."
            )
        answer, why = likely[0], "no other column could be the answer"
    # Beside a person's answer, a score says how sure they were. A model scores several labels of one item.
    if (score := find_score_beside(table)) and table.is_simple(answer):
        is_person = found.voter and found.voter.column != table.find("voter", *MODEL_NAMES)
        keys = [each.column for each in (*found.item, found.voter) if each]
        has_several = found.item and 2 * table.count_distinct(*keys, answer) >= 3 * table.count_distinct(*keys)
        if not is_person or has_several or table.column(score).null_count or table.options.has_scores:
            return ScoredColumn(Role.SCORES, (answer, score), why, None if found.voter else MODEL)
    return answers_in(table, answer, why)
