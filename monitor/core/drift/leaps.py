"""A step in a slow signal, which shows between two readings long before it shows in any average.

Such a signal wanders by its whole standard deviation, but never quickly. The window that holds the
step would pass for a wider spread, and the new level for more wandering.
"""

import msgspec
import numpy as np

from monitor.core.arrays import Floats, Ints, kernel

SIDE = 3  # readings on each side of a step, whose median is taken so that a spike is none
LEAST_READINGS = 200  # before a signal's habits are known
TIMES = 2.0  # the largest step so far
LEAST = 1.5  # standard deviations
KEPT = 0.5  # of a step, that must be left at the window's end
GAP = 10  # times the usual pace of records; over a longer pause, a signal may go anywhere


class Leaps(msgspec.Struct):
    columns: Ints  # the location channels of the slow signals
    scores: Floats  # their last few readings
    time: Floats
    largest: Floats
    latest: Floats  # each one's leap in the last window, or 0
    readings: int = 0

    @classmethod
    def of(cls, columns: list[int]) -> "Leaps":
        n = len(columns)
        return cls(np.array(columns, int), np.empty((0, n)), np.empty(0), *np.zeros((2, n)))

    def follow(self, values: Floats, time: Floats) -> None:
        """Take a window's values of every channel."""
        scores = np.concatenate([self.scores, values[:, self.columns]])
        time = np.concatenate([self.time, time])
        steps, left = _steps(scores, time)
        sizes = np.abs(steps)
        leapt = (sizes > np.maximum(TIMES * self.largest, LEAST)) & (left * steps > KEPT * sizes**2)
        self.latest = steps * (leapt & (self.readings >= LEAST_READINGS))
        self.largest, self.readings = np.maximum(self.largest, sizes), self.readings + len(values)
        self.scores, self.time = scores[1 - 2 * SIDE :].copy(), time[1 - 2 * SIDE :].copy()


@kernel
def _steps(scores: Floats, time: Floats) -> tuple[Floats, Floats]:
    """Each column's largest step, and how far its last readings lie from where that began."""
    n, p = scores.shape
    steps, start, level = np.zeros(p), np.zeros(p), np.empty((max(n - 2, 1), p))
    for i in range(n - 2):
        for j in range(p):
            a, b, c = scores[i, j], scores[i + 1, j], scores[i + 2, j]
            level[i, j] = max(min(a, b), min(max(a, b), c)) + 0 * (a + b + c)  # NaN if any is
    if n < 2 * SIDE:
        return steps, start
    longest = GAP * 2 * SIDE * np.median(time[1:] - time[:-1])
    for i in range(n - 2 - SIDE):
        if not time[i + 2 * SIDE - 1] - time[i] > longest > 0:
            for j in range(p):
                if abs(level[i + SIDE, j] - level[i, j]) > abs(steps[j]):
                    steps[j], start[j] = level[i + SIDE, j] - level[i, j], level[i, j]
    return steps, level[-1] - start
