"""Small charts as inline SVG."""

import math
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from markupsafe import Markup

WIDTH, HEIGHT = 400, 260
_LEFT, _RIGHT, _TOP, _BOTTOM = 56, 16, 28, 44
_LEGEND_LINE, _LEGEND_MARK = 18, 23
# Of Okabe and Ito's colours, which people with colour blindness can tell apart.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7f7f7f")

Point = tuple[float, float]


@dataclass(frozen=True)
class Series:
    name: str
    points: Sequence[Point]
    is_dashed: bool = False


def plain(value: float) -> str:
    return np.format_float_positional(value, 6, fractional=False, trim="-") if abs(value) < 1 else f"{value:,.10g}"


def percent(value: float) -> str:
    return f"{plain(round(100 * value, 6))}%"


def line_chart(
    series: Sequence[Series],
    *,
    x_title: str,
    y_title: str,
    y_format: Callable[[float], str] = plain,
    x_ticks: Sequence[float] | None = None,
    log_x: bool = False,
    chosen: Point | None = None,
    from_zero: bool = True,
) -> Markup:
    """Both axes start at 0, unless `x_ticks` or `from_zero` say otherwise. `chosen` gets a ring."""
    points = [point for line in series for point in line.points] + ([chosen] if chosen else [])
    x_ticks = x_ticks or _round_ticks(max(x for x, _ in points))
    heights = [y for _, y in points]
    lowest = min([*heights, 0]) if from_zero else min(heights)
    frame = _Frame(x_ticks[0], x_ticks[-1], _round_ticks(max(heights), lowest), log_x)
    parts = [frame.axes([(tick, plain(tick)) for tick in x_ticks], x_title, y_title, y_format)]
    for number, line in enumerate(series):
        colour, places = _COLOURS[number % len(_COLOURS)], [(frame.x(x), frame.y(y)) for x, y in line.points]
        path = " ".join(f"{x:.1f},{y:.1f}" for x, y in places)
        parts.append(_tag("polyline", points=path, fill="none", **_stroke(colour, line.is_dashed)))
        parts += [_tag("circle", cx=x, cy=y, r=2.5, fill=colour) for x, y in places if len(places) <= 15]
    if chosen:
        parts.append(_ring(frame.x(chosen[0]), frame.y(chosen[1])))
    return _svg(parts, series, f"{y_title}, by {x_title}", has_ring=bool(chosen))


def bar_chart(labels: Sequence[str], series: Mapping[str, Sequence[float]], *, x_title: str, y_title: str) -> Markup:
    """A group of bars for each label. The heights are shares."""
    frame = _Frame(-0.5, len(labels) - 0.5, _round_ticks(max(map(max, series.values()))), log_x=False)
    parts = [frame.axes(list(enumerate(labels)), x_title, y_title, percent)]
    width = 0.8 * (frame.x(1) - frame.x(0)) / len(series)
    for number, heights in enumerate(series.values()):
        for place, height in enumerate(heights):
            left, top = frame.x(place - 0.4) + number * width, frame.y(height)
            parts.append(_tag("rect", x=left, y=top, width=width, height=frame.y(0) - top, fill=_COLOURS[number]))
    return _svg(parts, [Series(name, ()) for name in series], f"{y_title}, by {x_title}")


@dataclass(frozen=True)
class _Frame:
    x_from: float
    x_to: float
    y_ticks: Sequence[float]
    log_x: bool

    def x(self, value: float) -> float:
        start, end, value = (math.log(each) if self.log_x else each for each in (self.x_from, self.x_to, value))
        return _LEFT + (WIDTH - _LEFT - _RIGHT) * ((value - start) / (end - start) if end > start else 0.5)

    def y(self, value: float) -> float:
        lowest = self.y_ticks[0]
        return HEIGHT - _BOTTOM - (HEIGHT - _TOP - _BOTTOM) * (value - lowest) / (self.y_ticks[-1] - lowest)

    def axes(
        self, x_ticks: Sequence[tuple[float, str]], x_title: str, y_title: str, y_format: Callable[[float], str]
    ) -> Markup:
        parts = [_text(y_title, 4, 13, "start"), _text(x_title, (WIDTH + _LEFT - _RIGHT) / 2, HEIGHT - 8, "middle")]
        for tick in self.y_ticks:
            y, opacity = self.y(tick), 0.15 if tick else 0.6
            parts.append(_tag("path", d=f"M{_LEFT} {y:.1f}H{WIDTH - _RIGHT}", stroke="currentColor", opacity=opacity))
            parts.append(_text(y_format(tick), _LEFT - 6, y + 4, "end"))
        free_from = 0.0
        for tick, label in x_ticks:
            # A label that would run into the last one is left out.
            if (x := min(self.x(tick), WIDTH - _width(label) / 2)) - 4 * len(label) >= free_from:
                parts.append(_text(label, x, HEIGHT - _BOTTOM + 17, "middle"))
                free_from = x + 4 * len(label) + 4
        return Markup().join(parts)


def _round_ticks(highest: float, lowest: float = 0) -> list[float]:
    """About six round numbers, from at most `lowest` to at least `highest`."""
    highest, lowest = (
        (highest, lowest) if highest - lowest > 1e-9 else (highest if highest > 1e-9 else 1, min(lowest, 0))
    )
    power = 10 ** math.floor(math.log10((span := highest - lowest) / 5))
    step = next(factor * power for factor in (1, 2, 5, 10) if 5 * factor * power >= span * (1 - 1e-9))
    return [step * count for count in range(math.floor(lowest / step + 1e-9), math.ceil(highest / step - 1e-9) + 1)]


def _svg(parts: list[Markup], series: Sequence[Series], description: str, *, has_ring: bool = False) -> Markup:
    """Lines and the ring are named in a legend below the chart, where no name can cover a curve."""
    named: list[tuple[str, Series | None]] = [(line.name, line) for line in series if len(series) > 1]
    named += [("this pruning", None)] * has_ring
    x, y = float(_LEFT), HEIGHT + 10
    for number, (name, line) in enumerate(named):
        if x > _LEFT and x + _LEGEND_MARK + _width(name) > WIDTH:
            x, y = _LEFT, y + _LEGEND_LINE
        if line is None:
            parts.append(_ring(x + 9, y - 4))
        else:
            parts.append(
                _tag("path", d=f"M{x} {y - 4}h18", **_stroke(_COLOURS[number % len(_COLOURS)], line.is_dashed))
            )
        for count, piece in enumerate(_wrapped(name, WIDTH - _LEFT - _LEGEND_MARK)):
            y += _LEGEND_LINE * bool(count)
            parts.append(_text(piece, x + _LEGEND_MARK, y, "start"))
        x += _LEGEND_MARK + 13 + _width(name)
    box = f"0 0 {WIDTH} {y + 8 if named else HEIGHT}"
    return _tag("svg", Markup().join(parts), viewBox=box, role="img", aria_label=description, font_size=13)


def _width(words: str) -> int:
    """At most, in the usual fonts."""
    wide = sum(each.isupper() or each in "mw@%" or unicodedata.east_asian_width(each) in "WF" for each in words)
    return 8 * len(words) + 5 * wide


def _wrapped(words: str, width: int) -> list[str]:
    lines = [""]
    for letter in words:
        if _width(lines[-1] + letter) > width:
            lines.append("")
        lines[-1] += letter
    return lines


def _ring(x: float, y: float) -> Markup:
    return _tag("circle", cx=x, cy=y, r=6, fill="none", stroke="currentColor", stroke_width=2)


def _stroke(colour: str, is_dashed: bool) -> dict[str, str]:
    return {"stroke": colour, "stroke_width": "2"} | ({"stroke_dasharray": "5 4"} if is_dashed else {})


def _text(words: str, x: float, y: float, anchor: str) -> Markup:
    return _tag("text", words, x=x, y=y, text_anchor=anchor, fill="currentColor")


def _tag(name: str, content: str = "", /, **attributes: object) -> Markup:
    written = Markup().join(
        Markup(' {}="{}"').format(key.replace("_", "-"), round(value, 2) if isinstance(value, float) else value)
        for key, value in attributes.items()
    )
    return Markup("<{0}{1}>{2}</{0}>").format(name, written, content)
