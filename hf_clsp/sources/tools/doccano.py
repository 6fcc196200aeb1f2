"""doccano. `label` is a list in JSON, and is joined by `#` in CSV. `data_files` joins its file per annotator."""

from collections.abc import Collection

from hf_clsp.core.columns import first_column
from hf_clsp.sources.roles.decision import TOOLS_LAYOUT, Decision
from hf_clsp.sources.roles.shapes import answers_in
from hf_clsp.sources.roles.table import Table
from hf_clsp.sources.tools.tool import Tool, chosen, chosen_all, one_question
from hf_clsp.sources.ways.columns import VoteColumn
from hf_clsp.sources.ways.way import Role

# A project for intents has its classes in `cats`.
_ANSWERS = ("cats", "label")


def has_its_columns(names: Collection[str]) -> bool:
    return all(first_column(each, names) for each in (["id"], ["text", "data", "filename"], _ANSWERS, ["Comments"]))


def _matches(table: Table) -> bool:
    """Anyone's table may have such columns, with one true label in each row."""
    if not has_its_columns(table.names):
        return False
    cells = table.sample(str(table.find(*_ANSWERS)))
    return table.has("annotator") or any(isinstance(cell, list) or "#" in str(cell).strip("#") for cell in cells)


def _votes(table: Table) -> Decision | None:
    if (answer := one_question(table, [str(table.find(*_ANSWERS))])) is None:
        return None
    way = VoteColumn(Role.VOTES, (answer,), TOOLS_LAYOUT, separator="#")
    voter = chosen(table, "annotator")
    item = chosen_all(table, "id") if voter else ()
    return Decision((answers_in(table, answer, TOOLS_LAYOUT) if table.is_nested(answer) else way,), item, voter)


TOOL = Tool("doccano", _matches, r"id|comments|entities", _votes, names_voters=False)
