"""The figures of past windows: all that a baseline remembers of each."""

from collections.abc import Sequence

import msgspec
import numpy as np
from msgspec.structs import astuple

from monitor.core.arrays import Floats, Ints, Mask, picked
from monitor.core.drift.channels import Reading, means

MOST_WINDOWS = 1008  # kept one by one: six weeks of hours
MOST_CELLS = 1_000_000  # windows times channels
HORIZON = 6 * 7 * 86400  # seconds for which older windows are kept, merged, to learn seasons from


class History(msgspec.Struct, frozen=True):
    """A line for each window or, further back, for the windows of each slot of the day."""

    time: Floats  # local, as in `Rows`
    windows: Ints  # how many the line stands for
    suspect: Mask  # from a past incident: evidence of a season, but not of what is usual
    count: Floats  # records, by channel
    mean: Floats  # NaN where there were none

    @classmethod
    def of(cls, reading: Reading, time: float, suspect: bool = False) -> "History":
        count, mean = reading[:1].astype(np.float32), means(reading)[None].astype(np.float32)
        return cls(np.array([time]), np.ones(1, np.int64), np.array([suspect]), count, mean)

    @staticmethod
    def join(parts: Sequence["History"]) -> "History":
        return History(*map(np.concatenate, zip(*map(astuple, parts), strict=True)))

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, which: slice | Mask | Ints) -> "History":
        return History(*[column[which] for column in astuple(self)])

    @property
    def seconds(self) -> float:
        """The time that it covers; 0 for a stream without time."""
        return float(np.ptp(times)) if len(times := self.time[~np.isnan(self.time)]) else 0.0

    def columns(self, which: Ints) -> "History":
        """Other channels: each is one of these by its index, or new where that is -1."""
        count, mean = picked(self.count, which, 0), picked(self.mean, which, np.nan)
        return msgspec.structs.replace(self, count=count, mean=mean)

    def by_slot(self, slot: float) -> "History":
        """Neighbouring lines merged where they fall in the same slot."""
        starts = np.flatnonzero(np.diff(self.time // slot + self.suspect / 2, prepend=np.nan) != 0)
        if len(starts) == len(self):
            return self
        count = np.add.reduceat(self.count, starts)
        total = np.add.reduceat(np.nan_to_num(self.mean) * self.count, starts)
        mean = total / np.where(count > 0, count, np.nan)
        windows, suspect = np.add.reduceat(self.windows, starts), self.suspect[starts]
        return History(self.time[starts], windows, suspect, count, mean)

    def bounded(self, slot: float) -> "History":
        lines = room(self.mean.shape[1])
        single = min(MOST_WINDOWS, lines // 2 if self.seconds else lines)
        old, new = self[:-single], self[-single:]
        old = old[old.time > self.time[-1] - HORIZON]
        return History.join([old.by_slot(slot), new])[-lines:] if len(old) else new


def room(channels: int) -> int:
    """How many lines a history of this many channels may have."""
    return max(80, MOST_CELLS // max(channels, 1))
