"""The charts of a pruning: set sizes, and what other cuts would remove and cost."""

from typing import Any

from markupsafe import Markup

from hf_clsp.reporting.charts import Series, bar_chart, line_chart, percent, plain

_MOST_BARS = 16
Point = dict[str, Any]


def size_chart(metrics: dict[str, Any]) -> Markup:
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


def curve_charts(curve: list[Point], chosen: Point, budget: float | None, score_title: str) -> list[Markup]:
    """Each point has its `beta` and `support` and, given true labels, `alpha` and `alpha_bound`."""

    def line(name: str, key: str, *, is_dashed: bool = False) -> Series:
        return Series(name, [(point["beta"], point[key]) for point in curve if point[key] is not None], is_dashed)

    def chart(series: list[Series], key: str, y_title: str) -> Markup:
        return line_chart(
            series,
            x_title="Share of the extra labels removed (β)",
            y_title=y_title,
            y_format=percent if key == "alpha" else plain,
            chosen=None if chosen[key] is None else (chosen["beta"], chosen[key]),
        )

    charts = []
    if chosen["alpha"] is not None:
        series = [line("measured", "alpha")]
        if chosen["alpha_bound"] is not None:
            series.append(line("95% bound", "alpha_bound", is_dashed=True))
        if budget:
            series.append(Series("budget", [(0, budget), (curve[-1]["beta"], budget)], is_dashed=True))
        charts.append(chart(series, "alpha", "Labelled rows that lose their true label (α)"))
    return [*charts, chart([line(score_title, "support")], "support", score_title)]
