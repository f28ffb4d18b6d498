"""A change of unit: the same distribution, all at once at a round multiple of its old size.

A field is examined when a window's last values leap out of its range, which needs no alarm and
so can be done in mid-window. What that cannot show, such as a change in one segment or in a field
of few values, is examined when it raises an alarm of drift.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace

from monitor.core.alerts import Change
from monitor.core.arrays import Floats, Ints, Mask, kernel
from monitor.core.findings import Account, Finding, amount
from monitor.core.quality.conversions import CONVERSIONS, conversion_of
from monitor.core.rows import Rows
from monitor.core.schema import Schema

LAST = 8  # records at a window's end that can show a change which began inside it
LEAST_VALUES = 4
GROSS = 5.0  # a factor so large that the field's drift can wait a window for the verdict

# What a field's values should be like now, if those of the given rows are far from it.
Jolt = Callable[[str, Rows], Floats | None]


class Suspect(NamedTuple):
    """A number that has raised an alarm of drift."""

    segment: str | None
    name: str
    age: int
    values: Floats  # since the onset
    usual: Floats


class Fault(msgspec.Struct, frozen=True):
    conversion: str
    before: float
    after: float
    age: int = 1

    def lasts(self, values: Floats) -> bool:
        if not len(values):
            return True
        points = np.array([np.median(values), self.before, self.after])
        scaled = not CONVERSIONS[self.conversion][1]
        now, before, after = np.log(np.abs(points) + 1e-300) if scaled else points
        return bool(abs(now - before) >= abs(now - after))


class Units(msgspec.Struct):
    faults: dict[str, Fault] = {}  # of the whole stream
    doubts: dict[str, list[float]] = {}  # the values since a jolt, while they are few
    drifting: set[str] = set()  # jolted, and found to be no change of unit
    previous: Floats = msgspec.field(default_factory=lambda: np.empty(0))  # each number's last size
    local: dict[str, dict[str, Fault]] = {}  # by segment
    deferred: list[tuple[str | None, str]] = []  # suspects whose alarms have waited a window

    def copy(self) -> "Units":
        return replace(self, faults={**self.faults}, drifting={*self.drifting}, local={})

    def follow(self, rows: Rows, schema: Schema, ends: Floats, jolt: Jolt) -> None:
        """`ends` has the low and the high end of each number's baseline."""
        leapt, sizes = _latest(rows.numbers, ends)
        suspects = {schema.numbers[j].name for j in leapt.nonzero()[0]}
        doubts, self.doubts = self.doubts, {}
        self.drifting &= suspects
        fresh = suspects - self.drifting - self.faults.keys()
        self.faults = _lasting(self.faults, rows.numbers, schema)
        for name in sorted(fresh):
            j = schema.places[name]
            sizable = np.flatnonzero(np.abs(rows.numbers[:, j]) > 0)
            if (usual := jolt(name, rows[sizable[-LAST:]])) is not None:
                previous = self.previous[j] if len(self.previous) else np.nan
                values = rows.numbers[sizable, j]
                self._decide(name, values, _sizable(usual), doubts.get(name), previous)
        for name in self.doubts if len(self.previous) else ():
            sizes[schema.places[name]] = self.previous[schema.places[name]]
        self.previous = sizes if len(rows) else self.previous

    def follow_segments(
        self, rows: Rows, schema: Schema, group: Ints, names: list[str | None]
    ) -> Rows:
        """The rows without the values that are in a wrong unit, or were until this window."""
        numbers, local, self.local = rows.numbers.copy(), self.local, {}
        for segment, faults in local.items():
            own = group == (names.index(segment) if segment in names else -1)
            if lasting := _lasting(faults, rows.numbers[own], schema):
                self.local[segment] = lasting
            numbers[np.ix_(own, [schema.places[name] for name in faults])] = np.nan
        return replace(rows, numbers=numbers)

    def examine(self, suspects: Iterable[Suspect]) -> set[tuple[str | None, str]]:
        """Returns the suspects that are faults, and those that the next window may show to be."""
        found, waited, self.deferred = set(), self.deferred, []
        for segment, name, age, values, usual in suspects:
            values, usual = _sizable(values), _sizable(usual)
            # Among values of both signs, a factor is as likely to be a change of spread.
            if len(usual) < 2 * LAST or not len(values) or 0.1 < np.mean(usual < 0) < 0.9:
                continue
            later = values[-max(len(values) // 2, LEAST_VALUES) :]
            if fault := _fault(later, usual, age):
                faults = self.faults if segment is None else self.local.setdefault(segment, {})
                faults[name] = fault
                found.add((segment, name))
            elif (segment, name) not in waited and _far(values[-2:], usual, GROSS**2):
                self.deferred.append((segment, name))
        return found | {*self.deferred}

    def _decide(
        self, name: str, values: Floats, usual: Floats, doubt: list[float] | None, previous: float
    ) -> None:
        if len(usual) < 2 * LAST:
            return
        gathered = np.append(doubt or [], values)
        later = gathered[len(gathered) // 2 :] if len(values) > 2 * LAST else gathered
        size = _size(values[-LAST:])
        # A signal that slid down to a tenth has not changed its unit.
        slid = abs(size - np.log(previous + 1e-300)) < 0.6 * abs(size - _size(usual))
        decided = doubt is not None and len(later) >= LEAST_VALUES
        if not slid and (fault := _fault(later, usual)):
            self.faults[name] = fault
        elif slid or decided or not _far(values[-LAST:], usual, GROSS):
            self.drifting.add(name)
        else:
            self.doubts[name] = gathered.tolist() if len(values) < LEAST_VALUES else []

    def findings(self, schema: Schema) -> list[Finding]:
        return [
            Finding("quality", name, "unit", 5.0, it.age, partial(_tell, name, it, schema), segment)
            for segment, faults in ((None, self.faults), *self.local.items())
            for name, it in faults.items()
        ]

    def kept_for(self, schema: Schema) -> "Units":
        def kept(faults: dict[str, Fault]) -> dict[str, Fault]:
            return {name: fault for name, fault in faults.items() if name in schema.places}

        return Units(kept(self.faults), local={g: kept(each) for g, each in self.local.items()})


@kernel
def _latest(numbers: Floats, ends: Floats) -> tuple[Mask, Floats]:
    """For each number's last values, zeros aside: whether they have left its range, and their
    size. One or two among many zeros say too little."""
    leapt, sizes = np.empty(numbers.shape[1], np.bool_), np.empty(numbers.shape[1])
    for j in range(len(sizes)):
        count, outside, run, total = 0, 0, 0, 0.0
        for value in numbers[::-1, j]:
            if abs(value) > 0:
                outside += value < ends[0, j] or value > ends[1, j]
                count, total = count + 1, total + abs(value)
                run = count if outside == count else run
                if count == LAST:
                    break
        leapt[j] = run >= 3 or (2 * outside > count and (count >= 3 or len(numbers) < LAST))
        sizes[j] = total / count if count else np.nan
    return leapt, sizes


def _sizable(values: Floats) -> Floats:
    """Zero is the same in every unit."""
    return values[np.abs(values) > 0]


def _size(values: Floats) -> float:
    return float(np.log(np.median(np.abs(values))))


def _far(values: Floats, usual: Floats, factor: float) -> bool:
    return bool(abs(_size(values) - _size(usual)) >= np.log(factor))


def _fault(values: Floats, usual: Floats, age: int = 1) -> Fault | None:
    if len(values) >= LEAST_VALUES and (conversion := conversion_of(values, usual)):
        return Fault(conversion, float(np.median(usual)), float(np.median(values)), age)
    return None


def _lasting(faults: dict[str, Fault], numbers: Floats, schema: Schema) -> dict[str, Fault]:
    """The faults that a window still shows, each a window older."""
    return {
        name: replace(fault, age=fault.age + 1)
        for name, fault in faults.items()
        if fault.lasts(_sizable(numbers[:, schema.places[name]]))
    }


def _tell(name: str, fault: Fault, schema: Schema) -> Account:
    phrase = f"{name} changed unit: its values {fault.conversion}"
    if name in schema.sensitive:
        return Account(phrase, (Change(name, "unit", 5.0, None, None),))
    factor = f"{CONVERSIONS[fault.conversion][0]:g}"
    change = Change(name, "unit", 5.0, fault.before, fault.after, factor)
    return Account(f"{phrase}, median {amount(fault.before)} to {amount(fault.after)}", (change,))
