"""The order in which roles are looked for. A flag comes first, then a column's usual name, then its content."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from typing import Any

from datasets import Dataset

from hf_clsp.core.columns import (
    AUDIT_DRAWN,
    CANDIDATE_VOTES,
    CANDIDATES,
    CANDIDATES_NAMES,
    CHECKED_LABEL,
    LABEL,
    LABEL_NAMES,
    LOOSE_LABEL_NAMES,
    ORIGINAL_CANDIDATES,
    RESOLVED_COLUMNS,
    TRAIN,
    choose_column,
    find_column,
    first_column,
    plain_name,
    require_column,
)
from hf_clsp.core.errors import InputError, listing, option
from hf_clsp.core.names import fold, tidy
from hf_clsp.dataset.tables import Splits, arrow_column, class_names, column_type, holds_numbers
from hf_clsp.sources.labels import can_spell_classes
from hf_clsp.sources.names import (
    ITEM_NAMES,
    MODEL_NAMES,
    RULED_OUT_NAMES,
    names_a_person,
    names_a_summary,
    names_an_answer,
    names_the_truth,
)
from hf_clsp.sources.options import RoleOptions
from hf_clsp.sources.roles.class_columns import find_ticks
from hf_clsp.sources.roles.decision import LIKELY, NAMED, USUAL_NAME, Chosen, Decision
from hf_clsp.sources.roles.items import with_items_checked
from hf_clsp.sources.roles.scores import find_clear_scores, find_likely_scores, find_score_beside, no_scores
from hf_clsp.sources.roles.shapes import answers_in
from hf_clsp.sources.roles.table import Table, objects_in
from hf_clsp.sources.roles.votes import find_vote_columns, find_vote_rows, has_only_a_label, named_item
from hf_clsp.sources.tools.tool import Tool
from hf_clsp.sources.ways.columns import NO, YES, SetColumn
from hf_clsp.sources.ways.nested import Records, Vote, keys_of
from hf_clsp.sources.ways.way import Cut, Role, Way

# A tick or a score. Other whole numbers may be class numbers.
_MARK = re.compile(r"[01xX✓✔✅]|-?\d*[.,]\d+|-?[\d.]+e-\d+")
_ABOUT_THE_WORK = re.compile(
    r"(lead|work|answer|response|reaction)_time.*|time_(spent|taken).*|((label|answer|vote)_)?confidence|"
    r"(.*_)?(votes|annotations|annotators)(_.*)?"
)
_BESIDE_COUNTS = ("unknown", "unsure", "other", "total", "sum", "n")


def table_of(
    splits: Splits, options: RoleOptions, listed: list[str] | None = None, decimal: str | None = None
) -> Table:
    train = splits[TRAIN]
    # Without a class list, only ticks or scores show that a column `gold` is a class.
    usual = _truth_names(LABEL_NAMES, [train], listed or _classes_of_sets(train) or (() if options.has_votes else None))
    truth = first_column([options.label_column] if options.label_column else usual, train.column_names)
    return Table(train, options, listed, truth, decimal)


def decide(table: Table, tool: Tool | None) -> Decision:
    """The columns that give the labels. `with_truth` completes the decision."""
    options = table.options
    if options.ruled_out_column or _has_sets(table):
        found = decide_by_name(table)
    else:
        asks_tool = not options.vote_columns and (options.has_votes or not options.has_scores)
        answers = tool.votes(table) if tool and asks_tool else None
        if answers and options.item_column:
            answers = replace(answers, item=(named_item(table, options.item_column),))
        is_named_sets = answers is None and options.candidates_column and not options.has_votes
        found = decide_by_name(table) if is_named_sets else _search(table, tool, answers)
    found = replace(
        found,
        cut=Cut(options.top_k, options.threshold),
        checked=table.find(CHECKED_LABEL),
        ignored=_ignored_columns(table, found, tool.bookkeeping if tool else None),
        tool=tool.name if tool and found.has_votes else None,
    )
    return with_items_checked(table, found)


def decide_by_name(table: Table) -> Decision:
    """Only a column of sets, which a flag names or which has a usual name."""
    options, original = table.options, table.find(ORIGINAL_CANDIDATES)
    decision = Decision(checked=table.find(CHECKED_LABEL))
    if options.ruled_out_column:
        column = require_column(options.ruled_out_column, table.names, "ruled_out_column")
        return replace(decision, ways=(SetColumn(Role.RULED_OUT, (column,), NAMED),))
    named, why = options.candidates_column, NAMED if options.candidates_column else USUAL_NAME
    if (sets := choose_column(named, CANDIDATES_NAMES, table.names, "candidates_column") or original) is None:
        return decision
    if table.is_nested(sets) and any(map(keys_of, objects_in(table.sample(sets)))):
        return replace(decision, ways=(answers_in(table, sets, why),))
    is_ours = sets in (CANDIDATES, ORIGINAL_CANDIDATES) and class_names(table.dataset, sets) is not None
    return replace(
        decision,
        ways=(SetColumn(Role.SETS, (sets,), why),),
        original=SetColumn(Role.SETS, (original,), USUAL_NAME) if original and not named else None,
        exported_votes=None if is_ours or named else _exported_votes(table),
        sets_may_be_votes=options.any_labels and not is_ours and original is None,
    )


def with_truth(decision: Decision, splits: Splits, named: str | None) -> Decision:
    """Often only the test split has true labels, so every split is looked at."""
    if decision.truth and not named:
        return decision
    usual = LABEL_NAMES if decision.ways else (*LABEL_NAMES, *LOOSE_LABEL_NAMES)
    names = [named] if named else _truth_names(usual, splits.values(), _classes_of_sets(splits[TRAIN]) or ())
    for split, dataset in splits.items():
        taken = () if named else {*decision.ignored, *decision.columns_in(dataset, split)}
        if column := first_column(names, [name for name in dataset.column_names if name not in taken]):
            return replace(decision, truth=Chosen(column, NAMED if named else USUAL_NAME))
    if named:
        require_column(named, splits[TRAIN].column_names, "label_column")
    train = splits[TRAIN]
    likely = [name for name in decision.ignored if names_the_truth(name) and name not in decision.used_columns]
    if len(likely) == 1 and not decision.tool and can_spell_classes(column_type(train, likely[0])):
        return replace(decision, truth=Chosen(likely[0], LIKELY))
    return decision


def _classes_of_sets(train: Dataset) -> list[str] | None:
    return class_names(train, CANDIDATES) if CANDIDATES in train.info.features else None


def _has_sets(table: Table) -> bool:
    """Whether a column of sets is to be read. --votes alone asks nothing new of sets that have their votes."""
    options = table.options
    if options.candidates_column:
        return not options.has_votes and plain_name(options.candidates_column) in (CANDIDATES, ORIGINAL_CANDIDATES)
    if options.has_scores or options.vote_columns or not table.find(*CANDIDATES_NAMES, ORIGINAL_CANDIDATES):
        return False
    return not options.votes or _exported_votes(table) is not None


def _search(table: Table, tool: Tool | None, answers: Decision | None) -> Decision:
    """Without a flag, only unmistakable layouts count. With --votes alone, scores count where there are no votes."""
    options = table.options
    if answers is None and not options.ways_to_sets and (ruled_out := table.find(*RULED_OUT_NAMES)):
        return Decision((SetColumn(Role.RULED_OUT, (ruled_out,), USUAL_NAME),))
    if options.any_labels and not (options.ways_to_sets or tool) and has_only_a_label(table):
        return Decision()
    is_asked = options.seeks_votes or options.has_scores
    scores = tool.scores(table) if tool and not options.scores_column else []
    scores = scores or (find_clear_scores(table) if is_asked else [])
    found = answers or _search_votes(table, [name for way in scores for name in way.columns])
    scores = [way for way in scores if set(way.columns).isdisjoint(found.columns)]
    if not found.ways or options.has_scores or (options.any_labels and not options.ways_to_sets):
        if is_asked and not scores and Role.SCORES not in found.roles and (options.has_scores or not found.ways):
            scores = find_likely_scores(table, found.columns, is_asked=options.has_scores)
        found = replace(found, ways=(*found.ways, *scores)) if found.ways else _only_scores(table, scores)
    else:
        found = replace(found, ignored=(*found.ignored, *(name for way in scores for name in way.columns)))
    if options.has_scores and Role.SCORES not in found.roles:
        raise no_scores(table)
    has_classes = table.listed or options.label_column or table.find(*LABEL_NAMES, *LOOSE_LABEL_NAMES)
    if not found.ways and options.seeks_votes and (options.has_votes or not has_classes):
        raise InputError(
            f"Cannot tell where the votes are among the columns {listing(table.names)}. For a column per annotator, "
            f"give {option('vote_columns')}. For a row per vote, give --votes, --item-column and --candidates-column. "
            "For one label in each row, give --label-column, and for one set --candidates-column. If the rows have no "
            f"labels yet, list the classes with {option('classes')}."
        )
    return found


def _search_votes(table: Table, taken: list[str]) -> Decision:
    """`taken` are the columns of scores."""
    options = table.options
    only_scores = options.has_scores and not options.has_votes
    if not (only_scores or options.vote_columns or options.candidates_column) and (stored := _exported_votes(table)):
        return Decision((stored,))
    if not options.vote_columns and (not only_scores or (not taken and find_score_beside(table))):
        long = find_vote_rows(table, is_asked=options.seeks_votes or options.has_scores)
        if long and (_are_peoples_answers(table, long) or not set(long.columns) & set(taken)):
            return long
    if options.seeks_votes:
        voters = Decision(tuple(find_vote_columns(table, taken)))
        if (voters.ways or options.has_votes) and not _are_ticks(table, voters.columns):
            return voters
    columns = [name for name in table.open_columns if not names_a_person(name)]
    is_scored = only_scores or taken or (options.seeks_votes and find_likely_scores(table, [], is_asked=False))
    ticks = None if is_scored else find_ticks(table, columns, Role.TICKS)
    return Decision((ticks,) if ticks else ())


def _are_peoples_answers(table: Table, rows: Decision) -> bool:
    """Where several people answer for each item, a number beside an answer does not make it a model's."""
    has_people = rows.voter is not None and names_a_person(rows.voter.column)
    return has_people and any(table.repeats(each.column) for each in rows.item)


def _only_scores(table: Table, scores: list[Way]) -> Decision:
    """Several rows may be about one item, as when each has another model's scores."""
    named, model = table.options.item_column, table.find(*MODEL_NAMES, "voter")
    usual = table.find(*ITEM_NAMES) if model else None
    item = named_item(table, named) if named else Chosen(usual, USUAL_NAME) if usual else None
    if not scores or not item or not table.repeats(item.column):
        return Decision(tuple(scores))
    return Decision(tuple(scores), (item,), Chosen(model, USUAL_NAME) if model else None)


def _are_ticks(table: Table, columns: list[str]) -> bool:
    """Columns of yes and no are classes, unless a flag or their names call them votes. Columns of `x` always are."""
    if table.options.vote_columns or not columns or any(names_a_person(n) or names_an_answer(n) for n in columns):
        return False
    words = {word.lower() for name in columns for word in table.words(name)}
    return words <= {*YES, *NO} and (not table.options.has_votes or words <= {*YES} - {"1"})


def _exported_votes(table: Table) -> Way | None:
    def parse(votes: Any) -> Iterator[Vote]:
        return (Vote(vote["label"], vote.get("voter"), vote.get("score")) for vote in votes or ())

    if CANDIDATE_VOTES not in table.names or not table.is_nested(CANDIDATE_VOTES):
        return None
    records = objects_in(table.sample(CANDIDATE_VOTES))
    is_ours = records and all({"label"} <= record.keys() <= {"voter", "label", "score"} for record in records)
    return Records(Role.VOTES, (CANDIDATE_VOTES,), USUAL_NAME, parse) if is_ours else None


def _truth_names(names: Iterable[str], datasets: Collection[Dataset], classes: Iterable[str] | None) -> list[str]:
    """Those of these names whose column is no class's own. `classes` is None where the columns may name them."""
    known = None if classes is None else set(map(fold, classes))
    return [name for name in names if not any(_is_a_class(name, dataset, known) for dataset in datasets)]


def _is_a_class(name: str, dataset: Dataset, classes: set[str] | None) -> bool:
    if name == LABEL or name not in ({"gold"} if classes is None else classes):
        return False
    if (column := find_column(name, dataset.column_names)) is None or class_names(dataset, column):
        return False
    words = {tidy(str(value)) for value in arrow_column(dataset, column).drop_null().slice(0, 1000).to_pylist()}
    return all(map(_MARK.fullmatch, words)) if classes is None else classes.isdisjoint(map(fold, words))


def _ignored_columns(table: Table, found: Decision, bookkeeping: str | None) -> tuple[str, ...]:
    """`bookkeeping` is a tool's pattern for their names."""
    names = {*found.ignored, *(table.matching(bookkeeping) if bookkeeping else ())}
    if found.exported_votes:
        names |= {*RESOLVED_COLUMNS, AUDIT_DRAWN}
    if len(found.item) == 1 and holds_numbers(table.dataset, found.item[0].column):
        names.add(found.item[0].column)
    if found.has_votes:
        names |= {name for name in table.names if _is_about_votes(name, found) and not table.is_prose(name)}
    return tuple(name for name in table.names if name in names)


def _is_about_votes(name: str, found: Decision) -> bool:
    if (plain := plain_name(name)) in (*LABEL_NAMES, CHECKED_LABEL, CANDIDATE_VOTES, *RESOLVED_COLUMNS):
        return False
    is_count = Role.COUNTS in found.roles and plain in _BESIDE_COUNTS
    is_named_so = names_a_person(name) or names_an_answer(name) or names_a_summary(name)
    return is_count or is_named_so or bool(_ABOUT_THE_WORK.fullmatch(plain))
