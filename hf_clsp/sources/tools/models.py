"""What models and rules write: transformers' pipelines, batches of chat completions, and WRENCH's weak labels."""

from collections.abc import Iterator
from typing import Any

from hf_clsp.sources.chat_answers import labels_in
from hf_clsp.sources.names import ITEM_NAMES, MODEL_NAMES, VOTER_NAMES, names_a_person
from hf_clsp.sources.roles.decision import TOOLS_LAYOUT, Decision
from hf_clsp.sources.roles.scores import find_clear_scores, find_score_beside
from hf_clsp.sources.roles.table import Table, objects_in
from hf_clsp.sources.tools.tool import Tool, chosen_all, one_question
from hf_clsp.sources.ways.columns import MODEL, ScoredColumn
from hf_clsp.sources.ways.nested import Nested, Records, Vote
from hf_clsp.sources.ways.way import Role, Way


def _zero_shot_scores(table: Table) -> list[Way]:
    """Each row lists the labels in the order of its own scores."""
    columns, nested = (str(table.find("labels")), str(table.find("scores"))), Nested(MODEL)
    return [Records(Role.SCORES, columns, TOOLS_LAYOUT, lambda labels, scores: nested(labels, None, scores))]


def _ranked_lists(table: Table) -> str | None:
    """With `top_k`, a row is a list of objects. Read from a file, those are the column `values`."""
    name = table.find("values")
    records = objects_in(table.sample(name)) if name and table.is_nested(name) else []
    return name if records and all(record.keys() == {"label", "score"} for record in records) else None


def _has_best_label(table: Table) -> bool:
    """Any table may have a `label` and a `score`, so this needs a flag, and no sign of other votes or scores."""
    options = table.options
    if not (options.seeks_votes or options.has_scores) or options.label_column or options.vote_columns:
        return False
    if not table.has("label", "score") or not find_score_beside(table) or find_clear_scores(table):
        return False
    item = table.find(*ITEM_NAMES)
    has_voters = table.find(*VOTER_NAMES, *MODEL_NAMES) or any(map(names_a_person, table.names))
    return not has_voters and not options.item_column and not (item and table.repeats(item))


def _classification_scores(table: Table) -> list[Way]:
    if lists := _ranked_lists(table):
        return [Records(Role.SCORES, (lists,), TOOLS_LAYOUT, Nested(MODEL))]
    return [ScoredColumn(Role.SCORES, (str(table.find("label")), str(table.find("score"))), TOOLS_LAYOUT, MODEL)]


def _is_chat_batch(table: Table) -> bool:
    responses = objects_in(table.sample(name)) if table.has("custom_id") and (name := table.find("response")) else []
    return any("body" in response for response in responses)


def _completions(response: Any) -> Iterator[Vote]:
    """A request that failed, or that the model refused, gives no vote."""
    body = (response or {}).get("body") or {}
    texts = [choice["message"].get("content") for choice in body.get("choices") or ()]
    texts += [part.get("text") for output in body.get("output") or () for part in output.get("content") or ()]
    return (Vote(label, body.get("model") or MODEL) for text in filter(None, texts) for label in labels_in(text))


def _chat_votes(table: Table) -> Decision | None:
    if (column := one_question(table, [str(table.find("response"))])) is None:
        return None
    item = chosen_all(table, "custom_id") if table.repeats(str(table.find("custom_id"))) else ()
    return Decision((Records(Role.VOTES, (column,), TOOLS_LAYOUT, _completions),), item)


def _has_weak_labels(table: Table) -> bool:
    cells = table.sample(name) if (name := table.find("weak_labels")) else []
    are_numbers = all(isinstance(cell, list) and all(isinstance(each, int) for each in cell) for cell in cells)
    return are_numbers and len(set(map(len, cells))) == 1


def _rules(numbers: Any) -> Iterator[Vote]:
    """Each rule has its place in the list, and says -1 where it does not apply."""
    return (Vote(number, f"lf_{place}") for place, number in enumerate(numbers or ()) if number != -1)


def _weak_votes(table: Table) -> Decision | None:
    column = one_question(table, [str(table.find("weak_labels"))])
    return Decision((Records(Role.VOTES, (column,), TOOLS_LAYOUT, _rules),)) if column else None


CHAT_BATCH = Tool("OpenAI's Batch API", _is_chat_batch, "id|response|error", _chat_votes)
WRENCH = Tool("WRENCH", _has_weak_labels, "id|weak_labels", _weak_votes, unfolded=("data",), names_voters=False)
ZERO_SHOT = Tool(
    "a zero-shot pipeline",
    lambda table: table.has("sequence", "labels", "scores"),
    "labels|scores",
    scores=_zero_shot_scores,
    names_voters=False,
)
CLASSIFICATION = Tool(
    "a classification pipeline",
    lambda table: bool(_ranked_lists(table)) or _has_best_label(table),
    "score|values",
    scores=_classification_scores,
    names_voters=False,
)
