"""What the module of a tool provides."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from datasets import Dataset

from hf_clsp.core.columns import LABEL_NAMES, find_column
from hf_clsp.core.errors import InputError, listing, option
from hf_clsp.sources.roles.decision import LIKELY, TOOLS_LAYOUT, Chosen, Decision
from hf_clsp.sources.roles.table import Table
from hf_clsp.sources.ways.way import Way


@dataclass(frozen=True)
class Tool:
    name: str
    matches: Callable[[Table], bool]
    # A pattern for the names of columns that say nothing about the item itself.
    bookkeeping: str
    # People's answers. None where the user names a column that is not the tool's.
    votes: Callable[[Table], Decision | None] = lambda table: None
    scores: Callable[[Table], list[Way]] = lambda table: []
    # Columns of objects whose keys are the item's own columns.
    unfolded: tuple[str, ...] = ()
    # Brings the export to a row for each item, before it is unfolded.
    reshape: Callable[[Table], Dataset] | None = None
    # If so, several of its files can be joined as they are.
    names_voters: bool = True


def chosen(table: Table, *names: str) -> Chosen | None:
    """The first of these columns that is there."""
    return Chosen(found, TOOLS_LAYOUT) if (found := table.find(*names)) else None


def chosen_all(table: Table, *names: str) -> tuple[Chosen, ...]:
    return tuple(filter(None, (chosen(table, name) for name in names)))


def truth_among_inputs(table: Table, prefix: str) -> Chosen | None:
    found = table.find(*(prefix + name for name in LABEL_NAMES))
    return Chosen(found, LIKELY) if found and table.is_simple(found) else None


def one_question(table: Table, questions: Sequence[str]) -> str | None:
    """The question that the user named, or the only one. None if the user named a column that is not one of them."""
    if (named := table.options.candidates_column) is not None:
        if (found := find_column(named, questions)) is None and not table.has(named):
            raise InputError(
                f"There is no question {named!r}. Give {option('candidates_column')} one of {listing(questions)}."
            )
        return found
    if len(questions) > 1:
        raise InputError(
            f"The export has answers to {listing(questions)}. Choose one with {option('candidates_column')}."
        )
    if not questions:
        raise InputError(
            "The export has no answers that give a class to a whole item. Spans, boxes and free text cannot be read. "
            f"If a column has such answers, name it with {option('candidates_column')}."
        )
    return questions[0]
