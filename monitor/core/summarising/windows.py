"""Windows: where they begin and end, and the summaries of those that are still open."""

from datetime import datetime
from functools import cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

import msgspec
import numpy as np

from monitor.config.stream import StreamSettings
from monitor.config.values import Span
from monitor.core.arrays import Floats, Ints
from monitor.core.rows import Rows
from monitor.core.schema import Schema
from monitor.core.summarising.encoding import FIRST_MONDAY
from monitor.core.summarising.summary import Summary, merge, sample_size

NO_WINDOW = -(2**62)  # of a record that came before any time was known
LONG = Span(records=4000, seconds=60)  # a longer window is looked into before it closes
GLANCE = (50, 5000)  # the least and the most records between those looks
GLANCE_ROWS = 256
NEVER = 2**62
MOST_PARTS = 32  # of a window, before they are merged
MOST_OPEN = 5000
MOST_OPEN_CELLS = 5_000_000


class Window(msgspec.Struct, frozen=True):
    """A closed window."""

    summary: Summary
    start: float  # epoch seconds; NaN without time
    end: float
    local: float  # its middle, as in `Rows.time`
    whole: bool  # it was open for its full length, so its number of records means something


class Edges(NamedTuple):
    start: float
    end: float


@cache
def _origin(timezone: str) -> float:
    """Windows line up with the zone's standard midnight, on a Monday."""
    zone, moment = ZoneInfo(timezone), datetime(2025, 1, 1)
    offset, summer = zone.utcoffset(moment), zone.dst(moment)
    assert offset is not None and summer is not None
    return FIRST_MONDAY - (offset - summer).total_seconds()


def window_of(time: Floats, settings: StreamSettings) -> Ints:
    index = np.floor((time - _origin(settings.timezone)) / settings.window.seconds)
    return np.where(np.isfinite(index), index, NO_WINDOW).astype(np.int64)


def edges(index: int, settings: StreamSettings) -> Edges:
    start = _origin(settings.timezone) + index * settings.window.seconds
    return Edges(start, start + settings.window.seconds)


def _window(summary: Summary, start: float, end: float, timezone: str, whole: bool) -> Window:
    local = middle = (start + end) / 2
    if timezone != "UTC" and middle == middle:
        offset = datetime.fromtimestamp(middle, ZoneInfo(timezone)).utcoffset()
        local += offset.total_seconds() if offset else 0
    return Window(summary, start, end, local - FIRST_MONDAY, whole)


class OpenWindows(msgspec.Struct):
    parts: dict[int, list[Summary]] = {}
    first: int = NO_WINDOW  # those before it are closed
    rows: int = 0  # in all their samples
    last: int = NO_WINDOW  # the last one closed
    usual: int = 0  # and its records
    broken: int = NO_WINDOW  # one that was cut in two
    counted: bool = True  # whether the number of records in a window means something
    unjudged: int = 0  # records too late for any window, since the last one closed
    latest: list[Summary] = []  # what has come since the last glance or close

    def add(self, index: int, part: Summary, schema: Schema, settings: StreamSettings) -> None:
        """A late record joins the oldest open window, unless it is more than a window late."""
        if self._glance_every(settings) < NEVER:
            self.latest.append(part)
            if len(self.latest) > MOST_PARTS:
                self.latest = [merge(self.latest, GLANCE_ROWS)]
        if index == NO_WINDOW or index < self.first - 1:
            self.unjudged += part.records
            return
        parts, size = self.parts.setdefault(max(index, self.first), []), sample_size(schema)
        parts.append(part)
        self.rows += len(part.sample)
        if len(parts) > MOST_PARTS or _rows(parts) > 3 * size:
            self.rows -= _rows(parts)
            parts[:] = [merge(parts, size)]
            self.rows += _rows(parts)

    def due(self, first_open: int, schema: Schema) -> int | None:
        """The oldest window, if it is before this one or there are too many."""
        index, many = min(self.parts, default=first_open), len(self.parts)
        heavy = many > 3 and self.rows > schema.rows_in(MOST_OPEN_CELLS, 0, MOST_OPEN_CELLS)
        if index < first_open or many > MOST_OPEN or heavy:
            self.first = max(self.first, index + 1)
            return index
        self.first = max(self.first, first_open)
        return None

    def close(self, index: int, schema: Schema, settings: StreamSettings) -> tuple[Window, int]:
        """The window, and how many records no window has taken since the last."""
        summary, length = self.pop(index, schema), settings.window.seconds
        start, end = edges(index, settings) if length else summary.times
        # A window on either side of a silence is cut short by it; the silence is what is told.
        begins = index == self.last + 1 or (summary.records < 10 and self.last > NO_WINDOW)
        ends = end - summary.times[1] < 20 * length / summary.records
        whole = bool(length) and self.counted and begins and ends and index != self.broken
        unjudged, self.unjudged, self.latest = self.unjudged, 0, []
        self.last, self.usual = index, summary.records
        return _window(summary, start, end, settings.timezone, whole), unjudged

    def pop(self, index: int, schema: Schema) -> Summary:
        parts = self.parts.pop(index)
        self.rows -= _rows(parts)
        return merge(parts, sample_size(schema))

    def until_glance(self, settings: StreamSettings) -> int:
        return max(self._glance_every(settings) - sum(part.records for part in self.latest), 0)

    def glance(self, settings: StreamSettings) -> Window:
        """What has come since the last one, as if it were a window."""
        part, self.latest = merge(self.latest, GLANCE_ROWS), []
        part = msgspec.structs.replace(part, sample=part.sample.sample(GLANCE_ROWS))
        return _window(part, *part.times, settings.timezone, whole=False)

    def _glance_every(self, settings: StreamSettings) -> int:
        """Records between looks inside a window: a tenth of it. Short windows need none."""
        window, (least, most) = settings.window, GLANCE
        if window.records:
            return min(window.records // 10, most) if window.records >= LONG.records else NEVER
        if self.last == NO_WINDOW:
            return 1000
        if window.seconds > LONG.seconds and self.usual > 5 * least:
            return min(max(self.usual // 10, least), most)
        return max(most, 2 * self.usual)  # in case time has stopped

    @property
    def samples(self) -> list[Rows]:
        return [part.sample for parts in self.parts.values() for part in parts]

    def conform(self, old: Schema, new: Schema) -> None:
        self.parts = {i: [p.conform(old, new) for p in parts] for i, parts in self.parts.items()}
        self.latest = []


def _rows(parts: list[Summary]) -> int:
    return sum(len(part.sample) for part in parts)
