"""The geometry of a small line chart, which the report's template draws as inline SVG."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

WIDTH, HEIGHT = 440, 230
LEFT, RIGHT, TOP, BOTTOM = 50, 420, 12, 192


@dataclass(frozen=True)
class Chart:
    """Positions are in the SVG's own units. A tick is a position and its text."""

    title: str
    lines: dict[str, list[tuple[float, float]]]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    marker_x: float | None
    x_title: str
    # The highest value, if that lies above the scale. Such points are drawn at its top.
    above: str | None


def _ticks(top: float) -> list[float]:
    """Round values from 0 to at least `top`."""
    power = 10.0 ** math.floor(math.log10(top / 5))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor * 5 >= top)
    return [index * step for index in range(math.ceil(top / step) + 1)]


def line_chart(
    title: str,
    series: Mapping[str, Sequence[tuple[float, float | None]]],
    marker_step: int | None = None,
    unit: str = "",
    x_title: str = "step",
) -> Chart:
    """Values against steps, or another measure. Those that are missing or not finite are left out."""
    finite = {
        name: [(step, value) for step, value in points if value is not None and math.isfinite(value)]
        for name, points in series.items()
    }
    everything = [point for points in finite.values() for point in points]
    # The untrained model's loss can dwarf the rest, so the scale follows the trained points and clips it.
    trained = [value for step, value in everything if step] or [value for _, value in everything]
    highest = max((value for _, value in everything), default=0)
    y_ticks = _ticks(max(min(highest, 5 * max(trained, default=0)) or highest, 1 if unit == "%" else 0.01))
    x_ticks = _ticks(max([5, *(step for step, _ in everything)]))

    def x(step: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * step / x_ticks[-1], 1)

    def y(value: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * min(value / y_ticks[-1], 1), 1)

    return Chart(
        title=title,
        lines={name: [(x(step), y(value)) for step, value in points] for name, points in finite.items()},
        x_ticks=[(x(tick), f"{tick:,.0f}") for tick in x_ticks],
        y_ticks=[(y(tick), f"{tick:.4g}{unit}") for tick in y_ticks],
        marker_x=None if marker_step is None else x(marker_step),
        x_title=x_title,
        above=f"{highest:.3g}{unit}" if highest > y_ticks[-1] else None,
    )
