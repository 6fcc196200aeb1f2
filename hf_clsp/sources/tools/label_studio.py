"""Label Studio. Its JSON has a record per task, and its JSON-MIN and CSV have a row per annotation."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from hf_clsp.core.columns import find_column
from hf_clsp.sources.roles.decision import TOOLS_LAYOUT, Decision, Status
from hf_clsp.sources.roles.shapes import answers_in
from hf_clsp.sources.roles.table import Table, objects_in
from hf_clsp.sources.roles.votes import like_answers
from hf_clsp.sources.tools.tool import Tool, chosen, chosen_all, one_question
from hf_clsp.sources.ways.nested import NotUnderstood, Records, Vote
from hf_clsp.sources.ways.way import Role, Way

_KINDS = ("choices", "taxonomy", "rating")
_OF_A_TASK = (
    r"annotations|completions|predictions|drafts|meta|id|inner_id|file_upload|project|(created|updated)_(at|by)|"
    r"(total|cancelled)_(annotations|predictions)|(unresolved_)?comment_count|comment_authors|last_comment_updated_at|"
    r"agreement|is_labeled|overlap|allow_skip|state"
)
_OF_AN_ANNOTATION = (
    r"id|annotator|annotation_id|(created|updated)_at|lead_time|agreement|history|was_cancelled|reviews?"
)


def _labels_in(value: dict[str, Any]) -> list[Any]:
    """A taxonomy gives the path to each class, and the class is its last step."""
    paths = value.get("taxonomy") or ()
    return [*(value.get("choices") or ()), *(path[-1] for path in paths), value.get("rating")]


def _results(annotation: dict[str, Any]) -> list[dict[str, Any]]:
    """Those about the whole task. The choices for a region carry its position."""
    results = [each for each in annotation.get("result") or () if str(each.get("type")).lower() in _KINDS]
    return [each for each in results if all(each["value"].get(key) is None for key in ("start", "x", "points"))]


def _lists_results(table: Table, name: str | None) -> bool:
    return (
        name is not None and table.is_nested(name) and any("result" in each for each in objects_in(table.sample(name)))
    )


def _question(table: Table, column: str) -> str | None:
    records = objects_in(table.sample(column))
    questions = list(dict.fromkeys(str(result.get("from_name")) for each in records for result in _results(each)))
    if find_column(table.options.candidates_column or "", ["annotations", "completions", "predictions"]):
        table = table.without_named_answers()
    return one_question(table, questions)


def _annotations(question: str, annotations: Any) -> Iterator[Vote]:
    for annotation in annotations or ():
        was_rejected = annotation.get("last_action") == "rejected"
        if not (annotation.get("was_cancelled") or annotation.get("skipped") or was_rejected):
            by = annotation.get("completed_by")
            voter = by.get("email") or by.get("id") if isinstance(by, dict) else by
            results = [each for each in _results(annotation) if str(each.get("from_name")) == question]
            yield from (Vote(label, voter) for result in results for label in _labels_in(result["value"]))


def _predictions(question: str, predictions: Any) -> Iterator[Vote]:
    for prediction in objects_in([predictions]):
        for result in _results(prediction):
            if str(result.get("from_name")) == question:
                score = prediction.get("score") if result.get("score") is None else result["score"]
                model = prediction.get("model_version") or "predictions"
                yield from (Vote(label, model, score) for label in _labels_in(result["value"]))


def _task_votes(table: Table) -> Decision | None:
    column = table.find("annotations", "completions")
    if column is None or not _lists_results(table, column) or (question := _question(table, column)) is None:
        return None
    return Decision((Records(Role.VOTES, (column,), f"the answers to {question!r}", partial(_annotations, question)),))


def _task_scores(table: Table) -> list[Way]:
    column = table.find("predictions")
    if column is None or not _lists_results(table, column):
        return []
    asked = {str(result.get("from_name")) for each in objects_in(table.sample(column)) for result in _results(each)}
    question = (
        asked.pop() if len(asked) == 1 and not table.options.candidates_column else table.options.candidates_column
    )
    return [Records(Role.SCORES, (column,), TOOLS_LAYOUT, partial(_predictions, question))] if question else []


def _flat_cell(value: Any) -> Iterator[Vote]:
    """One choice is written bare, several as an object, and the other kinds of answer as a list of objects."""
    for each in value if isinstance(value, list) else [value]:
        if isinstance(each, dict) and (not any(map(each.get, _KINDS)) or each.get("start") is not None):
            raise NotUnderstood("which is no choice for the whole task. Spans and boxes cannot be read.")
        yield from map(Vote, _labels_in(each) if isinstance(each, dict) else [each])


def _flat_votes(table: Table) -> Decision | None:
    """These exports do not say which columns are answers, and which came with the task."""
    bookkeeping = table.matching(_OF_AN_ANNOTATION)
    columns = [name for name in table.names if name not in bookkeeping]
    if not table.options.candidates_column:
        columns = [name for name in columns if name in table.open_columns or name == table.find("label")]
        nested = [name for name in columns if any(set(each) & set(_KINDS) for each in objects_in(table.sample(name)))]
        simple = [name for name in columns if table.is_simple(name) and not table.is_nested(name)]
        simple = [name for name in simple if not _holds_paths(table, name)]
        likely = list(dict.fromkeys([*nested, *(like_answers(table, simple) if simple else ())]))
        columns = [name for name in likely if name in nested or table.varies(name, within="id")] or likely
    if (answer := one_question(table, columns)) is None:
        return None
    way = (
        Records(Role.VOTES, (answer,), TOOLS_LAYOUT, _flat_cell)
        if table.is_nested(answer)
        else answers_in(table, answer, TOOLS_LAYOUT)
    )
    statuses = tuple(Status(each.column, ("true", "1")) for each in chosen_all(table, "was_cancelled"))
    return Decision((way,), chosen_all(table, "id"), chosen(table, "annotator"), statuses)


def _holds_paths(table: Table, name: str) -> bool:
    return any(re.search(r"^/data/|://|\.(jpe?g|png|wav|mp[34])$", word) for word in table.words(name)[:20])


TASKS = Tool(
    "Label Studio",
    lambda table: any(
        _lists_results(table, table.find(name)) for name in ("annotations", "completions", "predictions")
    ),
    _OF_A_TASK,
    _task_votes,
    _task_scores,
    unfolded=("data",),
)
FLAT = Tool(
    "Label Studio", lambda table: table.has("annotation_id", "annotator", "lead_time"), _OF_AN_ANNOTATION, _flat_votes
)
