"""report.html: what a pruning did, findings first. Every list in it is capped, so it is small at any size."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from markupsafe import Markup

from hf_clsp.core.candidates import CandidateSets
from hf_clsp.core.choice import Choice
from hf_clsp.core.errors import listing
from hf_clsp.core.pruning_methods import pruning_method
from hf_clsp.plumbing.previews import Preview, shorten
from hf_clsp.reporting.charts import Series, bar_chart, line_chart, percent, plain
from hf_clsp.reporting.checks import frequent_pairs
from hf_clsp.reporting.explanation import Explanation
from hf_clsp.reporting.pages import render_page
from hf_clsp.reporting.summary import describe_choice, describe_method

_MOST_CLASSES, _MOST_PAIRS, _MOST_BARS = 15, 10, 16
_WEAK_PREDICTABILITY, _HIGH_ENTANGLEMENT = 0.5, 0.5
_LONG_TAIL = 5
_HEAVY_LOSS = 0.1


@dataclass(frozen=True)
class CloseCall:
    explanation: Explanation
    # The row's own, then its neighbours'.
    previews: list[Preview]


@dataclass(frozen=True)
class Insights:
    """What only the neighbours and scores can tell."""

    # Each cut's `beta`, `support` and, given true labels, `alpha` and `alpha_bound`.
    curve: list[dict[str, Any]]
    chosen: dict[str, Any]
    close_calls: list[CloseCall]
    predictability: float
    # Each with its nearest neighbour.
    duplicates: np.ndarray
    conflicting_duplicates: int


def report_page(
    before: CandidateSets, after: CandidateSets, names: list[str], facts: dict[str, Any], insights: Insights | None
) -> str:
    """`facts` are the config's settings, provenance and metrics."""
    metrics, settings, pruning = facts["metrics"], facts["settings"], facts["provenance"]["pruning"]
    choice = {} if pruning.get("edited") else pruning.get("choice", {})
    held_before, held_after = (np.bincount(sets.values, minlength=len(names)) for sets in (before, after))
    emptied = [names[label] for label in np.flatnonzero((held_before > 0) & (held_after == 0))]
    return render_page(
        "report",
        metrics=metrics,
        settings=settings,
        names=names,
        method=describe_method(settings),
        source=facts["provenance"].get("source", {}).get("name"),
        choice=choice,
        notes=describe_choice(metrics, settings, Choice.from_dict(choice)) if choice else [],
        warnings=_warnings(metrics, pruning, emptied, insights),
        size_chart=_size_chart(metrics),
        curve_charts=_curve_charts(insights, settings, choice) if insights else [],
        classes=_class_rows(metrics, names, held_before, held_after),
        num_classes=int(np.sum(held_before > 0)),
        rare=_rare_classes(metrics),
        pairs=frequent_pairs(before, after, _MOST_PAIRS),
        insights=insights,
    )


def _warnings(
    metrics: dict[str, Any], pruning: dict[str, Any], emptied: list[str], insights: Insights | None
) -> list[tuple[str, str]]:
    found = [("From the scores", text) for text in pruning.get("warnings", [])]
    if pruning.get("edited"):
        found.append(("Edited data", "The data was changed after pruning. The figures are of the data as it is now."))
    if insights and insights.predictability < _WEAK_PREDICTABILITY and metrics["set_sizes_before"]["max"] > 1:
        advice = "Pruning on them is risky. Try another encoder or more rows, and audit the result."
        scale = f"{insights.predictability:.2f}, where 0 is chance and 1 is always"
        found.append(("Weak features", f"Neighbours predict a row's hidden set poorly: {scale}. {advice}"))
    if pruning.get("choice", {}).get("entanglement", 0) > _HIGH_ENTANGLEMENT:
        text = "Neighbours hold a row's other labels much as they hold its best, so they can hardly tell them apart."
        found.append(("Entangled labels", f"{text} Audit before you raise the coverage."))
    if emptied:
        listed = listing([shorten(name, 60) for name in emptied], most=8)
        found.append(("Emptied classes", f"No set holds these any longer, so no model can learn them: {listed}."))
    if (rare := _rare_classes(metrics)) and rare["lost"] > max(_HEAVY_LOSS, 2 * metrics["alpha"]) * rare["rows"]:
        text = f"In the rarest third of the classes, {rare['lost']:,} of {rare['rows']:,} rows lost their true label."
        found.append(("Rare classes", f"{text} α is a mean over all rows, and hides that."))
    if insights and len(insights.duplicates):
        (row, twin), conflicts = insights.duplicates[0], insights.conflicting_duplicates
        text = f"{len(insights.duplicates):,} rows have the same embedding as another, such as rows {row} and {twin}."
        text += " Copies vote for each other's labels, true or not."
        found.append(("Duplicates", text + f" {conflicts:,} share no label with their copy." * bool(conflicts)))
    if metrics["missing_before"]:
        text = f"{metrics['missing_before']:.2%} of the labelled rows never held their true label. α leaves that out."
        found.append(("Missing true labels", text))
    return found


def _size_chart(metrics: dict[str, Any]) -> Markup:
    largest = metrics["set_sizes_before"]["max"]
    width = -(-largest // _MOST_BARS)
    # One-label sets are the aim, so they always get a bar of their own.
    starts = [1, *range(2, largest + 1, width)]
    ends = [*(start - 1 for start in starts[1:]), largest]
    labels = [
        str(start) if start == end else f"{start}\N{EN DASH}{end}" for start, end in zip(starts, ends, strict=True)
    ]
    shares = {
        name: [
            sum(metrics[f"set_sizes_{name}"]["counts"][start : end + 1]) / metrics["rows"]
            for start, end in zip(starts, ends, strict=True)
        ]
        for name in ("before", "after")
    }
    return bar_chart(labels, shares, x_title="Labels in the set", y_title="Share of rows")


def _curve_charts(insights: Insights, settings: dict[str, Any], choice: dict[str, Any]) -> list[Markup]:
    if len(insights.curve) < 2:
        return []

    def line(name: str, key: str, *, is_dashed: bool = False) -> Series:
        return Series(
            name, [(point["beta"], point[key]) for point in insights.curve if point[key] is not None], is_dashed
        )

    def chart(series: list[Series], key: str, y_title: str) -> Markup:
        chosen = None if insights.chosen[key] is None else (insights.chosen["beta"], insights.chosen[key])
        y_format = percent if key == "alpha" else plain
        return line_chart(series, x_title="β: spare labels removed", y_title=y_title, y_format=y_format, chosen=chosen)

    charts = []
    if insights.chosen["alpha"] is not None:
        series = [line("measured", "alpha"), line("95% bound", "alpha_bound", is_dashed=True)]
        if budget := choice.get("max_error"):
            series.append(Series("budget", [(0, budget), (insights.curve[-1]["beta"], budget)], is_dashed=True))
        charts.append(chart(series, "alpha", "α: labelled rows that lose their true label"))
    title = pruning_method(settings["method"]).mean_score_title
    return [*charts, chart([line(title, "support")], "support", title)]


def _class_rows(
    metrics: dict[str, Any], names: list[str], before: np.ndarray, after: np.ndarray
) -> list[dict[str, Any]]:
    """The classes that lost the largest share of their true labels, and after them of their places in sets."""
    losses = {entry["class"]: entry for entry in metrics["loss_by_class"] or []}
    rows: list[dict[str, Any]] = [
        {"name": names[label], "before": int(before[label]), "after": int(after[label])}
        | {"removed": 1 - after[label] / before[label], "loss": losses.get(names[label])}
        for label in np.flatnonzero(before)
    ]
    return sorted(rows, key=lambda row: (-(row["loss"] or {}).get("alpha", 0), -row["removed"]))[:_MOST_CLASSES]


def _rare_classes(metrics: dict[str, Any]) -> dict[str, Any] | None:
    """α among the rarest third of the classes, where the data has a long tail."""
    classes = sorted(metrics["loss_by_class"] or [], key=lambda entry: entry["rows"])
    if len(classes) < 3 or classes[-1]["rows"] < _LONG_TAIL * classes[len(classes) // 3 - 1]["rows"]:
        return None
    rarest = classes[: len(classes) // 3]
    return {"classes": len(rarest)} | {key: sum(entry[key] for entry in rarest) for key in ("rows", "lost")}
