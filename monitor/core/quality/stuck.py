"""A sensor is stuck when it repeats itself for far longer than it is wont to."""

from collections.abc import Callable
from functools import partial

import msgspec
import numpy as np

from monitor.core.alerts import Change
from monitor.core.arrays import Floats, Ints, kernel, picked
from monitor.core.findings import Account, Finding, amount
from monitor.core.rows import Rows
from monitor.core.schema import Field

LEAST_READINGS = 50  # before a signal's habits are known
LEAST_RUN = 12
LEAST_RUN_OUTSIDE = 6  # at a value that it leapt to, outside its range
LEAP = 0.3  # of that range
SURPRISE = 21.0  # a run has a chance of e^-21, or one in 10^9
SET_POINT = 0.9  # a signal that repeats more often than this is a state, and cannot be stuck
# What is known of each signal. Runs that reach 1, 2 and 3 repeats tell how soon they end.
READINGS, REPEATS, ONE, TWO, THREE, LONGEST, RUN, WORST, VALUE, STUCK, OFF = range(11)
LOW, HIGH, LAST, LEAPT = range(11, 15)  # the range that it has left again, and its way out of it
HELD, BEGAN = range(15, 17)  # its latest value, and the window in which it took that
FACTS = 17


class Stuck(msgspec.Struct):
    """By segment and number. A stream without segments has one."""

    signals: Floats
    windows: int = 0

    @classmethod
    def of(cls, numbers: int) -> "Stuck":
        return cls(np.zeros((1, FACTS, numbers)))

    def follow(self, rows: Rows, group: Ints, judging: bool) -> None:
        segments, facts, _ = self.signals.shape
        more = max(int(group.max(initial=0)) + 1 - segments, 0)
        if more or facts < FACTS:
            self.signals = np.pad(self.signals, [(0, more), (0, FACTS - facts), (0, 0)])
        self.windows += 1
        _follow(self.signals, rows.numbers, rows.runs, group, judging, self.windows)

    def peek(self, rows: Rows, group: Callable[[Rows], Ints]) -> "Stuck | None":
        """A copy that has followed these rows too, if any of them could be stuck."""
        if rows.runs.max(initial=0) < LEAST_RUN_OUTSIDE:
            return None
        copy = Stuck(self.signals.copy(), self.windows)
        copy.follow(rows, group(rows), judging=True)
        return copy

    def findings(self, fields: tuple[Field, ...], segments: list[str | None]) -> list[Finding]:
        found = []
        for g, j in _signals(self.signals, False):
            signal, field = self.signals[g, :, j], fields[j]
            tell = partial(_tell, field, float(signal[VALUE]), int(signal[WORST]) + 1)
            age = self.windows - int(signal[BEGAN]) + 1
            found.append(Finding("quality", field.name, "stuck", 3.0, age, tell, segments[g]))
        return found

    def suspects(
        self, fields: tuple[Field, ...], segments: list[str | None]
    ) -> list[tuple[str | None, str]]:
        """Lively signals that have begun to repeat: their drift can wait for the verdict."""
        return [(segments[g], fields[j].name) for g, j in _signals(self.signals, True)]

    def accept(self) -> None:
        """Those that are stuck now learn their habits anew."""
        self.signals *= (self.signals[:, STUCK] == 0)[:, None]

    def conform(self, places: Ints) -> None:
        self.signals = picked(self.signals, places, 0)


def _tell(field: Field, value: float, readings: int) -> Account:
    at = "" if field.sensitive else f" at {amount(value)}"
    change = Change(field.name, "stuck", 3.0, None, None if field.sensitive else value)
    return Account(f"{field.name} is stuck{at}: {readings:,} equal readings in a row", (change,))


@kernel
def _signals(signals: Floats, suspects: bool) -> list[tuple[int, int]]:
    """The segment and number of each that is stuck, or is suspected of it."""
    found = []
    for g in range(len(signals)):
        for j in range(signals.shape[2]):
            run = signals[g, RUN, j]
            lively = signals[g, REPEATS, j] < run + 0.02 * signals[g, READINGS, j]
            if signals[g, STUCK, j] or (suspects and lively and 2 <= run < 4 * LEAST_RUN):
                found.append((g, j))
    return found


@kernel
def _follow(
    signals: Floats, numbers: Floats, runs: Ints, group: Ints, judging: bool, window: int
) -> None:
    p = numbers.shape[1]
    limit = np.zeros((len(signals), p))  # worked out when first needed
    heard = np.zeros((len(signals), p), np.int8)  # 1: it was read; 2: it was stuck
    for i in range(len(numbers)):
        g = group[i]
        s = signals[g]
        for j in range(p):
            run, value = runs[i, j], numbers[i, j]
            if np.isnan(value):
                continue
            heard[g, j] = max(heard[g, j], 1)
            if value != s[HELD, j] or run == 0:
                s[HELD, j], s[BEGAN, j] = value, window
            if not s[READINGS, j]:
                s[LOW, j] = s[HIGH, j] = s[LAST, j] = value
            elif run == 0:  # it has moved
                last = s[LAST, j]
                if not s[STUCK, j]:
                    s[LOW, j], s[HIGH, j] = min(s[LOW, j], last), max(s[HIGH, j], last)
                low, high, s[LAST, j] = s[LOW, j], s[HIGH, j], value
                s[LEAPT, j] = not low <= value <= high and abs(value - last) > LEAP * (high - low)
            if run == 0 and s[RUN, j] == 0:
                s[READINGS, j] += 1
                continue
            if run < s[RUN, j] and not s[STUCK, j]:
                s[LONGEST, j] = max(s[LONGEST, j], s[RUN, j])
            s[RUN, j] = run
            if judging and run >= (LEAST_RUN_OUTSIDE if s[LEAPT, j] else LEAST_RUN):
                limit[g, j] = limit[g, j] or _limit(s[:, j])
                sudden = s[LEAPT, j] and s[REPEATS, j] < s[READINGS, j] / 2
                if run >= limit[g, j] or (sudden and limit[g, j] < np.inf):
                    s[WORST, j], s[VALUE, j], s[STUCK, j], heard[g, j] = run, value, 1, 2
                    continue
            s[READINGS, j] += 1
            s[REPEATS, j] += run > 0
            if 1 <= run <= 3:
                s[ONE + run - 1, j] += 1
    for g, j in _signals(signals, False):
        if heard[g, j] == 1:  # it has come free
            s = signals[g]
            if s[VALUE, j] == 0:  # to rest at zero a second time is a habit, such as the night
                s[LONGEST, j] = max(s[LONGEST, j], min(s[OFF, j], s[WORST, j]))
                s[OFF, j] = s[WORST, j]
            s[STUCK, j] = 0


@kernel
def _limit(s: Floats) -> float:
    repeats = s[REPEATS] / max(s[READINGS], 1)
    if s[READINGS] < LEAST_READINGS or (repeats > SET_POINT and not s[STUCK]):
        return np.inf
    goes_on = max(repeats, (s[TWO] + 0.5) / (s[ONE] + 2), (s[THREE] + 0.5) / (s[TWO] + 2))
    return float(max(2 * s[LONGEST], SURPRISE / -np.log(min(goes_on, 0.99))))
