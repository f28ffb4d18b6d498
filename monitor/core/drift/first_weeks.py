"""Allows for a kind of day that a young baseline has hardly met: mostly, its first weekends.

Where day differs from night, a weekend is likely to differ from a workday, and by no more. So much
is not news on the first weekend, and a part of it on the second. Such days teach the season only,
and not what is usual, so a change that outlasts them is found on the Monday.
"""

from collections.abc import Sequence

import msgspec
import numpy as np

from monitor.core import robust
from monitor.core.arrays import Floats, Ints, picked
from monitor.core.drift.channels import Channel
from monitor.core.drift.fit import Fit
from monitor.core.drift.history import History
from monitor.core.drift.seasons import DAY, HOUR, is_weekend

FIRST, SECOND = 1.5, 3.5  # days of a kind in the history, below which it is met for that time
SECOND_PART = 1 / 3
PEOPLE = 0.75  # standard deviations allowed to any field, where the volume itself has a rhythm


def may_pass(seconds: float, time: float) -> bool:
    """Whether a young stream's drift that has lasted so long may yet be a night or a weekend."""
    return seconds <= (4 * DAY if is_weekend(time) or is_weekend(time - DAY) else DAY)


class FirstWeeks(msgspec.Struct):
    parts: tuple[float, float]  # of the allowance, that workdays and weekends get
    allowance: Floats  # by channel

    @classmethod
    def of(
        cls, history: History, fit: Fit, channels: Sequence[Channel], rhythmic: set[str]
    ) -> "FirstWeeks | None":
        """`rhythmic` has the fields that follow the time of day, and "" if the volume does."""
        hours = np.unique(history.time[~np.isnan(history.time)] // HOUR) * HOUR
        if not (rhythmic and len(hours)):
            return None
        full_day = np.unique(hours // DAY, return_counts=True)[1].max()
        work, rest = np.bincount(is_weekend(hours), minlength=2) / full_day
        weekend = 1.0 if rest < FIRST else SECOND_PART * (rest < SECOND)
        parts = float(work < FIRST and rest > 0), float(weekend * (work > 0))
        if not any(parts):
            return None
        swing = np.nan_to_num(np.ptp(robust.quantiles(history.mean, (0.05, 0.95)), axis=0))
        allowance = swing * np.array([channel.field in rhythmic for channel in channels])
        if "" in rhythmic:
            named = np.array([bool(channel.field) for channel in channels])
            allowance = np.maximum(allowance, PEOPLE * np.sqrt(fit.variance) * named)
        if rest >= FIRST and not parts[0]:  # no more than the first weekend turned out to differ
            seen = history[is_weekend(history.time)]
            midweek = np.array([fit.expected(2 * DAY + time % DAY) for time in seen.time])
            allowance = np.minimum(
                allowance, robust.mean(np.abs(seen.mean - midweek)) / SECOND_PART
            )
        return cls(parts, allowance * np.array([channel.kind != "quality" for channel in channels]))

    def part(self, time: float) -> float:
        return self.parts[int(is_weekend(time))]

    def excess(self, residual: Floats, shift: Floats, time: float) -> Floats:
        """What is left of each residual beyond the allowance. That cannot speak for the end of
        an alarm whose `shift` would fit within it."""
        if not (part := self.part(time)):
            return residual
        allowed = part * self.allowance
        excess = residual - np.clip(residual, -allowed, allowed)
        return np.where((shift != 0) & (np.abs(shift) < 2 * allowed), np.nan, excess)

    def rechannel(self, which: Ints) -> None:
        self.allowance = picked(self.allowance, which, 0)
