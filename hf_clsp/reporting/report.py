"""report.html: what happened and what to do next, then rows, voters, classes and curves. Every list is capped."""

from collections.abc import Sequence
from dataclasses import dataclass

from markupsafe import Markup

from hf_clsp.core.manifest import DEFAULT_CONFIG
from hf_clsp.plumbing.previews import Preview
from hf_clsp.reporting.explanation import Explanation
from hf_clsp.reporting.pages import render_page


@dataclass(frozen=True)
class Figure:
    title: str
    value: str
    note: str


@dataclass(frozen=True)
class Caveat:
    title: str
    text: str


@dataclass(frozen=True)
class NextStep:
    text: str
    # After `hf-clsp`: the command, then the flags that follow the folder.
    command: str
    flags: str = ""


@dataclass(frozen=True)
class Share:
    """A cell with a bar behind it."""

    value: float | None
    note: str = ""

    @classmethod
    def of(cls, part: int, whole: int) -> "Share":
        return cls(part / whole, f"{part:,} of {whole:,}") if whole else cls(None, "no rows")


@dataclass(frozen=True)
class Table:
    title: str
    intro: str
    headings: Sequence[str]
    # Text is set on the left, and numbers on the right.
    rows: Sequence[Sequence[str | int | Share]]


@dataclass(frozen=True)
class RowList:
    """Some rows of the data, each with its picture, text or name before its cells."""

    table: Table
    rows: Sequence[int]
    previews: Sequence[Preview]


@dataclass(frozen=True)
class CloseCall:
    explanation: Explanation
    # The row's own, then its neighbours'.
    previews: list[Preview]


@dataclass(frozen=True)
class Charts:
    title: str
    notes: Sequence[str]
    charts: Sequence[Markup] = ()


@dataclass(frozen=True)
class Findings:
    """What one step adds to each section of the page."""

    sentences: Sequence[str]
    figures: Sequence[Figure] = ()
    notes: Sequence[str] = ()
    caveats: Sequence[Caveat] = ()
    steps: Sequence[NextStep] = ()
    row_lists: Sequence[RowList] = ()
    close_calls: Sequence[CloseCall] = ()
    voters: Sequence[Table] = ()
    classes: Sequence[Table] = ()
    charts: Sequence[Charts] = ()


def report_page(title: str, source: str | None, config_name: str, parts: Sequence[Findings]) -> str:
    folder = "DIR" if config_name == DEFAULT_CONFIG else f"DIR --source-config {config_name}"
    return render_page("report", title=title, source=source, folder=folder, parts=parts)


def first_of(shown: int, total: int, nouns: str) -> str:
    """What to say before a list that may be capped."""
    return f"Here are {shown:,} of the {total:,} {nouns}." if shown < total else ""
