"""Find the columns that describe the labelling and not the item. As features, they would leak the labels."""

import re

from hf_clsp.core.columns import AUDIT_DRAWN, CANDIDATE_VOTES, CHECKED_LABEL, LABEL_NAMES, RESOLVED_COLUMNS, plain_name
from hf_clsp.plumbing.tables import holds_numbers
from hf_clsp.sources.roles.decision import Decision
from hf_clsp.sources.roles.names import names_a_person, names_a_summary, names_an_answer
from hf_clsp.sources.roles.table import Table
from hf_clsp.sources.ways.way import Role

_ABOUT_THE_WORK = re.compile(
    r"(lead|work|answer|response|reaction)_time.*|time_(spent|taken).*|((label|answer|vote)_)?confidence|"
    r"(.*_)?(votes|annotations|annotators)(_.*)?"
)
_BESIDE_COUNTS = ("unknown", "unsure", "other", "total", "sum", "n")


def ignored_columns(table: Table, found: Decision, bookkeeping: str | None) -> tuple[str, ...]:
    """`bookkeeping` is a tool's pattern for their names."""
    names = {*found.ignored, *(table.matching(bookkeeping) if bookkeeping else ())}
    if found.exported_votes:
        names |= {*RESOLVED_COLUMNS, AUDIT_DRAWN}
    if len(found.item) == 1 and holds_numbers(table.dataset, found.item[0].column):
        names.add(found.item[0].column)
    if found.has_votes:
        names |= {name for name in table.names if _is_about_votes(name, found) and not table.is_prose(name)}
    return tuple(name for name in table.names if name in names)


def _is_about_votes(name: str, found: Decision) -> bool:
    if (plain := plain_name(name)) in (*LABEL_NAMES, CHECKED_LABEL, CANDIDATE_VOTES, *RESOLVED_COLUMNS):
        return False
    is_count = Role.COUNTS in found.roles and plain in _BESIDE_COUNTS
    is_named_so = names_a_person(name) or names_an_answer(name) or names_a_summary(name)
    return is_count or is_named_so or bool(_ABOUT_THE_WORK.fullmatch(plain))
