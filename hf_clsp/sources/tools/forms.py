"""The fields of a web form as columns, which is how MTurk and Toloka give their answers."""

import re
from collections import defaultdict

from hf_clsp.core.columns import find_column
from hf_clsp.sources.roles.class_columns import class_columns
from hf_clsp.sources.roles.decision import TOOLS_LAYOUT
from hf_clsp.sources.roles.names import names_a_detail
from hf_clsp.sources.roles.shapes import answers_in
from hf_clsp.sources.roles.table import Table
from hf_clsp.sources.tools.tool import one_question
from hf_clsp.sources.ways.way import Role, Way


def form_answers(table: Table, prefix: str) -> Way | None:
    """A question is one column, or a group of boxes such as `Answer.cat.on` or `Answer.pet.cat`, true or false."""
    columns = [name for name in table.matching(re.escape(prefix) + ".+") if table.sample(name)]
    groups: dict[str, dict[str, str]] = defaultdict(dict)
    for name in columns:
        if table.is_simple(name) and set(table.words(name)) <= {"true", "false"}:
            *group, box = name[len(prefix) :].removesuffix(".on").split(".")
            groups[prefix + (group[0] if group and group[0] != box else "*")][name] = box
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
