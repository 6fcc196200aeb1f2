"""Toloka's results: a row per task and assignment, with `INPUT:*`, `OUTPUT:*` and `GOLDEN:*` columns."""

from hf_clsp.sources.roles.decision import Decision, Status
from hf_clsp.sources.roles.table import Table
from hf_clsp.sources.tools.forms import form_answers
from hf_clsp.sources.tools.tool import Tool, chosen, chosen_all, truth_among_inputs


def _votes(table: Table) -> Decision | None:
    if (way := form_answers(table, "OUTPUT:")) is None:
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


TOOL = Tool(
    "Toloka",
    lambda table: bool(table.matching("(INPUT|ASSIGNMENT):.+") and table.matching("OUTPUT:.+")),
    r"(OUTPUT|GOLDEN|HINT|ASSIGNMENT|ACCEPT|CONFIDENCE|TASK):.*",
    _votes,
)
