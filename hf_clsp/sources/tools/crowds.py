"""The results of crowd platforms: MTurk, Toloka, CrowdFlower (now Appen) and SageMaker Ground Truth."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any

from hf_clsp.core.columns import find_column
from hf_clsp.sources.names import names_a_detail
from hf_clsp.sources.roles.class_columns import class_columns
from hf_clsp.sources.roles.decision import LIKELY, TOOLS_LAYOUT, TRUE, Chosen, Decision, Status
from hf_clsp.sources.roles.shapes import answers_in
from hf_clsp.sources.roles.table import Table, objects_in
from hf_clsp.sources.tools.tool import Tool, chosen, chosen_all, one_question, truth_among_inputs
from hf_clsp.sources.ways.nested import Nested, NotUnderstood, Records, Vote
from hf_clsp.sources.ways.way import Role, Way

_CROWDFLOWER_BOOKKEEPING = r"_.*|orig_.*|.*_gold(_reason)?|.*:(confidence|variance)"
_MTURK_BOOKKEEPING = (
    r"HIT(Type)?Id|Title|Description|Keywords|Reward|MaxAssignments|RequesterAnnotation|\w+InSeconds|Expiration|"
    r"NumberOfSimilarHITs|Assignment(Id|Status)|WorkerId|(Creation|Accept|Submit|(Auto)?Approval|Rejection)Time|"
    r"RequesterFeedback|\w+ApprovalRate|Approve|Reject|Answer\..*"
)


def _form_answers(table: Table, prefix: str) -> Way | None:
    """A question is one column, or a group of boxes such as `Answer.cat.on` or `Answer.pet.cat`, true or false."""
    columns = [name for name in table.matching(re.escape(prefix) + ".+") if table.sample(name)]
    groups: dict[str, dict[str, str]] = defaultdict(dict)
    for name in columns:
        if table.is_simple(name) and set(table.words(name)) <= {"true", "false"}:
            *group, box = name[len(prefix) :].removesuffix(".on").split(".", 1)
            groups[prefix + (group[0] if group and group[0] != box else "*")][name] = box
    # In a radio group, each button may have a name of its own, before its value: `Answer.option1.Cat`.
    for button in [each for each, boxes in groups.items() if len(boxes) == 1 and each != prefix + "*"]:
        groups[prefix + "*"] |= groups.pop(button)
    groups = {question: boxes for question, boxes in groups.items() if len(boxes) > 1}
    questions = [*groups, *(name for name in columns if not any(name in boxes for boxes in groups.values()))]
    if not (named := table.options.candidates_column):
        remarks = [name for name in questions if name not in groups and (table.is_prose(name) or _is_feedback(name))]
        questions = [name for name in questions if name not in remarks] or questions
    question = (named and find_column(prefix + named, questions)) or one_question(table, questions)
    if question in groups:
        boxes = groups[question]
        known = {column: box for column, box in boxes.items() if not table.listed or find_column(box, table.listed)}
        return class_columns(Role.VOTES, known or boxes, TOOLS_LAYOUT)
    return answers_in(table, question, TOOLS_LAYOUT) if question else None


def _is_feedback(name: str) -> bool:
    return names_a_detail(name) or "feedback" in name.lower()


def _mturk_votes(table: Table) -> Decision | None:
    """Batch results: a row per assignment, with `Input.*` and `Answer.*` columns."""
    packed = table.find("Answer.taskAnswers")
    way = _in_task_answers(table, packed) if packed else _form_answers(table, "Answer.")
    if way is None:
        return None
    # A requester rejects work by writing in the column `Reject`, and uploading the file.
    statuses = [Status(each.column) for each in chosen_all(table, "AssignmentStatus")]
    statuses += [Status(each.column, None) for each in chosen_all(table, "Reject") if table.sample(each.column)]
    item, voter = chosen_all(table, "HITId"), chosen(table, "WorkerId")
    return Decision((way,), item, voter, tuple(statuses), truth=truth_among_inputs(table, "Input."))


def _in_task_answers(table: Table, column: str) -> Way | None:
    """Crowd HTML elements put the whole form in one cell: `[{"category": {"label": "cat"}}]`."""
    forms = objects_in(table.sample(column))
    questions = list(dict.fromkeys(key for form in forms for key in form))
    boxes = [name for name in questions if all(_is_one_box(form.get(name)) for form in forms)]
    questions = ["*", *(name for name in questions if name not in boxes)] if len(boxes) > 1 else questions
    if find_column(table.options.candidates_column or "", [column]):
        table = table.without_named_answers()
    if not table.options.candidates_column:
        questions = [name for name in questions if not names_a_detail(name)] or questions
    question = one_question(table, questions)
    return (
        Records(Role.VOTES, (column,), f"the answers to {question!r}", partial(_answer, question)) if question else None
    )


def _answer(question: str, forms: Any) -> Iterator[Vote]:
    if question != "*":
        return Nested(question)([form.get(question) for form in forms or ()])
    boxes = [(name, box) for form in forms or () for name, box in form.items() if box and _is_one_box(box)]
    return (Vote(name if value == "on" else value) for name, box in boxes for value, is_on in box.items() if is_on)


def _is_one_box(answer: Any) -> bool:
    """A button with a name of its own: `{"option1": {"Cat": true}}`, or `{"cat": {"on": true}}`."""
    return answer is None or (isinstance(answer, dict) and [type(each) for each in answer.values()] == [bool])


MTURK = Tool(
    "MTurk",
    lambda table: table.has("HITId", "WorkerId") and bool(table.matching(r"Answer\..+")),
    _MTURK_BOOKKEEPING,
    _mturk_votes,
)


def _toloka_votes(table: Table) -> Decision | None:
    """A row per task and assignment, with `INPUT:*`, `OUTPUT:*` and `GOLDEN:*` columns."""
    if (way := _form_answers(table, "OUTPUT:")) is None:
        return None
    # An assignment is a page of several tasks, so without an id a task is known by its inputs.
    item = chosen_all(table, "ASSIGNMENT:task_id") or chosen_all(
        table, *filter(table.is_simple, table.matching("INPUT:.+"))
    )
    golden = chosen(table, "GOLDEN:" + way.columns[0].partition(":")[2]) if len(way.columns) == 1 else None
    is_one_label = (
        golden
        and table.is_simple(golden.column)
        and not any(isinstance(cell, list) for cell in table.sample(golden.column))
    )
    truth = golden if golden and is_one_label and table.sample(golden.column) else truth_among_inputs(table, "INPUT:")
    statuses = tuple(Status(each.column) for each in chosen_all(table, "ASSIGNMENT:status"))
    return Decision((way,), item, chosen(table, "ASSIGNMENT:worker_id", "ASSIGNMENT:user_id"), statuses, truth=truth)


TOLOKA = Tool(
    "Toloka",
    lambda table: bool(table.matching("(INPUT|ASSIGNMENT):.+") and table.matching("OUTPUT:.+")),
    r"(OUTPUT|GOLDEN|HINT|ASSIGNMENT|ACCEPT|CONFIDENCE|TASK):.*",
    _toloka_votes,
)


def _crowdflower_votes(table: Table) -> Decision | None:
    """The full report has a row per judgment. A question has a twin column, for the answers to test questions."""
    columns = [name for name in table.names if name not in table.matching(_CROWDFLOWER_BOOKKEEPING)]
    if not table.options.candidates_column:
        filled = [name for name in columns if table.sample(name) and not table.is_prose(name)]
        varying = [name for name in filled if table.varies(name, within="_unit_id")]
        columns = [name for name in filled if table.has(f"{name}_gold")] or varying or filled
    if (answer := one_question(table, columns)) is None:
        return None
    gold = table.find(f"{answer}_gold")
    # A test question may accept several answers, one on each line.
    is_truth = gold and table.sample(gold) and not any("\n" in str(cell) for cell in table.sample(gold))
    return Decision(
        (answers_in(table, answer, TOOLS_LAYOUT),),
        chosen_all(table, "_unit_id"),
        chosen(table, "_worker_id"),
        tuple(Status(each.column, TRUE) for each in chosen_all(table, "_tainted")),
        truth=Chosen(gold, LIKELY) if gold and is_truth else None,
    )


CROWDFLOWER = Tool(
    "CrowdFlower",
    lambda table: len(table.matching("_unit_id|_worker_id")) == 2,
    _CROWDFLOWER_BOOKKEEPING,
    _crowdflower_votes,
)


def _jobs(table: Table) -> list[str]:
    names = [name.removesuffix("-metadata") for name in table.matching(".+-metadata")]
    return [name for name in names if name in table.names]


def _job_answers(numbers: Any, metadata: Any) -> Iterator[Vote]:
    if numbers is None or (metadata or {}).get("failure-reason"):
        return
    if (name := metadata.get("class-name")) is not None:
        yield Vote(name, _voter(metadata))
    elif isinstance(numbers, list) and (metadata.get("class-map") or not numbers):
        yield from (Vote(_name_of(number, metadata["class-map"]), _voter(metadata)) for number in numbers)
    else:
        raise NotUnderstood("and its metadata names no class for the whole item. Spans and boxes cannot be read.")


def _name_of(number: Any, names: dict[str, str | None]) -> str:
    if (name := names.get(str(number))) is None:
        raise NotUnderstood(f"but the class-map of its metadata has no {number!r:.20}. Correct that record.")
    return name


def _voter(metadata: dict[str, Any]) -> str:
    """The manifest holds the workers' combined answer, or that of the job's own model."""
    return "automatic" if metadata.get("human-annotated") == "no" else "workers"


def _sagemaker_votes(table: Table) -> Decision | None:
    """In the output manifest, a job gives class numbers under its name, and the names in its metadata."""
    job = one_question(table, _jobs(table))
    if job is None:
        return None
    others = tuple(name for name in _jobs(table) if name != job)
    return Decision((Records(Role.VOTES, (job, f"{job}-metadata"), TOOLS_LAYOUT, _job_answers),), ignored=others)


SAGEMAKER = Tool(
    "SageMaker Ground Truth",
    lambda table: bool(table.find("source", "source-ref") and _jobs(table)),
    r".+-metadata",
    _sagemaker_votes,
)
