"""A sensor is stuck when it repeats itself for far longer than it is wont to."""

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
READINGS, REPEATS, ONE, TWO, THREE, LONGEST, RUN, WORST, VALUE, AGE, OFF = range(11)
LOW, HIGH, LAST, LEAPT = range(11, 15)  # the range that it has left again, and its way out of it


class Stuck(msgspec.Struct):
    """By segment and number. A stream without segments has one."""

    signals: Floats = msgspec.field(default_factory=lambda: np.zeros((1, 15, 0)))

    @classmethod
    def of(cls, numbers: int) -> "Stuck":
        return cls(np.zeros((1, 15, numbers)))

    def follow(self, rows: Rows, group: Ints, judging: bool) -> None:
        more = int(group.max(initial=0)) + 1 - len(self.signals)
        if more > 0:
            self.signals = np.pad(self.signals, [(0, more), (0, 0), (0, 0)])
        _follow(self.signals, rows.numbers, rows.runs, group, judging)

    def peek(self, rows: Rows, group: Ints) -> "Stuck":
        copy = Stuck(self.signals.copy())
        copy.follow(rows, group, judging=True)
        return copy

    def findings(self, fields: tuple[Field, ...], segments: list[str | None]) -> list[Finding]:
        found = []
        for g, j in zip(*np.nonzero(self.signals[:, AGE]), strict=True):
            signal, field = self.signals[g, :, j], fields[j]
            tell = partial(_tell, field, float(signal[VALUE]), int(signal[WORST]) + 1)
            found.append(
                Finding("quality", field.name, "stuck", 3.0, int(signal[AGE]), tell, segments[g])
            )
        return found

    def suspects(
        self, fields: tuple[Field, ...], segments: list[str | None]
    ) -> list[tuple[str | None, str]]:
        """Lively signals that have begun to repeat: their drift can wait for the verdict."""
        signals = self.signals
        lively = signals[:, REPEATS] < signals[:, RUN] + 0.02 * signals[:, READINGS]
        stuck = (signals[:, AGE] > 0) | (
            lively & (signals[:, RUN] >= 2) & (signals[:, RUN] < 4 * LEAST_RUN)
        )
        return [(segments[g], fields[j].name) for g, j in zip(*np.nonzero(stuck), strict=True)]

    def accept(self) -> None:
        """Those that are stuck now learn their habits anew."""
        self.signals *= (self.signals[:, AGE] == 0)[:, None]

    def conform(self, places: Ints) -> None:
        self.signals = picked(self.signals, places, 0)


def _tell(field: Field, value: float, readings: int) -> Account:
    at = "" if field.sensitive else f" at {amount(value)}"
    change = Change(field.name, "stuck", 3.0, None, None if field.sensitive else value)
    return Account(f"{field.name} is stuck{at}: {readings:,} equal readings in a row", (change,))


@kernel
def _follow(signals: Floats, numbers: Floats, runs: Ints, group: Ints, judging: bool) -> None:
    p = numbers.shape[1]
    limit = np.full((len(signals), p), -1.0)  # worked out when first needed
    heard = np.zeros((len(signals), p), np.int8)  # 1: it was read; 2: it was stuck
    for i in range(len(numbers)):
        g = group[i]
        s = signals[g]
        for j in range(p if g >= 0 else 0):
            if np.isnan(numbers[i, j]):
                continue
            run, value = runs[i, j], numbers[i, j]
            heard[g, j] = max(heard[g, j], 1)
            if run == 0 or not s[READINGS, j]:  # it has moved
                last = s[LAST, j] if s[READINGS, j] else value
                if not s[READINGS, j]:
                    s[LOW, j] = s[HIGH, j] = value
                elif not s[AGE, j]:
                    s[LOW, j], s[HIGH, j] = min(s[LOW, j], last), max(s[HIGH, j], last)
                low, high, s[LAST, j] = s[LOW, j], s[HIGH, j], value
                s[LEAPT, j] = (value < low or value > high) and abs(value - last) > LEAP * (
                    high - low
                )
            if run == 0 and s[RUN, j] == 0:
                s[READINGS, j] += 1
                continue
            if run < s[RUN, j] and not s[AGE, j]:
                s[LONGEST, j] = max(s[LONGEST, j], s[RUN, j])
            s[RUN, j] = run
            if run >= (LEAST_RUN_OUTSIDE if s[LEAPT, j] else LEAST_RUN) and judging:
                if limit[g, j] < 0:
                    limit[g, j] = _limit(s[:, j])
                if run >= limit[g, j] or (
                    s[LEAPT, j] and s[REPEATS, j] < s[READINGS, j] / 2 and limit[g, j] < np.inf
                ):
                    s[WORST, j], s[VALUE, j], heard[g, j] = run, numbers[i, j], 2
                    s[AGE, j] = max(s[AGE, j], 0.5)
                    continue
            s[READINGS, j] += 1
            s[REPEATS, j] += run > 0
            if 1 <= run <= 3:
                s[ONE + run - 1, j] += 1
    for g in range(len(signals)):
        for j in range(p):
            s = signals[g]
            if heard[g, j] == 1 and s[AGE, j]:
                if s[VALUE, j] == 0:  # to rest at zero a second time is a habit, such as the night
                    s[LONGEST, j] = max(s[LONGEST, j], min(s[OFF, j], s[WORST, j]))
                    s[OFF, j] = s[WORST, j]
                s[AGE, j] = 0
            elif s[AGE, j]:
                s[AGE, j] = np.floor(s[AGE, j]) + 1


@kernel
def _limit(s: Floats) -> float:
    repeats = s[REPEATS] / max(s[READINGS], 1)
    if s[READINGS] < LEAST_READINGS or (repeats > SET_POINT and not s[AGE]):
        return np.inf
    goes_on = max(repeats, (s[TWO] + 0.5) / (s[ONE] + 2), (s[THREE] + 0.5) / (s[TWO] + 2))
    return float(max(2 * s[LONGEST], SURPRISE / -np.log(min(goes_on, 0.99))))
