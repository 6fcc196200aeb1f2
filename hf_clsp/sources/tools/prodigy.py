"""Prodigy's `db-out`: a record per task and annotator, whose `answer` is accept, reject or ignore."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from hf_clsp.core.columns import find_column
from hf_clsp.sources.roles.decision import TOOLS_LAYOUT, Decision, Status
from hf_clsp.sources.roles.shapes import answers_in
from hf_clsp.sources.roles.table import Table, objects_in
from hf_clsp.sources.tools.tool import Tool, chosen, chosen_all, one_question
from hf_clsp.sources.ways.nested import Records, Vote
from hf_clsp.sources.ways.way import Role


def _matches(table: Table) -> bool:
    answer = table.find("answer")
    is_signed = table.find("_input_hash", "_task_hash", "_view_id") or table.has("accept", "options")
    return bool(answer and is_signed) and set(table.words(str(answer))) <= {"accept", "reject", "ignore"}


def _votes(table: Table) -> Decision | None:
    """The choice interface lists the chosen options in `accept`. The binary one asks about a `label`."""
    status = str(table.find("answer"))
    if find_column(table.options.candidates_column or "", [status]):
        table = table.without_named_answers()
    questions = [each.column for each in chosen_all(table, "accept", "label")]
    if (answer := one_question(table, questions if table.options.candidates_column else questions[:1])) is None:
        return None
    # Tasks with one input and different labels differ in their task hashes. Hashes have 32 bits, so some collide.
    inputs = [each for each in chosen_all(table, "text", "image", "html", "input") if table.is_simple(each.column)]
    item = (*filter(None, [chosen(table, "_input_hash", "_task_hash")]), *inputs)
    statuses = (Status(status),)
    # Without named sessions, these are null.
    voters = [each for each in chosen_all(table, "_annotator_id", "_session_id") if table.sample(each.column)]
    ways = [answers_in(table, answer, TOOLS_LAYOUT)]
    if answer == table.find("accept") and (options := _numbered_options(table)):
        ways = [Records(Role.VOTES, (answer, options), TOOLS_LAYOUT, _texts_of_options)]
    elif answer == table.find("label") and "reject" in table.words(status):
        why, statuses = "reject means any other class", (Status(status, ["ignore"]),)
        ways = [
            Records(Role.VOTES, (answer, status), why, partial(_label_if, said), are_denials=said == "reject")
            for said in ("accept", "reject")
        ]
    # Above the options, a `label` that never changes is a heading.
    headings = tuple(each.column for each in chosen_all(table, "label") if len(set(table.words(each.column))) == 1)
    return Decision(tuple(ways), item, next(iter(voters), None), statuses, ignored=headings)


def _label_if(said: str, label: Any, answer: Any) -> Iterator[Vote]:
    return iter([Vote(label)] if str(answer).strip().lower() == said else [])


def _numbered_options(table: Table) -> str | None:
    name = table.find("options")
    options = objects_in(table.sample(name)) if name else []
    return name if options and all(isinstance(each.get("id"), int) and each.get("text") for each in options) else None


def _texts_of_options(accepted: Any, options: Any) -> Iterator[Vote]:
    text_of = {option["id"]: option["text"] for option in options or ()}
    return (Vote(text_of[number]) for number in accepted or ())


TOOL = Tool(
    "Prodigy",
    _matches,
    r"_\w+|answer|accept|options|config|meta|score|priority|flagged|versions|sessions|view_id",
    _votes,
)
