"""Argilla: version 2's flat columns (`to_datasets`, the Hub) and nested records (`to_json`), and version 1's lists."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from hf_clsp.sources.roles.decision import TOOLS_LAYOUT, Decision, Status
from hf_clsp.sources.roles.shapes import answers_in
from hf_clsp.sources.roles.table import Table, objects_in
from hf_clsp.sources.tools.tool import Tool, chosen, one_question
from hf_clsp.sources.ways.nested import Nested, Records, Vote
from hf_clsp.sources.ways.way import Role, Way

_BOOKKEEPING = (
    r"id|_server_id|external_id|status|(inserted|updated)_at|responses|suggestions|metadata|"
    r".*\.responses(\..*)?|.*[.-]suggestion([.-].*)?"
)


def _columns(table: Table, *names: str) -> tuple[str, ...]:
    return tuple(name for name in names if name in table.names)


def _flat_question(table: Table, ending: str) -> str | None:
    """The user may name the question, or its column."""
    columns = table.matching(rf".+\.{ending}")
    named = table.find(f"{table.options.candidates_column}.{ending}") if table.options.candidates_column else None
    if len(columns) > 1 and not table.options.candidates_column:
        # Answers in free text are no classes.
        columns = [name for name in columns if not _are_remarks(table.sample(name))] or columns
    return named or one_question(table, columns)


def _are_remarks(cells: list[Any]) -> bool:
    texts = [each for cell in cells for each in (cell if isinstance(cell, list) else [cell]) if isinstance(each, str)]
    return len(set(texts)) == len(texts) > 0 and 2 * sum(" " in text for text in texts) > len(texts)


def _flat_votes(table: Table) -> Decision | None:
    if not table.matching(r".+\.responses") or (name := _flat_question(table, "responses")) is None:
        return None
    columns, nested = _columns(table, name, f"{name}.users", f"{name}.status"), Nested(name)

    def parse(*cells: Any) -> Iterator[Vote]:
        cell_of = dict(zip(columns, cells, strict=True))
        return nested(cells[0], cell_of.get(f"{name}.users"), None, cell_of.get(f"{name}.status"))

    return Decision((Records(Role.VOTES, columns, TOOLS_LAYOUT, parse),))


def _flat_scores(table: Table) -> list[Way]:
    names = [name for name in table.matching(r".+\.suggestion") if table.sample(name)]
    if table.options.candidates_column:
        names = [
            name
            for name in names
            if name.rpartition(".")[0] == table.options.candidates_column.removesuffix(".responses")
        ]
    if len(names) != 1:
        return []
    name = names[0]
    columns, nested = _columns(table, name, f"{name}.agent", f"{name}.score"), Nested(name)

    def parse(*cells: Any) -> Iterator[Vote]:
        cell_of = dict(zip(columns, cells, strict=True))
        return nested(cells[0], cell_of.get(f"{name}.agent") or name, cell_of.get(f"{name}.score"))

    return [Records(Role.SCORES, columns, TOOLS_LAYOUT, parse)]


def _under(question: str, nested: Nested, by_question: Any) -> Iterator[Vote]:
    return nested((by_question or {}).get(question))


def _questions_in(table: Table, name: str) -> list[str]:
    records = objects_in(table.sample(name)) if name in table.names else []
    return list(dict.fromkeys(key for record in records for key, value in record.items() if value))


def _nested_votes(table: Table) -> Decision | None:
    named = table.options.candidates_column
    questions = _questions_in(table, "responses")
    if not questions or not (
        question := one_question(table.without_named_answers() if named == "responses" else table, questions)
    ):
        return None
    parse = partial(_under, question, Nested(question))
    return Decision((Records(Role.VOTES, ("responses",), f"the answers to {question!r}", parse),))


def _nested_scores(table: Table) -> list[Way]:
    questions = [
        each for each in _questions_in(table, "suggestions") if table.options.candidates_column in (None, each)
    ]
    if len(questions) != 1:
        return []
    return [Records(Role.SCORES, ("suggestions",), TOOLS_LAYOUT, partial(_under, questions[0], Nested("suggestions")))]


def _version_1_questions(table: Table) -> list[str]:
    names = [name.removesuffix("-suggestion") for name in table.matching(".+-suggestion")]
    return [name for name in names if name in table.names]


def _version_1_votes(table: Table) -> Decision | None:
    name = one_question(table, _version_1_questions(table))
    return Decision((Records(Role.VOTES, (name,), TOOLS_LAYOUT, Nested(name)),)) if name else None


def _oldest_votes(table: Table) -> Decision | None:
    """Version 1's records for text classification have one `annotation` each."""
    if one_question(table, ["annotation"]) is None:
        return None
    way, statuses = answers_in(table, "annotation", TOOLS_LAYOUT), tuple(map(Status, _columns(table, "status")))
    return Decision((way,), voter=chosen(table, "annotation_agent"), statuses=statuses)


FLAT = Tool(
    "Argilla",
    lambda table: bool(table.matching(r".+\.(responses|suggestion)")),
    _BOOKKEEPING,
    _flat_votes,
    _flat_scores,
)
NESTED = Tool(
    "Argilla",
    lambda table: {"fields", "responses", "suggestions"} <= set(table.names),
    _BOOKKEEPING,
    _nested_votes,
    _nested_scores,
    unfolded=("fields", "vectors"),
)
VERSION_1 = Tool("Argilla", lambda table: bool(_version_1_questions(table)), _BOOKKEEPING, _version_1_votes)
TEXT_RECORDS = Tool(
    "Argilla",
    lambda table: {"annotation", "annotation_agent", "prediction"} <= set(table.names),
    rf"{_BOOKKEEPING}|prediction(_agent)?|multi_label|explanation|event_timestamp|metrics",
    _oldest_votes,
)
