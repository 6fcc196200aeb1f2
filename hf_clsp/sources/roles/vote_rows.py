"""Find the columns of a table with one row per item and voter."""

from dataclasses import replace

import pyarrow as pa

from hf_clsp.core.columns import first_column, require_column
from hf_clsp.core.errors import InputError, listing, option
from hf_clsp.sources.roles.class_columns import find_ticks
from hf_clsp.sources.roles.decision import NAMED, USUAL_NAME, Chosen, Decision, Status
from hf_clsp.sources.roles.names import names_a_detail, names_a_person, names_a_summary, names_an_answer, number_in
from hf_clsp.sources.roles.scores import find_score_beside
from hf_clsp.sources.roles.table import Table
from hf_clsp.sources.roles.vote_columns import answers_in
from hf_clsp.sources.usual_names import ANSWER_NAMES, ITEM_NAMES, MODEL_NAMES, NO_VOTE_STATUSES, VOTER_NAMES
from hf_clsp.sources.ways.class_columns import MODEL
from hf_clsp.sources.ways.columns import ScoredColumn
from hf_clsp.sources.ways.way import Role, Way


def find_vote_rows(table: Table, *, is_asked: bool) -> Decision | None:
    """Unless votes are asked for, the item, the voter and the answer must have usual names, and items must repeat."""
    options, simple = table.options, list(filter(table.is_simple, table.names))
    voter = first_column(VOTER_NAMES, simple)
    if options.candidates_column:
        answer: str | None = require_column(options.candidates_column, table.names, "candidates_column")
    else:
        usual = [*ANSWER_NAMES, *(f"{name}s" for name in ANSWER_NAMES if voter)]
        found = filter(None, map(table.find, usual))
        answer = next(
            (name for name in found if not ((options.label_column and name == table.truth) or table.is_prose(name))),
            None,
        )
    if not ((voter or answer or options.item_column) if is_asked else voter and answer):
        return None
    item = _find_item(table, [name for name in simple if name not in (voter, answer)], voter, answer, is_asked)
    repeats = item is not None and table.repeats(item.column)
    if not repeats and not (is_asked and voter and not _has_voter_columns(table)):
        return None
    if item and not voter:
        voter = first_column(MODEL_NAMES, simple)
    status = table.find("status", "assignment_status")
    statuses = (Status(status),) if status and status != answer and NO_VOTE_STATUSES & set(table.words(status)) else ()
    found = Decision(
        item=(item,) if item else (), voter=Chosen(voter, USUAL_NAME) if voter else None, statuses=statuses
    )
    return replace(found, ways=(_answers(table, answer, found),))


def named_item(table: Table, name: str) -> Chosen:
    return Chosen(require_column(name, list(filter(table.is_simple, table.names)), "item_column"), NAMED)


def _has_voter_columns(table: Table) -> bool:
    """Beside `annotator_1` and `annotator_2`, a column `user_id` says who wrote the text."""
    return sum(bool(number_in(name)) for name in table.names if names_a_person(name) or names_an_answer(name)) > 1


def _find_item(
    table: Table, columns: list[str], voter: str | None, answer: str | None, is_asked: bool
) -> Chosen | None:
    """A column whose values repeat, and for each of which a voter answers about once, unlike a batch's name."""
    if table.options.item_column is not None:
        return named_item(table, table.options.item_column)
    named = [found for name in ITEM_NAMES if (found := first_column([name], columns))]
    if not any(map(table.repeats, named)) and (not is_asked or _has_voter_columns(table)):
        return None

    def fits(name: str) -> bool:
        if voter is None:
            return name in named or (
                len(table.names) <= 3 and not set(table.words(name)) >= set(table.words(answer or name)[:3])
            )
        pairs = pa.table({"item": table.column(name), "by": table.column(voter)})
        return len(pairs.group_by(["item", "by"]).aggregate([])) > 0.8 * len(table.dataset)

    others = [name for name in columns if name != table.truth and not names_a_summary(name)]
    repeating = (name for name in dict.fromkeys(named + (others if voter else others[:1])) if table.repeats(name))
    # A column of unique ids numbers either the votes, or items that each have one vote.
    item = next(filter(fits, repeating), None) or next(filter(table.repeats, named), None) or next(iter(named), None)
    why = USUAL_NAME if item in named else "its values repeat"
    return Chosen(item, f"{why}; --item-column names another") if item else None


def _answers(table: Table, answer: str | None, found: Decision) -> Way:
    why = NAMED if table.options.candidates_column else USUAL_NAME
    rest = [name for name in table.open_columns if name not in found.used_columns]
    if not table.options.candidates_column and answer in (None, table.truth):
        ticks = find_ticks(table, rest, Role.VOTES) if answer is None or table.listed else None
        if ticks:
            return ticks
    if answer is None:
        rest = [name for name in rest if not names_a_detail(name) and not names_a_summary(name)]
        if len(likely := list(filter(names_an_answer, rest)) or like_answers(table, rest)) != 1:
            raise InputError(
                f"Cannot tell which column has the votes. Give {option('candidates_column')} one of {listing(rest)}."
            )
        answer, why = likely[0], "no other column could be the answer"
    # Beside a person's answer, a score says how sure they were. Where some rows have none, the others are a model's.
    if (score := find_score_beside(table)) and table.is_simple(answer):
        is_person = found.voter and found.voter.column != table.find("voter", *MODEL_NAMES)
        if not is_person or table.column(score).null_count or table.options.has_scores:
            return ScoredColumn(Role.SCORES, (answer, score), why, None if found.voter else MODEL)
    return answers_in(table, answer, why)


def like_answers(table: Table, columns: list[str]) -> list[str]:
    """Those that hold the known classes, or else those that hold short labels and no sentences."""
    known = {name.casefold() for name in table.classes}
    words = {name: table.words(name) for name in columns}
    if holding := [name for name in columns if 2 * sum(word in known for word in words[name]) > len(words[name])]:
        return holding
    if len(columns) == 1:
        return columns
    return [name for name in columns if words[name] and not table.is_prose(name)]
