"""Event time, by Flink's rule: the watermark is the least of the busy partitions' clocks.

A partition's clock is the median of its last three times so one wild timestamp moves nothing.
It runs back only when a short burst of them has fooled it.
"""

from collections.abc import Iterable, Mapping, Sequence

import msgspec
import numpy as np

from monitor.core.arrays import Floats, Ints, Mask, kernel

IDLE_AFTER = 5.0  # seconds without a record, after which a caught-up partition holds nothing back
WILD = (100, 86400)  # a lone time this many windows and seconds from its neighbours is not believed
ON_TRIAL = 1000  # records for which a wild leap that was believed can still be taken back
CLOCK, LAST, BEFORE, HEARD, IDLE, LEAPT_FROM, TRIAL = range(7)


class Clock(msgspec.Struct):
    """A line for each partition, by its number."""

    lines: Floats = msgspec.field(default_factory=lambda: np.empty((0, 7)))

    def read(
        self, partition: Ints, time: Floats, window: float, now: float | None
    ) -> tuple[Floats, Floats, Mask]:
        """Each record's time as believed, the watermark once it has been read, and whether it
        took back a leap."""
        seen = np.flatnonzero(np.bincount(partition))
        self._admit(seen.tolist())
        self.lines[seen, HEARD], self.lines[seen, IDLE] = now or 0.0, False
        return _read(self.lines, partition, time, wild(window))

    def report(self, clocks: Mapping[int, float], now: float | None) -> None:
        """Take over clocks that were read elsewhere."""
        self._admit(clocks)
        for partition, time in clocks.items():
            line = self.lines[partition]
            line[CLOCK], line[HEARD], line[IDLE] = max(line[CLOCK], time), now or 0.0, False

    def tick(self, now: float, caught_up: Mapping[int, bool]) -> None:
        self._admit(caught_up)
        for partition, done in caught_up.items():
            line = self.lines[partition]
            line[IDLE] = done and now - line[HEARD] >= IDLE_AFTER

    def part(self, partition: int) -> "Clock":
        part = Clock()
        part._admit([partition])
        if partition < len(self.lines):
            part.lines[partition] = self.lines[partition]
        return part

    @classmethod
    def join(cls, parts: Sequence["Clock"]) -> "Clock":
        """The inverse of `part`, whose last line is its partition's."""
        whole = cls()
        for part in parts:
            whole._admit([len(part.lines) - 1])
            whole.lines[len(part.lines) - 1] = part.lines[-1]
        return whole

    def watermark(self, now: float | None = None) -> float:
        """When every partition is idle, time goes on by the wall clock."""
        busy = self.lines[self.lines[:, IDLE] == 0, CLOCK]
        if len(busy):
            return float(busy.min())
        return self.latest + (now - self.lines[:, HEARD].max() if now and len(self.lines) else 0)

    @property
    def latest(self) -> float:
        return float(self.lines[:, CLOCK].max(initial=-np.inf))

    @property
    def clocks(self) -> dict[int, float]:
        return {p: time for p, time in enumerate(self.lines[:, CLOCK].tolist()) if time > -np.inf}

    def _admit(self, partitions: Iterable[int]) -> None:
        more = max(partitions, default=-1) + 1 - len(self.lines)
        if more > 0:
            self.lines = np.vstack([self.lines, [[-np.inf, np.nan, np.nan, 0, True, 0, 0]] * more])


def wild(window: float) -> float:
    return max(WILD[0] * window, WILD[1])


@kernel
def _read(lines: Floats, partition: Ints, time: Floats, wild: float) -> tuple[Floats, Floats, Mask]:
    back = np.zeros(len(time), np.bool_)
    believed, watermarks, watermark = time.copy(), np.empty(len(time)), -np.inf
    for i in range(len(time)):
        line, t = lines[partition[i]], time[i]
        was, last, before = line[CLOCK], line[LAST], line[BEFORE]
        if not np.isnan(t):
            line[LAST], line[BEFORE] = t, last
            if not np.isnan(before):
                median = max(min(t, last), min(max(t, last), before))
                back[i] = line[TRIAL] > 0 and line[LEAPT_FROM] <= median < was - wild
                line[TRIAL] = 0 if back[i] else max(line[TRIAL] - 1, 0)
                if median - was > wild and not line[TRIAL]:
                    line[LEAPT_FROM], line[TRIAL] = was, ON_TRIAL if was > -np.inf else 3
                line[CLOCK] = median if back[i] else max(was, median)
        if np.isnan(t) or (t - line[CLOCK] > wild and line[CLOCK] > -np.inf):
            believed[i] = line[CLOCK] if line[CLOCK] > -np.inf else np.nan
        if i == 0 or back[i] or (line[CLOCK] > was and was <= watermark):
            watermark = np.inf
            for other in lines:
                watermark = watermark if other[IDLE] else min(watermark, other[CLOCK])
        watermarks[i] = watermark
    return believed, watermarks, back
