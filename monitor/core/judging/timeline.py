"""What is remembered of closed windows: where each began, and a bounded line of their figures."""

import math

import msgspec

from monitor.core.judging.incidents import Mark
from monitor.core.snapshot import Point
from monitor.core.summarising.windows import Window

MOST_MARKS = 2048
MOST_POINTS = 480


class Timeline(msgspec.Struct):
    now: Mark = Mark(0, math.nan, {})  # the end of the last closed window
    windows: int = 0
    marks: list[tuple[int, Mark]] = []  # the starts of windows, by number; sparser further back
    points: list[Point] = []
    stride: int = 1  # windows to a point
    in_last: int = 0

    def advance(self, window: Window, unjudged: int) -> None:
        """`unjudged` records came too late for any window."""
        offsets, now = window.summary.offsets, self.now
        first = now.offsets | {p: low for p, (low, _) in offsets.items()}
        self.marks.append((self.windows, Mark(now.record, window.start, first)))
        if len(self.marks) > MOST_MARKS:
            self.marks[: MOST_MARKS // 2] = self.marks[: MOST_MARKS // 2 : 2]
        self.windows += 1
        self.now = self.after(window, unjudged)

    def after(self, window: Window, unjudged: int = 0) -> Mark:
        ends = {p: high + 1 for p, (_, high) in window.summary.offsets.items()}
        records = self.now.record + window.summary.records + unjudged
        return Mark(records, window.end, self.now.offsets | ends)

    def onset(self, age: int) -> Mark:
        """The start of the window that many back, the last closed one being 1."""
        earlier = (mark for number, mark in reversed(self.marks) if number <= self.windows - age)
        return next(earlier, self.marks[0][1] if self.marks else self.now)

    def plot(self, window: Window, drift: float, performance: dict[str, float], live: bool) -> None:
        """A replay keeps its whole length in view; a service lets the distant past go."""
        summary, time = window.summary, None if math.isnan(window.end) else window.end
        point = Point(
            self.now.record, time, summary.records, drift, summary.novelty_rate, performance
        )
        if self.points and self.in_last < self.stride:
            self.points[-1], self.in_last = _worst(self.points[-1], point), self.in_last + 1
            return
        if len(self.points) >= MOST_POINTS and live and self.stride >= 4:
            del self.points[0]
        elif len(self.points) >= MOST_POINTS:
            self.points = list(map(_worst, self.points[::2], self.points[1::2]))
            self.stride *= 2
        self.points.append(point)
        self.in_last = 1


def _worst(earlier: Point, later: Point) -> Point:
    rates = [p.novelty_rate for p in (earlier, later) if p.novelty_rate is not None]
    return msgspec.structs.replace(
        later,
        records=min(earlier.records, later.records),
        drift=max(earlier.drift, later.drift),
        novelty_rate=max(rates, default=None),
    )
