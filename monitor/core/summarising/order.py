"""What needs the order of records: each signal's running level, and how long it has stood still.

A signal is one number of one segment in one partition: a sensor's records must share a partition.
"""

from collections.abc import Sequence

import msgspec
import numpy as np

from monitor.core.arrays import Floats, Ints, Keys, kernel
from monitor.core.keys import among, places
from monitor.core.novelty.detectors.smoothed import SMOOTHING
from monitor.core.rows import Rows

MOST_CELLS = 200_000  # signals remembered; beyond this they all start afresh
KEY_BITS = np.uint64(48)  # of a source that tell its segment; the others are its partition
SPIKE = 10  # times the usual departure from the level: one such reading alone is not believed
LAST, BEFORE, RUN, COUNT, LEVEL, NOISE = FACTS = range(6)


class Order(msgspec.Struct):
    sources: Keys = msgspec.field(default_factory=lambda: np.empty(0, np.uint64))  # sorted
    memory: Floats = msgspec.field(default_factory=lambda: np.empty((0, 0, len(FACTS))))

    def follow(self, rows: Rows, segment: int | None, smooth: bool) -> Rows:
        """The rows with their runs and, if `smooth`, their levels."""
        source = rows.partition.astype(np.uint64) << KEY_BITS
        if segment is not None:
            source |= rows.keys[:, segment] >> (np.uint64(64) - KEY_BITS)
        if self.memory.shape[1] != rows.numbers.shape[1]:
            self._forget(rows.numbers.shape[1])
        parts, at = [], 0
        while True:
            stop = at + self._admit(source[at:])
            slots = places(self.sources, source[at:stop])
            parts.append(_follow(rows.numbers[at:stop], slots, self.memory, SMOOTHING * smooth))
            if (at := stop) == len(rows):
                break
            self._forget(rows.numbers.shape[1])
        levels, runs = map(np.concatenate, zip(*parts, strict=True)) if parts[1:] else parts[0]
        return msgspec.structs.replace(rows, smooth=levels, runs=runs)

    def part(self, partition: int) -> "Order":
        own = self.sources >> KEY_BITS == partition
        return Order(self.sources[own], self.memory[own])

    @staticmethod
    def join(parts: Sequence["Order"]) -> "Order":
        """Where parts disagree about a signal or the number of fields, the later one holds."""
        filled = [part for part in reversed(parts) if len(part.sources)]
        alike = [part for part in filled if part.memory.shape[1] == filled[0].memory.shape[1]]
        if not alike:
            return Order()
        sources, first = np.unique(np.concatenate([p.sources for p in alike]), return_index=True)
        return Order(sources, np.concatenate([part.memory for part in alike])[first])

    def _forget(self, width: int) -> None:
        self.sources, self.memory = self.sources[:0], np.empty((0, width, len(FACTS)))

    def _admit(self, source: Keys) -> int:
        """Make room for new sources, and say how many rows come before one that does not fit."""
        known = among(self.sources, source)
        if known.all():
            return len(source)
        new, first = np.unique(source[~known], return_index=True)
        arrival = np.flatnonzero(~known)[first]
        room = max(MOST_CELLS // max(self.memory.shape[1], 1) - len(self.sources), 0)
        stop = int(np.sort(arrival)[room]) if len(new) > room else len(source)
        at = np.searchsorted(self.sources, new[arrival < stop])
        self.sources = np.insert(self.sources, at, new[arrival < stop])
        self.memory = np.insert(self.memory, at, np.nan, axis=0)
        return stop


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
                signal[:] = 0
                signal[LAST], signal[BEFORE], signal[LEVEL], signal[RUN] = value, value, value, -1
            if weight:
                _smooth(signal, value, weight)
                # The first few readings make too rough a level.
                levels[i, j] = signal[LEVEL] if signal[COUNT] * weight > 2 else np.nan
            signal[RUN] = signal[RUN] + 1 if value == signal[LAST] else 0
            signal[LAST], signal[BEFORE], runs[i, j] = value, signal[LAST], signal[RUN]
    return levels, runs


@kernel
def _smooth(signal: Floats, value: float, weight: float) -> None:
    signal[COUNT] += 1
    level, last, before = signal[LEVEL], signal[LAST], signal[BEFORE]
    share, jump = 1 / signal[COUNT], abs(value - level)  # level and noise start as plain means
    if jump > SPIKE * signal[NOISE]:
        # The level goes only as far as the last three readings all went.
        value = min(max(level, min(value, last, before)), max(value, last, before))
        # The jumps of a coarse sensor, or of one that is hardly known yet, may be its noise.
        if last == before or share > weight / 5:
            signal[NOISE] = max(2 * signal[NOISE], jump / SPIKE**2)
    signal[NOISE] += max(weight / 5, share) * (abs(value - level) - signal[NOISE])
    signal[LEVEL] += max(weight, share) * (value - level)
