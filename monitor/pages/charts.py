"""Small charts as inline SVG. A template draws one with `{{ chart }}`.

Positions are percentages, so a chart takes its container's width and its text keeps its size.
A `style` is a colour class of `style.css`: current, baseline, estimate, or a kind of alert.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import groupby
from typing import NamedTuple, Self

from monitor.pages.html import page
from monitor.words import number

MOST_TICKS = 6
_DAY = 86400
_TIME_STEPS = (
    *(1, 2, 5, 15, 30),
    *(60 * minutes for minutes in (1, 2, 5, 15, 30, 60, 120, 180, 360, 720)),
    *(_DAY * days for days in (1, 2, 7, 14, 30, 61, 91, 183, 365)),
)


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: Sequence[tuple[float, str]] = ()

    @classmethod
    def of(
        cls, values: Iterable[float | None], write: Callable[[float], str] = number, ticks: int = 4
    ) -> Self:
        """The range of the finite values, with at most about `ticks` round numbers marked."""
        low, high = _range(values)
        least = (high - low) / ticks
        power = 10 ** math.floor(math.log10(least))
        step = next(power * times for times in (1, 2, 5, 10) if power * times >= least)
        return cls(low, high, [(at, write(at)) for at in _multiples(step, low, high)])

    @classmethod
    def of_times(cls, seconds: Iterable[float]) -> Self:
        low, high = _range(seconds)
        least = (high - low) / MOST_TICKS
        step = next((each for each in _TIME_STEPS if each >= least), least)

        def write(at: float) -> str:
            daily = "%b %d" if at % _DAY == 0 else "%H:%M" if step >= 60 else "%H:%M:%S"
            return datetime.fromtimestamp(at, UTC).strftime(
                "%Y-%m-%d" if step >= 7 * _DAY else daily
            )

        return cls(low, high, [(at, write(at)) for at in _multiples(step, low, high)])

    def at(self, value: float) -> float:
        """A value's place, from 0 to 100. One beyond the range is drawn on its edge."""
        return round(100 * min(max((value - self.low) / (self.high - self.low), 0), 1), 2)


class Path(NamedTuple):
    shape: str  # line, area or dots
    style: str
    steps: str  # SVG path data


class Band(NamedTuple):
    left: float
    width: float
    style: str
    title: str


@dataclass
class Chart:
    """Each method adds a mark and returns the chart. A mark with a `name` is in the legend."""

    title: str
    x: Axis
    y: Axis
    height: int = 110  # pixels
    paths: list[Path] = field(default_factory=list)
    bands: list[Band] = field(default_factory=list)
    rules: list[float] = field(default_factory=list)
    legend: dict[str, str] = field(default_factory=dict)

    def line(
        self, x: Iterable[float], y: Iterable[float | None], style: str = "current", name: str = ""
    ) -> Self:
        """A missing value leaves a gap. A lone one shows as a dot."""
        runs = groupby(zip(x, y, strict=True), lambda pair: _finite(pair[1]))
        steps = ("M" + " ".join(self._places(run)) + "h0" for known, run in runs if known)
        return self._add(Path("line", style, "".join(steps)), name)

    def dots(
        self, x: Iterable[float], y: Iterable[float], style: str = "current", name: str = ""
    ) -> Self:
        places = dict.fromkeys(self._places(zip(x, y, strict=True)))
        return self._add(Path("dots", style, "".join(f"M{at}h0" for at in places)), name)

    def columns(self, heights: Sequence[float], style: str = "current", name: str = "") -> Self:
        """A histogram's outline, its bins spread evenly over the whole width."""
        tops = (
            f"V{100 - self.y.at(height):g}H{100 * (i + 1) / len(heights):.2f}"
            for i, height in enumerate(heights)
        )
        return self._add(Path("area", style, f"M0,100{''.join(tops)}V100"), name)

    def band(self, start: float, stop: float, style: str, title: str = "") -> Self:
        """Shade a stretch of x, widely enough to be seen."""
        left = min(self.x.at(start), 99.6)
        self.bands.append(Band(left, round(max(self.x.at(stop) - left, 0.4), 2), style, title))
        return self

    def rule(self, y: float, name: str = "") -> Self:
        """A threshold, as a dashed line across the chart."""
        self.rules.append(100 - self.y.at(y))
        if name:
            self.legend[name] = "rule"
        return self

    def __html__(self) -> str:
        return page("chart.html", chart=self)

    def _add(self, path: Path, name: str) -> Self:
        self.paths.append(path)
        if name:
            self.legend[name] = path.style
        return self

    def _places(self, pairs: Iterable[tuple[float, float | None]]) -> Iterable[str]:
        for x, y in pairs:
            if y is not None and _finite(x) and _finite(y):
                yield f"{self.x.at(x):g},{100 - self.y.at(y):g}"


def _finite(value: float | None) -> bool:
    return value is not None and math.isfinite(value)


def _range(values: Iterable[float | None]) -> tuple[float, float]:
    known = [float(value) for value in values if value is not None and math.isfinite(value)]
    low, high = min(known, default=0), max(known, default=1)
    if high - low > 1e-12 * abs(high):
        return low, high
    return low, low + max(1, 1e-9 * abs(low))


def _multiples(step: float, low: float, high: float) -> list[float]:
    first, last = math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9)
    return [i * step for i in range(first, last + 1)]
