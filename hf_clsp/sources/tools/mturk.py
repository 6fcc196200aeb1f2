"""MTurk's batch results: a row per assignment, with `Input.*` and `Answer.*` columns."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from hf_clsp.core.columns import find_column
from hf_clsp.sources.roles.decision import Decision, Status
from hf_clsp.sources.roles.names import names_a_detail
from hf_clsp.sources.roles.table import Table, objects_in
from hf_clsp.sources.tools.forms import form_answers
from hf_clsp.sources.tools.tool import Tool, chosen, chosen_all, one_question, truth_among_inputs
from hf_clsp.sources.ways.nested import Nested
from hf_clsp.sources.ways.records import Records, Vote
from hf_clsp.sources.ways.way import Role, Way

_BOOKKEEPING = (
    r"HIT(Type)?Id|Title|Description|Keywords|Reward|MaxAssignments|RequesterAnnotation|\w+InSeconds|Expiration|"
    r"NumberOfSimilarHITs|Assignment(Id|Status)|WorkerId|(Creation|Accept|Submit|(Auto)?Approval|Rejection)Time|"
    r"RequesterFeedback|\w+ApprovalRate|Approve|Reject|Answer\..*"
)


def _votes(table: Table) -> Decision | None:
    packed = table.find("Answer.taskAnswers")
    way = _in_task_answers(table, packed) if packed else form_answers(table, "Answer.")
    if way is None:
        return None
    # A requester rejects work by writing in the column `Reject`, and uploading the file.
    statuses = [Status(each.column) for each in chosen_all(table, "AssignmentStatus")]
    statuses += [Status(each.column, None) for each in chosen_all(table, "Reject") if table.sample(each.column)]
    item, voter = chosen_all(table, "HITId"), chosen(table, "WorkerId")
    return Decision((way,), item, voter, tuple(statuses), truth=truth_among_inputs(table, "Input."))


def _in_task_answers(table: Table, column: str) -> Way | None:
    """Crowd HTML elements put the whole form in one cell: `[{"category": {"label": "cat"}}]`."""
    questions = list(dict.fromkeys(key for form in objects_in(table.sample(column)) for key in form))
    if find_column(table.options.candidates_column or "", [column]):
        table = table.without_named_answers()
    if not table.options.candidates_column:
        questions = [name for name in questions if not names_a_detail(name)] or questions
    question = one_question(table, questions)
    return (
        Records(Role.VOTES, (column,), f"the answers to {question!r}", partial(_answer, question)) if question else None
    )


def _answer(question: str, forms: Any) -> Iterator[Vote]:
    return Nested(question)([form.get(question) for form in forms or ()])


TOOL = Tool(
    "MTurk", lambda table: table.has("HITId", "WorkerId") and bool(table.matching(r"Answer\..+")), _BOOKKEEPING, _votes
)
