"""Label Studio. Its JSON has a record per task. Its JSON-MIN, CSV and cloud storage have one per annotation."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from datasets import Dataset

from hf_clsp.core.columns import TRAIN, find_column
from hf_clsp.core.errors import PLACE
from hf_clsp.sources.frames import as_datasets
from hf_clsp.sources.meanings import STEP
from hf_clsp.sources.roles.decision import TOOLS_LAYOUT, TRUE, Decision, Status
from hf_clsp.sources.roles.shapes import answers_in
from hf_clsp.sources.roles.table import Table, objects_in
from hf_clsp.sources.roles.votes import like_answers
from hf_clsp.sources.tools.tool import Tool, chosen, chosen_all, one_question
from hf_clsp.sources.ways.nested import NotUnderstood, Records, Vote, cells_of
from hf_clsp.sources.ways.way import Role, Way

_KINDS = ("choices", "taxonomy", "rating")
_LISTS = ("annotations", "completions", "predictions")
_TRUTH = "marked_ground_truth"
_OF_A_TASK = (
    r"annotations|completions|predictions|drafts|meta|id|inner_id|file_upload|project|(created|updated)_(at|by)|"
    r"(total|cancelled)_(annotations|predictions)|(unresolved_)?comment_count|comment_authors|last_comment_updated_at|"
    rf"{_TRUTH}|agreement|is_labeled|overlap|allow_skip|state"
)
_OF_AN_ANNOTATION = (
    r"id|annotator|annotation_id|(created|updated)_at|lead_time|agreement|history|was_cancelled|reviews?"
)


def _labels_in(value: dict[str, Any]) -> list[Any]:
    """A taxonomy and nested choices give the path to each class."""
    labels = [*(value.get("choices") or ()), *(value.get("taxonomy") or ()), value.get("rating")]
    return [STEP.join(map(str, each)) if isinstance(each, list) else each for each in labels if each is not None]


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
    if find_column(table.options.candidates_column or "", _LISTS):
        table = table.without_named_answers()
    return one_question(table, questions)


def _annotations(question: str, annotations: Any, *, has_truth: bool = False) -> Iterator[Vote]:
    has_truth = has_truth and _marked_truth(question, annotations) is not None
    for annotation in annotations or ():
        was_rejected = annotation.get("last_action") == "rejected"
        is_truth = has_truth and annotation.get("ground_truth")
        if not (annotation.get("was_cancelled") or annotation.get("skipped") or was_rejected or is_truth):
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
    truth = None if table.truth else chosen(table, _TRUTH)
    parse = partial(_annotations, question, has_truth=truth is not None)
    return Decision((Records(Role.VOTES, (column,), f"the answers to {question!r}", parse),), truth=truth)


def _is_from_storage(table: Table) -> bool:
    return {"result", "task", "completed_by"} <= set(table.names)


def _row_per_item(table: Table) -> Dataset:
    """A task with a list of pictures may have an answer for each. An annotation may be marked as the truth."""
    column = "annotations" if _is_from_storage(table) else table.find("annotations", "completions")
    if column is None or not (_is_from_storage(table) or _needs_reshaping(table, column)):
        return table.dataset
    names = table.dataset.column_names
    tasks = [
        dict(zip(names, cells, strict=True)) for cells in zip(*map(cells_of, map(table.column, names)), strict=True)
    ]
    if _is_from_storage(table):
        tasks = _tasks_of(tasks)
        table = replace(table, dataset=as_datasets(tasks)[TRAIN], _samples={})
    if (question := _question(table, column)) is None:
        return table.dataset
    items = [item for task in tasks for item in _items_of(task, column, question)]
    # Imported annotations are often all marked, and are then the only answers.
    if any(not each.get("ground_truth") for item in items for each in objects_in([item[column]])):
        truths = [_marked_truth(question, item[column]) for item in items]
        items = [item | {_TRUTH: truth} for item, truth in zip(items, truths, strict=True)] if any(truths) else items
    return as_datasets(items)[TRAIN]


def _needs_reshaping(table: Table, column: str) -> bool:
    return any(
        annotation.get("ground_truth") or any(map(_item_index, objects_in([annotation.get("result")])))
        for annotation in objects_in(cells_of(table.column(column)))
    )


def _item_index(result: dict[str, Any]) -> int:
    """Counted from 1, with 0 for a result about the whole task."""
    return 0 if result.get("item_index") is None else int(result["item_index"]) + 1


def _tasks_of(annotations: list[dict[str, Any]]) -> list[dict[str, Any]]:
    tasks: dict[str, dict[str, Any]] = {}
    for annotation in annotations:
        task = annotation["task"] if isinstance(annotation["task"], dict) else {"id": annotation["task"]}
        first: dict[str, Any] = {
            "id": task.get("id"),
            "data": task.get("data"),
            "annotations": [],
            PLACE: annotation.get(PLACE),
        }
        own = {key: value for key, value in annotation.items() if key not in ("task", PLACE)}
        tasks.setdefault(str((first["id"], first["data"])), first)["annotations"].append(own)
    return list(tasks.values())


def _items_of(task: dict[str, Any], column: str, question: str) -> list[dict[str, Any]]:
    results = (result for each in objects_in([task[column]]) for result in objects_in([each.get("result")]))
    if not (count := max((_item_index(each) for each in results if each.get("from_name") == question), default=0)):
        return [task]
    data = task.get("data") or {}
    lists = {key: value for key, value in data.items() if isinstance(value, list) and len(value) >= count}

    def item(index: int) -> dict[str, Any]:
        answers = {
            name: [
                each | {"result": [one for one in each.get("result") or () if _item_index(one) in (0, index + 1)]}
                for each in objects_in([task[name]])
            ]
            for name in _LISTS
            if name in task
        }
        own = data | {key: values[index] for key, values in lists.items()}
        return task | answers | {"data": own, "item_index": index}

    return list(map(item, range(min(map(len, lists.values()), default=count))))


def _marked_truth(question: str, annotations: Any) -> Any:
    marked = [each for each in objects_in([annotations]) if each.get("ground_truth")]
    labels = {vote.label for vote in _annotations(question, marked)}
    return labels.pop() if len(labels) == 1 else None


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
    statuses = tuple(Status(each.column, TRUE) for each in chosen_all(table, "was_cancelled"))
    return Decision((way,), chosen_all(table, "id"), chosen(table, "annotator"), statuses)


def _holds_paths(table: Table, name: str) -> bool:
    return any(re.search(r"^/data/|://|\.(jpe?g|png|wav|mp[34])$", word) for word in table.words(name)[:20])


TASKS = Tool(
    "Label Studio",
    lambda table: _is_from_storage(table) or any(_lists_results(table, table.find(name)) for name in _LISTS),
    _OF_A_TASK,
    _task_votes,
    _task_scores,
    unfolded=("data",),
    reshape=_row_per_item,
)
FLAT = Tool(
    "Label Studio", lambda table: table.has("annotation_id", "annotator", "lead_time"), _OF_AN_ANNOTATION, _flat_votes
)
