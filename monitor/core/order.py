"""What needs the order of records: each signal's running level, and how long it has stood still.

A signal is one number of one segment in one partition: a sensor's records must share a partition.
"""

import msgspec
import numpy as np

from monitor.core.arrays import Floats, Ints, Keys, kernel
from monitor.core.rows import Rows

SMOOTHING = 0.1  # a new reading's weight in the level: a memory of about ten readings
MOST_CELLS = 200_000  # signals remembered; beyond this they all start afresh
LAST, BEFORE, LEVEL, RUN = range(4)


class Order(msgspec.Struct):
    sources: Keys = msgspec.field(default_factory=lambda: np.empty(0, np.uint64))  # sorted
    memory: Floats = msgspec.field(default_factory=lambda: np.empty((0, 0, 4)))

    def follow(self, rows: Rows, segment: int | None, smooth: bool) -> Rows:
        """The rows with their runs and, if `smooth`, their levels."""
        source = rows.partition.astype(np.uint64)
        if segment is not None:
            source = source + rows.keys[:, segment]
        self._admit(np.unique(source), rows.numbers.shape[1])
        slots = np.searchsorted(self.sources, source)
        levels, runs = _follow(rows.numbers, slots, self.memory, SMOOTHING if smooth else 0.0)
        return msgspec.structs.replace(rows, smooth=levels, runs=runs)

    def _admit(self, seen: Keys, width: int) -> None:
        if self.memory.shape[1] != width or len(self.sources) * width > MOST_CELLS:
            self.sources, self.memory = self.sources[:0], np.empty((0, width, 4))
        new = np.setdiff1d(seen, self.sources, assume_unique=True)
        if len(new):
            places = np.searchsorted(self.sources, new)
            self.sources = np.insert(self.sources, places, new)
            self.memory = np.insert(self.memory, places, np.nan, axis=0)


@kernel
def _follow(numbers: Floats, slots: Ints, memory: Floats, weight: float) -> tuple[Floats, Ints]:
    n, p = numbers.shape
    levels, runs = np.full((n, p if weight else 0), np.nan), np.zeros((n, p), np.int32)
    for i in range(n):
        for j in range(p):
            value, signal = numbers[i, j], memory[slots[i], j]
            if np.isnan(value):
                continue
            if np.isnan(signal[LAST]):
                signal[:] = value
                signal[RUN] = -1
            last, before = signal[LAST], signal[BEFORE]
            signal[RUN] = signal[RUN] + 1 if value == last else 0
            signal[LAST], signal[BEFORE], runs[i, j] = value, last, signal[RUN]
            if weight:
                # The median of three keeps a lone spike out of the level.
                middle = max(min(value, last), min(max(value, last), before))
                signal[LEVEL] += weight * (middle - signal[LEVEL])
                levels[i, j] = signal[LEVEL]
    return levels, runs
