"""report.html: how far to trust the result, what the trouble is and what to do, then the details. Lists are capped."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from markupsafe import Markup

from hf_clsp.core.manifest import DEFAULT_CONFIG
from hf_clsp.core.wording import counted
from hf_clsp.dataset.previews import Preview, shorten
from hf_clsp.reporting.explanation import Explanation
from hf_clsp.reporting.pages import render_page

_MOST_LISTED, _MOST_FOLDED = 15, 200
_AVERAGE_CASES = 5


@dataclass(frozen=True)
class Verdict:
    """How far the result can be trusted, and what says so."""

    headline: str
    text: str


@dataclass(frozen=True)
class Trouble:
    text: str
    # The id of the section that says more.
    section: str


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
        return cls(part / whole, f"{part:,} of {whole:,}") if whole else cls(None)


Cell = str | int | Share


@dataclass(frozen=True)
class Table:
    title: str
    intro: str
    headings: Sequence[str]
    # Text is set on the left, and numbers on the right.
    rows: Sequence[Sequence[Cell]]
    sums: Sequence[Sequence[Cell]] = ()
    # Further rows, which open at a click on their title.
    folded: Sequence[Sequence[Cell]] = ()
    folded_title: str = ""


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
    verdict: Verdict | None = None
    troubles: Sequence[Trouble] = ()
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


def fill_in_the_audit(blank_rows: int) -> NextStep:
    text = f"Answer the {counted(blank_rows, 'row')} left blank in the audit, and read its sheet again."
    return NextStep(text, "audit", "--read SHEET --out audited")


def worst_first(bad: np.ndarray, cases: np.ndarray) -> np.ndarray:
    """By the share of bad cases. Each gets a few average cases more, so that one bad case of one does not lead."""
    shares = (bad + _AVERAGE_CASES * bad.sum() / max(cases.sum(), 1)) / (cases + _AVERAGE_CASES)
    return np.lexsort((-shares, bad <= 0, cases == 0))


def ranked_table(
    title: str,
    intro: str,
    nouns: tuple[str, str],
    names: Sequence[str],
    order: np.ndarray,
    columns: Mapping[str, Callable[[np.ndarray], Cell]],
) -> Table:
    """The first of `order`, the others together, and all together. A column gives the cell of any such group."""

    def line(name: str, group: np.ndarray) -> list[Cell]:
        return [name, *(column(group) for column in columns.values())]

    def lines(members: np.ndarray) -> list[list[Cell]]:
        return [line(shorten(names[each], 80), np.array([each])) for each in members]

    (noun, plural), others = nouns, order[_MOST_LISTED if len(order) > _MOST_LISTED + 1 else len(order) :]
    sums = [line(f"The other {len(others):,} {plural}", others)] if others.size else []
    sums += [line(f"All {len(order):,} {plural}", order)] if len(order) > 1 else []
    folded, listed = lines(others[:_MOST_FOLDED]), lines(order[: len(order) - len(others)])
    folded_title = f"Show the {'other' if len(folded) == len(others) else 'next'} {len(folded):,} {plural}"
    intro += f" In this order, a {noun} with little data counts as nearer the average." * (len(order) > 1)
    return Table(title, intro, [noun.capitalize(), *columns], listed, sums, folded, folded_title)


def total(counts: np.ndarray) -> Callable[[np.ndarray], Cell]:
    return lambda group: round(float(counts[group].sum()))


def share_of(parts: np.ndarray, wholes: np.ndarray) -> Callable[[np.ndarray], Cell]:
    return lambda group: Share.of(int(parts[group].sum()), int(wholes[group].sum()))


def quoted(name: str) -> str:
    return f"“{shorten(name, 40)}”"
