"""The output of transformers' classification and zero-shot pipelines. Their `label` is a guess, never the truth."""

from hf_clsp.sources.names import ITEM_NAMES, MODEL_NAMES, VOTER_NAMES, names_a_person
from hf_clsp.sources.roles.decision import TOOLS_LAYOUT
from hf_clsp.sources.roles.scores import find_clear_scores, find_score_beside
from hf_clsp.sources.roles.table import Table, objects_in
from hf_clsp.sources.tools.tool import Tool
from hf_clsp.sources.ways.columns import MODEL, ScoredColumn
from hf_clsp.sources.ways.nested import Nested, Records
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


ZERO_SHOT = Tool(
    "a zero-shot pipeline",
    lambda table: table.has("sequence", "labels", "scores"),
    "labels|scores",
    scores=_zero_shot_scores,
)
CLASSIFICATION = Tool(
    "a classification pipeline",
    lambda table: bool(_ranked_lists(table)) or _has_best_label(table),
    "score|values",
    scores=_classification_scores,
)
