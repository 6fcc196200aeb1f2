"""Prodigy's `db-out`: a record per task and annotator, whose `answer` is accept, reject or ignore."""

from hf_clsp.core.columns import find_column
from hf_clsp.sources.roles.decision import TOOLS_LAYOUT, Decision, Status
from hf_clsp.sources.roles.table import Table
from hf_clsp.sources.roles.vote_columns import answers_in
from hf_clsp.sources.tools.tool import Tool, chosen, chosen_all, one_question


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
    # Tasks with the same input and different labels have different task hashes.
    item = chosen(table, "_input_hash", "_task_hash", "text")
    # Without named sessions, these are null.
    voters = [each for each in chosen_all(table, "_annotator_id", "_session_id") if table.sample(each.column)]
    way = answers_in(table, answer, TOOLS_LAYOUT)
    return Decision((way,), (item,) if item else (), next(iter(voters), None), (Status(status),))


TOOL = Tool(
    "Prodigy",
    _matches,
    r"_\w+|answer|accept|options|config|meta|score|priority|flagged|versions|sessions|view_id",
    _votes,
)
