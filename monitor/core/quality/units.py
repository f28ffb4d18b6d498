"""A change of unit: the same distribution, all at once at a round multiple of its old size."""

from collections.abc import Callable
from functools import partial

import msgspec
import numpy as np

from monitor.core.alerts import Change
from monitor.core.arrays import Floats
from monitor.core.findings import Account, Finding, amount
from monitor.core.rows import Rows
from monitor.core.schema import Schema

LAST = 8  # records at a window's end that can show a change which began inside it
LEAST_VALUES = 4
GROSS = 5.0  # a factor so large that the field's drift can wait a window for the verdict
# Smaller factors, such as inches to centimetres, cannot be told from drift.
_FACTORS = [10.0, 60.0, 100.0, 1e3, 3600.0, 1e4, 1e5, 1e6, 1e9]
CONVERSIONS = {  # to a factor and an offset
    **{f"are {f:,.0f} times too large": (f, 0.0) for f in _FACTORS},
    **{f"are {f:,.0f} times too small": (1 / f, 0.0) for f in _FACTORS},
    "look like Fahrenheit where they were Celsius": (1.8, 32.0),
    "look like Celsius where they were Fahrenheit": (1 / 1.8, -32 / 1.8),
    "look like kelvin where they were Celsius": (1.0, 273.15),
    "look like Celsius where they were kelvin": (1.0, -273.15),
}
LEAST_FOR_OFFSET = 50  # values; only their spread tells such a conversion from a plain shift

# What a field's values should be like now, if those of the given rows are far from it.
Jolt = Callable[[str, Rows], Floats | None]


class Fault(msgspec.Struct):
    conversion: str
    before: float
    after: float
    age: int = 1


class Units(msgspec.Struct):
    faults: dict[str, Fault] = {}
    doubts: dict[str, list[float]] = {}  # the values since a jolt, while they are few
    drifting: set[str] = set()  # jolted, and found to be no change of unit
    previous: Floats = msgspec.field(default_factory=lambda: np.empty(0))  # each number's last size

    def follow(self, rows: Rows, schema: Schema, ends: Floats, jolt: Jolt) -> None:
        """`ends` has the low and the high end of each number's baseline."""
        last = rows.numbers[-LAST:]
        outside = ((last < ends[0]) | (last > ends[1])) & (last != 0)
        most = 2 * outside.sum(axis=0) > np.sum(np.abs(last) > 0, axis=0)
        suspect = np.flatnonzero(most | (outside[-3:].sum(axis=0) == 3))
        suspects = {schema.numbers[j].name for j in suspect}
        doubts, self.doubts = self.doubts, {}
        self.drifting &= suspects
        for name in sorted({*self.faults, *suspects} - self.drifting):
            values = _sizable(rows.numbers[:, schema.places[name]])
            if name in self.faults:
                self._continue(name, values)
            elif (usual := jolt(name, rows[-LAST:])) is not None:
                previous = self.previous[schema.places[name]] if len(self.previous) else np.nan
                self._decide(name, values, _sizable(usual), doubts.get(name), previous)
        sizes = np.abs(last).mean(axis=0) if len(last) else self.previous
        if len(self.previous) == len(sizes):
            kept = [schema.places[name] for name in self.doubts]
            sizes[kept] = self.previous[kept]
        self.previous = sizes

    def _decide(
        self, name: str, values: Floats, usual: Floats, doubt: list[float] | None, previous: float
    ) -> None:
        if len(usual) < 2 * LAST:
            return
        gathered = np.append(doubt or [], values)
        later = gathered[len(gathered) // 2 :] if len(values) > 2 * LAST else gathered
        ratio = np.median(np.abs(values[-LAST:])) / np.median(np.abs(usual))
        conversion = _conversion(later, usual) if len(later) >= LEAST_VALUES else None
        # A signal that slid down to a tenth has not changed its unit.
        slid = abs(np.log(np.median(np.abs(values[-LAST:])) / (previous + 1e-300))) < 0.6 * abs(
            np.log(ratio)
        )
        if conversion and not slid:
            self.faults[name] = Fault(conversion, float(np.median(usual)), float(np.median(later)))
        elif (
            slid or 1 / GROSS < ratio < GROSS or (doubt is not None and len(later) >= LEAST_VALUES)
        ):
            self.drifting.add(name)
        else:
            self.doubts[name] = gathered.tolist() if len(values) < LEAST_VALUES else []

    def _continue(self, name: str, values: Floats) -> None:
        fault = self.faults[name]
        fault.age += 1
        if len(values):
            points = np.array([np.median(values), fault.before, fault.after])
            scaled = not CONVERSIONS[fault.conversion][1]
            now, before, after = np.log(np.abs(points) + 1e-300) if scaled else points
            if abs(now - before) < abs(now - after):
                del self.faults[name]

    def findings(self, schema: Schema) -> list[Finding]:
        return [
            Finding("quality", name, "unit", 5.0, fault.age, partial(_tell, name, fault, schema))
            for name, fault in self.faults.items()
        ]


def _sizable(values: Floats) -> Floats:
    """Zero is the same in every unit."""
    return values[np.abs(values) > 0]


def _conversion(values: Floats, usual: Floats) -> str | None:
    """The conversion that would put the values back on the baseline, if there is one."""
    misses = {
        name: _miss_with_offset((values - offset) / factor, usual)
        if offset
        else _miss(values, usual, factor)
        for name, (factor, offset) in CONVERSIONS.items()
    }
    best = min(misses, key=misses.__getitem__)
    return best if misses[best] < 1 else None


def _miss(values: Floats, usual: Floats, factor: float) -> float:
    """Below 1 where the factor fits. The larger it is, the less else it could be."""
    now, then = (np.quantile(np.log(np.abs(x)), [0.25, 0.5, 0.75]) for x in (values, usual))
    spread = then[2] - then[0]
    slack = 0.06 * abs(np.log(factor)) + min(
        2 * spread / np.sqrt(len(values)), 0.1 * abs(np.log(factor))
    )
    signed = 0.1 < np.mean(usual < 0) < 0.9  # then a shift would look like a factor
    if signed and abs(np.mean(values < 0) - np.mean(usual < 0)) > 0.2:
        return np.inf
    if (
        abs(np.log(factor)) < 12 * spread
        and len(values) < LEAST_FOR_OFFSET / 2
        and 0.011 < factor < 99
    ):
        return np.inf  # a busy hour can be ten times the usual
    alike = now[2] - now[0] <= 2.5 * spread + 0.01
    return float(abs(now[1] - then[1] - np.log(factor)) / slack) if alike else np.inf


def _miss_with_offset(converted: Floats, usual: Floats) -> float:
    if len(converted) < LEAST_FOR_OFFSET or not 0.8 < converted.std() / (usual.std() + 1e-9) < 1.25:
        return np.inf
    return float(abs(converted.mean() - usual.mean()) / (0.5 * usual.std()))


def _tell(name: str, fault: Fault, schema: Schema) -> Account:
    phrase = f"{name} changed unit: its values {fault.conversion}"
    if name in schema.sensitive:
        return Account(phrase, (Change(name, "unit", 5.0, None, None),))
    factor = f"{CONVERSIONS[fault.conversion][0]:g}"
    change = Change(name, "unit", 5.0, fault.before, fault.after, factor)
    return Account(f"{phrase}, median {amount(fault.before)} to {amount(fault.after)}", (change,))
