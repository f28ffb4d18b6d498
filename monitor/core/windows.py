"""Windows: where they begin and end, and the summaries of those that are still open."""

from datetime import datetime
from functools import cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

import msgspec
import numpy as np

from monitor.config.stream import StreamSettings
from monitor.core.arrays import Floats, Ints
from monitor.core.encoding import FIRST_MONDAY
from monitor.core.schema import Schema
from monitor.core.summary import Summary, merge, sample_size

NO_WINDOW = -(2**62)  # of a record that came before any time was known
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


def closed(index: int, summary: Summary, settings: StreamSettings, whole: bool) -> Window:
    start, end = edges(index, settings) if settings.window.seconds else summary.times
    local = middle = (start + end) / 2
    if settings.timezone != "UTC" and middle == middle:
        offset = datetime.fromtimestamp(middle, ZoneInfo(settings.timezone)).utcoffset()
        local += offset.total_seconds() if offset else 0
    return Window(summary, start, end, local - FIRST_MONDAY, whole)


class OpenWindows(msgspec.Struct):
    parts: dict[int, list[Summary]] = {}
    first: int = NO_WINDOW  # those before it are closed
    rows: int = 0

    def add(self, index: int, part: Summary, schema: Schema) -> None:
        parts, size = self.parts.setdefault(index, []), sample_size(schema)
        parts.append(part)
        self.rows += len(part.sample)
        if len(parts) > 32 or sum(len(each.sample) for each in parts) > 3 * size:
            self.rows -= sum(len(each.sample) for each in parts)
            parts[:] = [merge(parts, size)]
            self.rows += len(parts[0].sample)

    def due(self, before: int, schema: Schema) -> tuple[int, Summary] | None:
        """Close the oldest window, if it is before this one or there are too many."""
        if not self.parts:
            return None
        index, many = min(self.parts), len(self.parts)
        if index >= before and many <= MOST_OPEN:
            if many <= 3 or self.rows <= schema.rows_in(MOST_OPEN_CELLS, 0, MOST_OPEN_CELLS):
                return None
        self.first = max(self.first, index + 1)
        return index, self.pop(index, schema)

    def pop(self, index: int, schema: Schema) -> Summary:
        parts = self.parts.pop(index)
        self.rows -= sum(len(part.sample) for part in parts)
        return merge(parts, sample_size(schema))

    def conform(self, old: Schema, new: Schema) -> None:
        self.parts = {i: [p.conform(old, new) for p in parts] for i, parts in self.parts.items()}
