"""Channels, their readings, and the rules that they are judged by."""

from typing import NamedTuple

import msgspec
import numpy as np

from monitor.config.stream import Kind, StreamSettings
from monitor.core.arrays import Floats, Ints, kernel

# A reading has a column for each channel, and five lines: the number of records that have a value,
# and the sums of the values' first four powers. Readings add.
Reading = Floats
POWERS = 5


class Channel(msgspec.Struct, frozen=True, array_like=True):
    """Something that has a value for each record, and whose mean over a window is watched."""

    field: str
    change: str
    value: str | None = None  # a category, or a partner field
    kind: Kind = "drift"
    share: bool = False  # its values are 0 or 1
    unit: float = 0.0  # the least standard deviation that an effect is measured in
    rises: bool = False  # only a rise is a fault
    segment: str | None = None

    @property
    def partner(self) -> str | None:
        return self.value if self.change == "relation" else None


class Rules(NamedTuple):
    budget: float  # windows for each false alarm, over all of a tracker's channels
    min_effect: float
    following: bool
    memory: int  # windows that a following baseline takes its level from
    window: float  # seconds; 0 for count windows
    detector: str
    unfolding: bool  # no warm-up was given, so the first days and nights are met unprepared

    @classmethod
    def of(cls, settings: StreamSettings) -> "Rules":
        """The stream's one budget is shared equally among its trackers."""
        trackers = 1 + bool(settings.segment) + bool(settings.label)
        return cls(
            settings.windows_in(settings.false_alarm) * trackers,
            settings.min_effect,
            settings.baseline == "following",
            settings.accept_after,
            settings.window.seconds,
            settings.detector,
            settings.unfolding,
        )


def read(values: Floats) -> Reading:
    """The reading of a line of values for each record; NaN is no value."""
    return read_groups(values, np.zeros(len(values), np.int64), 1)[:, 0]


def read_groups(values: Floats, group: Ints, groups: int) -> Floats:
    """A reading for each group of records, along the middle axis. Group -1 is left out."""
    return _power_sums(np.ascontiguousarray(values, np.float32), group, groups)


def means(reading: Reading) -> Floats:
    return np.asarray(reading[1] / np.where(reading[0] > 0, reading[0], np.nan))


@kernel
def _power_sums(values: Floats, group: Ints, groups: int) -> Floats:
    sums = np.zeros((POWERS, groups, values.shape[1]))
    for i in range(len(values)):
        g = group[i]
        if g < 0:
            continue
        n, first, second, third, fourth = sums[0, g], sums[1, g], sums[2, g], sums[3, g], sums[4, g]
        line = values[i]
        for c in range(len(line)):
            known = line[c] == line[c]
            x = np.float64(line[c]) if known else 0.0
            n[c] += known
            first[c] += x
            second[c] += x * x
            third[c] += x * x * x
            fourth[c] += x * x * x * x
    return sums
