"""A sweep as tables, and as a page of plots after Figures 3 and 4 of the CLSP paper."""

from collections.abc import Callable
from itertools import groupby
from typing import Any

from markupsafe import Markup

from hf_clsp.core.pruning_methods import pruning_method
from hf_clsp.reporting.charts import Series, line_chart, percent, plain
from hf_clsp.reporting.pages import render_page
from hf_clsp.reporting.terminal import aligned

_Result = dict[str, Any]
_RESULT_COLUMNS = {
    "method": ("Method", ""),
    "k": ("k", ""),
    "tau": ("τ", "g"),
    "coverage": ("Coverage", "g"),
    "mean_candidates_after": ("Mean size", ".2f"),
    "beta": ("β", ".3f"),
    "alpha": ("α", ".2%"),
    "f1": ("F1", ".3f"),
    "f_half": ("F0.5", ".3f"),
}
_RATE_COLUMNS = {
    "k": ("k", ""),
    "delta": ("δ, by sets", ".3f"),
    "delta_true_labels": ("δ, by true labels", ".3f"),
    "rho": ("ρ", ".3f"),
}
_TITLES = {"alpha": "α: rows that lose their true label", "beta": "β: extra labels removed"}
_MOST_LINES = 7


def describe_sweep(facts: dict[str, Any]) -> str:
    lines = [f"Swept {facts['rows']:,} rows, of mean set size {facts['mean_candidates_before']:.2f}."]
    lines += aligned(_table(facts["results"], _RESULT_COLUMNS))
    if not facts["labelled_rows"]:
        return "\n".join(
            [*lines, "α, δ and ρ are unknown: there are no true labels. `hf-clsp audit` draws rows to label."]
        )
    lines.append("The share of neighbours that lack a row's true label (δ), and that hold its commonest false one (ρ):")
    return "\n".join([*lines, *aligned(_table(facts["distinguishability"], _RATE_COLUMNS))])


def sweep_page(facts: dict[str, Any]) -> str:
    results, rates = facts["results"], facts["distinguishability"] if facts["labelled_rows"] else []
    measures, sections, tables = ["alpha", "beta"] if rates else ["beta"], {}, {}
    if rates:
        lines = _lines(results, "beta", "alpha", lambda each: f"{each['method']}, k {each['k']}")
        sections["The trade-off"] = [
            line_chart(lines, x_title=_TITLES["beta"], y_title=_TITLES["alpha"], y_format=percent)
        ]
    for method, own in groupby(results, lambda each: each["method"]):
        same = list(own)
        title = f"With {pruning_method(method).title}"
        sections[title] = [chart for each in measures for chart in _charts(same, each)]
        tables[title] = [line[1:] for line in _table(same, _RESULT_COLUMNS)]
    if rates:
        lines = [
            Series(heading, [(each["k"], each[key]) for each in rates if each[key] is not None])
            for key, (heading, _) in list(_RATE_COLUMNS.items())[1:]
        ]
        ks = [each["k"] for each in rates]
        sections["δ and ρ"] = [line_chart(lines, x_title="k", y_title="Share of neighbours", x_ticks=ks, log_x=True)]
        tables["δ and ρ"] = _table(rates, _RATE_COLUMNS)
    return render_page("sweep", facts=facts, sections=sections, tables=tables)


def _charts(results: list[_Result], measure: str) -> list[Markup]:
    """The measure against the target with k fixed, and against k with the target fixed."""
    target, symbol = ("tau", "τ") if results[0]["coverage"] is None else ("coverage", "coverage")
    style: dict[str, Any] = {"y_title": _TITLES[measure], "y_format": percent if measure == "alpha" else plain}
    charts = [line_chart(_lines(results, target, measure, lambda each: f"k {each['k']}"), x_title=symbol, **style)]
    if len(ks := sorted({each["k"] for each in results})) > 1:
        lines = _lines(results, "k", measure, lambda each: f"{symbol} {each[target]:g}")
        charts.append(line_chart(lines, x_title="k", x_ticks=ks, log_x=True, **style))
    return charts


def _lines(results: list[_Result], x: str, y: str, name_of: Callable[[_Result], str]) -> list[Series]:
    """No more lines than there are colours, spread evenly from the first to the last. The table has them all."""
    points: dict[str, list[tuple[float, float]]] = {}
    for each in results:
        points.setdefault(name_of(each), []).append((each[x], each[y]))
    lines = []
    # Lines that coincide would hide each other, so they become one.
    for line, names in groupby(points, lambda name: sorted(points[name])):
        first, *others = names
        lines.append(Series(" to ".join([first, *others[-1:]]), line))
    places = dict.fromkeys(round(step * (len(lines) - 1) / (_MOST_LINES - 1)) for step in range(_MOST_LINES))
    return [lines[place] for place in places]


def _table(entries: list[_Result], columns: dict[str, tuple[str, str]]) -> list[list[str]]:
    used = {key: column for key, column in columns.items() if any(each[key] is not None for each in entries)}
    rows = [
        ["" if each[key] is None else format(each[key], form) for key, (_, form) in used.items()] for each in entries
    ]
    return [[heading for heading, _ in used.values()], *rows]
