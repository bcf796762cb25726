"""Kinds of chart that know nothing of churn. Each gives an `<svg>` element."""

import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.axis import Axis as Ticked
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from churn.formats import figure, month_name
from churn.months import shift
from churn.report.svg import ACCENT, GREY, MUTED, PALE, PALETTE, drawing, label, svg_of

HEIGHT = 2.7


class Chart(NamedTuple):
    title: str
    sentence: str
    """What it shows."""
    svg: Markup


def share(value: float) -> str:
    return f"{figure(round(100 * value, 6))}%"


def compact(value: float) -> str:
    for size, suffix in ((1e9, "bn"), (1e6, "m"), (1e3, "k")):
        if abs(value) >= size:
            return f"{figure(value / size)}{suffix}"
    return figure(round(value, 9))


@dataclass(frozen=True)
class Axis:
    title: str = ""
    write: Callable[[float], str] = compact
    limits: tuple[float, float] | None = None
    ticks: Sequence[float] | None = None


@dataclass(frozen=True)
class Line:
    name: str
    """For the legend; empty for none."""
    x: ArrayLike
    y: ArrayLike
    style: Literal["line", "marked", "dots", "steps", "reference"] = "line"
    colour: str | None = None
    """By default the palette's next, or grey for a reference."""
    spread: tuple[ArrayLike, ArrayLike] | None = None
    """The low and high end of a whisker at each point."""


def month_axis(ordinals: Sequence[int]) -> Axis:
    """For points at those months, oldest first, each placed at its `churn.months.ordinal`."""

    def write(place: float) -> str:
        name = month_name(shift("0000-01", round(place)))
        return f"{name[:3]} '{name[-2:]}"

    first, last = ordinals[0], ordinals[-1]
    ticks = range(first, last + 1, (last - first) // 6 + 1)
    return Axis("", write, (first - 0.4, last + 0.4), ticks)


def curves(lines: Sequence[Line], x: Axis, y: Axis) -> Markup:
    names = [label(line.name) for line in lines if line.name]
    columns = max(1, min(4, 62 // (max(map(len, names), default=0) + 6)))
    legend = 0.19 * -(-len(names) // columns)
    with drawing(HEIGHT + max(legend - 0.19, 0), left=0.68, top=0.12 + legend) as axes:
        handles = []
        for index, line in enumerate(lines):
            is_reference = line.style == "reference"
            colour = line.colour or (GREY if is_reference else PALETTE[index % len(PALETTE)])
            if line.spread:
                axes.vlines(line.x, *line.spread, color=colour, linewidth=1)
            (handle,) = axes.plot(
                line.x,
                line.y,
                {"marked": "o-", "dots": "o", "reference": "--"}.get(line.style, "-"),
                drawstyle="steps-post" if line.style == "steps" else "default",
                color=colour,
                linewidth=1 if is_reference else 1.8,
                markersize=4,
                zorder=1.8 if is_reference else 2,
            )
            handles += [handle] if line.name else []
        _frame(axes, x, y)
        if names:
            axes.legend(
                handles, names, ncols=columns, handlelength=1.4, columnspacing=1, loc=(0, 1)
            )
        return svg_of(axes)


def bars(
    heights: Sequence[float],
    x: Axis,
    y: Axis,
    marked: int | None = None,
    reference: float | None = None,
) -> Markup:
    """Upright bars numbered from 1, of which the first `marked` stand out."""
    with drawing(HEIGHT, left=0.68) as axes:
        places = np.arange(1, len(heights) + 1)
        colours = [ACCENT if marked is None or place <= marked else PALE for place in places]
        axes.bar(places, heights, 0.72, color=colours)
        for place, height in zip(places, heights, strict=True):
            text = axes.text(
                float(place), height, y.write(height), ha="center", va="bottom", size=8
            )
            text.set_bbox({"color": "white", "pad": 0, "linewidth": 0})
        if reference is not None:
            axes.axhline(reference, color=GREY, linestyle="--", linewidth=1, zorder=0.9)
        _frame(axes, Axis(x.title, x.write, x.limits, x.ticks or places.tolist()), y)
        return svg_of(axes)


def ranking(values: Mapping[str, float], write: Callable[[float], str] = compact) -> Markup:
    """A named horizontal bar for each value, from the top down. A long name takes two lines."""
    names = [_wrapped(name) for name in values]
    lines = [line for name in names for line in name.split("\n")]
    left, step = 0.2 + 0.075 * max(map(len, lines), default=0), 0.24 + 0.1 * (lines != names)
    with drawing(step * len(names) + 0.2, left=left, bottom=0.05, top=0.05) as axes:
        axes.set_axis_off()
        axes.barh(range(len(names)), list(values.values()), 0.66, color=ACCENT)
        low, high = min([0, *values.values()]), max([0, *values.values()])
        reach = high - low or 1
        for row, (name, value) in enumerate(zip(names, values.values(), strict=True)):
            axes.text(low - 0.02 * reach, row, name, ha="right", va="center")
            axes.text(max(value, 0) + 0.02 * reach, row, write(value), va="center", color=MUTED)
        axes.set(xlim=(low, low + 1.14 * reach), ylim=(len(names) - 0.4, -0.6))
        return svg_of(axes)


def _wrapped(name: str, width: int = 30) -> str:
    first, *rest = textwrap.wrap(label(name, 200), width) or [""]
    return f"{first}\n{label(' '.join(rest), width)}" if rest else first


def _frame(axes: Axes, x: Axis, y: Axis) -> None:
    axes.set(xlim=x.limits or axes.get_xlim(), ylim=y.limits or axes.get_ylim())
    _scale(axes.xaxis, x)
    _scale(axes.yaxis, y)
    axes.yaxis.grid(True)
    # Titles at fixed places spare Matplotlib from measuring every tick.
    box = axes.get_position()
    axes.figure.text((box.x0 + box.x1) / 2, 0.025, label(x.title, 70), ha="center", color=MUTED)
    middle = (box.y0 + box.y1) / 2
    axes.figure.text(0.004, middle, label(y.title, 40), rotation=90, va="center", color=MUTED)
    axes.xaxis.set_label_coords(0, 0)
    axes.yaxis.set_label_coords(0, 0)
    axes.set_title("", y=1)


def _scale(axis: Ticked, spec: Axis) -> None:
    low, high = sorted(axis.get_view_interval())
    nice = MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(low, high)
    slack = (high - low) * 1e-9
    ticks = [tick for tick in spec.ticks or nice if low - slack <= tick <= high + slack]
    axis.set_ticks(ticks, [spec.write(float(tick)) for tick in ticks])
