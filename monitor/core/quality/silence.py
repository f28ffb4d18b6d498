"""How long a stream may say nothing before that is news."""

import msgspec
import numpy as np

from monitor.config.values import Duration
from monitor.core.findings import Account, Finding
from monitor.core.summarising.windows import Window

WINDOWS = 3  # of silence, that are always allowed to a stream whose habits are not yet known
LONGEST_WAIT = 900.0  # seconds; once they are, a long window is no reason to wait longer
COUNT_WAIT = 300.0  # seconds, for a stream with count windows
MARGIN = 2.5  # times a habitual gap
HABIT = 3  # a gap is a habit from its third time, so that one outage does not excuse the next
FORGOTTEN = 6 * 7 * 86400


class Silence(msgspec.Struct):
    gaps: list[tuple[float, float]] = []  # the longest ones, longest first, and when they ended
    windows: int = 0
    last: float | None = None  # the event time of the last record of a closed window
    heard: float | None = None  # the wall-clock time of the last record
    told: bool = False  # a silence was reported by the wall clock, and its gap is still to come

    def limit(self, window: float) -> float:
        known = self.windows >= 20
        least = WINDOWS * window if window else COUNT_WAIT
        habitual = self.gaps[min(HABIT if known else 2, len(self.gaps)) - 1][0] if self.gaps else 0
        return max(min(least, LONGEST_WAIT) if known else least, MARGIN * habitual)

    def hear(self, now: float) -> None:
        """Before any window has closed, arrivals are all that there is to learn habits from."""
        if not self.windows and self.heard is not None:
            self.gaps = sorted([*self.gaps, (now - self.heard, now)], reverse=True)[: 2 * HABIT]
        self.heard = now

    def gap(self, window: Window, seconds: float) -> tuple[float, float] | None:
        """Note the window's longest gap. Returns its start and end if it was too long."""
        first, last = window.summary.times
        if np.isnan(first):
            return None
        before, self.last = self.last, last
        inside = np.sort(window.summary.sample.time)
        longest = float(np.fmax.reduce(np.diff(inside), initial=0))
        gap = 0.0 if before is None else first - before
        too_long = (
            gap > self.limit(seconds) and any(length for length, _ in self.gaps) and not self.told
        )
        self.told &= gap <= self.limit(seconds)
        gaps = [each for each in self.gaps if each[1] > last - FORGOTTEN]
        self.gaps = sorted([*gaps, (max(gap, longest), last)], reverse=True)[: 2 * HABIT]
        self.windows += 1
        return (first - gap, first) if too_long else None


def no_data(seconds: float, segment: str | None = None, age: int = 1) -> Finding:
    unit = 3600 if seconds >= 7200 else 60 if seconds >= 120 else 1
    length = Duration(max(round(seconds / unit), 1) * unit)
    account = Account(f"no data for {length}" if seconds else f"no data for {age} windows")
    return Finding("quality", "", "no_data", 10.0, age, lambda: account, segment)
