"""Once a column has its role: which way reads its cells."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from hf_clsp.core.columns import plain_name
from hf_clsp.core.errors import InputError, listing, option
from hf_clsp.core.names import fold, is_class_number
from hf_clsp.dataset.tables import class_names, holds_numbers
from hf_clsp.sources.names import (
    SCORE_NAMES,
    SCORES_NAMES,
    VOTER_NAMES,
    VOTERS_NAMES,
    names_a_person,
    names_counts,
    names_voters,
    number_in,
)
from hf_clsp.sources.roles.class_columns import are_counts
from hf_clsp.sources.roles.table import Table, objects_in
from hf_clsp.sources.ways.columns import MODEL, ClassLists, ScoredColumn, VoteColumn
from hf_clsp.sources.ways.nested import Nested, Records, Vote, is_plain_number, keys_of
from hf_clsp.sources.ways.way import Role, Way

_MOST_KEYS_TO_COMPARE = 1000


def answers_in(table: Table, name: str, why: str, voter: str | None = None) -> Way:
    """A column in which a cell is one voter's answer, or says itself who voted."""
    if not table.is_nested(name):
        return VoteColumn(Role.VOTES, (name,), why, voter)
    nested = Nested(name, role := _role_of_numbers(table, name))

    if role == Role.VOTES and any(_has_unused_score(record) for record in objects_in(table.sample(name)[:100])):
        why += "; one score for a voter's answer is taken as confidence, unless --top-k is given"

    def parse(value: Any) -> Iterator[Vote]:
        return nested(value.split("|") if isinstance(value, str) else value, voter)

    return Records(role, (name,), why, parse, is_ordered=role != Role.VOTES and not has_models(table, name))


def all_votes_in(table: Table, name: str, why: str) -> Way:
    """The only column of votes. Unless it lists several, it is one voter's."""
    if not _lists_several(table, name):
        return answers_in(table, name, why, name)
    voters = table.find(*VOTERS_NAMES, *VOTER_NAMES) or next(filter(names_voters, table.names), None)
    if voters and voters != name and not table.is_nested(voters) and _lists_several(table, voters):
        return Records(Role.VOTES, (name, voters), why, Nested(name).side_by_side)
    _refuse_pairs(table, name)
    if table.is_nested(name):
        return answers_in(table, name, why)
    numbers = _as_matrix(table.sample(name)) if not class_names(table.dataset, name) else None
    if numbers is not None and (numbers % 1 > 0).any() and not (numbers > 1).any():
        return ClassLists(Role.SCORES, (name,), why)
    fits = numbers is not None and (not table.listed or len(table.listed) == numbers.shape[1])
    if names_counts(name) or (numbers is not None and fits and are_counts(numbers)):
        return ClassLists(Role.COUNTS, (name,), f"{why}; each list has a count for each class")
    return VoteColumn(Role.VOTES, (name,), why, holds_all=True)


def scores_in(table: Table, name: str, why: str) -> Way:
    """Objects name their classes, and so does a column of labels beside the scores. Other lists are in class order."""
    nested = Nested(name, Role.SCORES)
    if table.is_nested(name):
        is_keyed = not any(map(keys_of, objects_in(table.sample(name))))
        return Records(Role.SCORES, (name,), why, nested, is_ordered=is_keyed)
    stem = re.sub(rf"({'|'.join([*SCORES_NAMES, *SCORE_NAMES])}|confidences?)$", "", plain_name(name))
    labels = table.find(*(stem + word for word in ("labels", "classes", "label")))
    if labels and holds_numbers(table.dataset, name):
        return ScoredColumn(Role.SCORES, (labels, name), why, stem.strip("_") or MODEL)
    if labels and table.holds_lists(labels) and not names_a_person(labels):
        if voters := next((each for each in table.names if names_voters(each) and table.aligns(each, name)), None):
            return Records(Role.SCORES, (labels, voters, name), why, nested)
        return Records(Role.SCORES, (labels, name), why, lambda ranked, scores: nested(ranked, None, scores))
    return ClassLists(Role.SCORES, (name,), why)


def has_models(table: Table, name: str) -> bool:
    """Whether named voters give scores. Unlike a person's confidence, those are for several labels of a row."""

    def scores_several(cell: Any) -> bool:
        voters = []
        for record in objects_in([cell]):
            if (keys := keys_of(record)) and keys.voter and (score := record.get(keys.confidence)) is not None:
                voter, count = record[keys.voter], len(score) if isinstance(score, list) else 1
                voters += voter if isinstance(voter, list) else [voter] * count
                if table.options.has_scores and plain_name(str(keys.confidence)) in SCORE_NAMES:
                    return True
        return len(set(map(str, voters))) < len(voters)

    cells = table.sample(name) if table.is_nested(name) else []
    return 4 * sum(map(scores_several, cells)) > len(cells)


def _has_unused_score(record: dict[Any, Any]) -> bool:
    keys = keys_of(record)
    return keys is not None and keys.score is None and record.get(keys.confidence) is not None


def _lists_several(table: Table, name: str) -> bool:
    if number_in(name) and names_a_person(name) and not table.is_nested(name):
        return False
    marks = r"[|;,]|^[-\d ]+ -?\d+$" + "| " * plain_name(name).endswith("s")
    return table.holds_lists(name) or any(re.search(marks, str(value)) for value in table.sample(name))


def _refuse_pairs(table: Table, name: str) -> None:
    """In `[["ann", "cat"]]` and `cat:2|dog:1`, nothing says which half is the class."""
    cells = table.sample(name)
    items = [item for cell in cells for item in (cell if isinstance(cell, list) else re.split("[|;,]", str(cell)))]
    are_pairs = all(isinstance(item, list | tuple) and len(item) == 2 and isinstance(item[1], str) for item in items)
    are_pairs = are_pairs and len(items) > 2 and {str(item[0]) for item in items}.isdisjoint(item[1] for item in items)
    are_counted = all(isinstance(item, str) and re.fullmatch(r".+[:=(] ?\d{1,3}\)?", item) for item in items)
    if items and not table.listed and (are_pairs or are_counted):
        raise InputError(
            f'Column {name!r} holds pairs such as {items[0]!r:.60}. Write votes as {{"ann": "cat"}}, and counts as '
            f'{{"cat": 2}}. If these are class names, list them with {option("classes")}.'
        )


def _as_matrix(cells: list[Any]) -> np.ndarray | None:
    """None unless all are lists of numbers, of one length."""
    if not all(isinstance(each, list) and all(map(is_plain_number, each)) for each in cells):
        return None
    return np.array(cells, dtype=float) if len(set(map(len, cells))) == 1 and len(cells[0]) > 1 else None


def _role_of_numbers(table: Table, name: str) -> Role:
    """In `{"a": 2, "b": 0}`, the keys are classes or voters."""
    records = objects_in(table.sample(name))
    if any((keys := keys_of(record)) and keys.score and not keys.voter for record in records) or has_models(
        table, name
    ):
        return Role.SCORES
    keyed = [{key: n for key, n in record.items() if is_plain_number(n)} for record in records if not keys_of(record)]
    if not (in_use := list(dict.fromkeys(key for record in keyed for key in record))[:_MOST_KEYS_TO_COMPARE]):
        return Role.VOTES
    numbers, names = np.array([list(map(record.get, in_use)) for record in keyed], float), list(map(str, in_use))
    if (numbers % 1 > 0).any():
        return Role.SCORES
    classes = {fold(each) for each in table.classes if not is_class_number(each)}
    if names_counts(name) or not classes.isdisjoint(map(fold, names)):
        return Role.COUNTS
    if all(names_a_person(key) or (number_in(key) and not is_class_number(key)) for key in names):
        return Role.VOTES
    if (verdict := are_counts(numbers) if len(numbers) > 3 else None) is None:
        raise InputError(
            f"In column {name!r}, the keys {listing(names)} could be classes with their counts, or voters with their "
            f"class numbers. If they are classes, list them with {option('classes')}. If they are voters, write their "
            "answers as texts."
        )
    return Role.COUNTS if verdict else Role.VOTES
