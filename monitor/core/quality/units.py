"""A change of unit: the same distribution, at a round multiple of its old size."""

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
CONVERSIONS = {
    **{f"are {f:,.0f} times too large": (f, 0.0) for f in _FACTORS},
    **{f"are {f:,.0f} times too small": (1 / f, 0.0) for f in _FACTORS},
    "look like Fahrenheit where they were Celsius": (1.8, 32.0),
    "look like Celsius where they were Fahrenheit": (1 / 1.8, -32 / 1.8),
    "look like kelvin where they were Celsius": (1.0, 273.15),
    "look like Celsius where they were kelvin": (1.0, -273.15),
}


class Fault(msgspec.Struct):
    conversion: str
    before: float
    after: float
    age: int = 1


class Units(msgspec.Struct):
    faults: dict[str, Fault] = {}
    doubts: dict[str, list[float]] = {}  # values that are too few to decide on

    def follow(
        self, rows: Rows, schema: Schema, references: dict[str, Floats], usual: Floats
    ) -> None:
        """`usual` has the low and the high end of each number's baseline."""
        outside = (rows.numbers < usual[0]) | (rows.numbers > usual[1])
        doubts, self.doubts = self.doubts, {}
        if not (self.faults or doubts or outside[-2:].any()):
            return
        last = (rows.numbers[-LAST:] != 0) & ~np.isnan(rows.numbers[-LAST:])
        suspect = np.flatnonzero(2 * outside[-LAST:].sum(axis=0) > last.sum(axis=0))
        for name in sorted({*self.faults, *(schema.numbers[j].name for j in suspect)}):
            j = schema.places[name]
            values, baseline = _sizable(rows.numbers[:, j]), _sizable(references[name])
            if len(baseline) < 2 * LAST or not len(values):
                continue
            if name in self.faults:
                self._continue(name, float(np.median(values)))
                continue
            whole = 2 * outside[:, j].sum() > len(values)
            gathered = np.append(doubts.get(name, []), values) if whole else values[-LAST:]
            if whole and len(gathered) >= LEAST_VALUES:
                half = gathered[len(gathered) // 2 :] if len(values) > 2 * LAST else gathered
                if conversion := _conversion(half, baseline):
                    middles = float(np.median(baseline)), float(np.median(half))
                    self.faults[name] = Fault(conversion, *middles)
                elif name in doubts:
                    self.doubts[name] = gathered[-LAST:].tolist()
            elif whole or name not in doubts:
                ratio = np.median(np.abs(gathered)) / np.median(np.abs(baseline))
                if not 1 / GROSS < ratio < GROSS or _conversion(gathered, baseline):
                    self.doubts[name] = gathered.tolist() if whole else []

    @property
    def undecided(self) -> list[str]:
        return [name for name, values in self.doubts.items() if len(values) < LEAST_VALUES]

    def _continue(self, name: str, middle: float) -> None:
        fault = self.faults[name]
        fault.age += 1
        scaled = not CONVERSIONS[fault.conversion][1]
        now, before, after = (
            np.log(abs(x) + 1e-300) if scaled else x for x in (middle, fault.before, fault.after)
        )
        if abs(now - before) < abs(now - after):
            del self.faults[name]

    def findings(self, schema: Schema) -> list[Finding]:
        return [
            Finding("quality", name, "unit", 5.0, fault.age, partial(_tell, name, fault, schema))
            for name, fault in self.faults.items()
        ]


def _sizable(values: Floats) -> Floats:
    return values[(values != 0) & ~np.isnan(values)]


def _conversion(values: Floats, baseline: Floats) -> str | None:
    """The conversion that would put the values back on the baseline, if there is one."""
    logs = np.quantile(np.log(np.abs(values)), [0.25, 0.5, 0.75])
    usual = np.quantile(np.log(np.abs(baseline)), [0.25, 0.5, 0.75])
    spread, middle = usual[2] - usual[0], np.median(values)
    low, centre, high = np.quantile(baseline, [0.1, 0.5, 0.9])
    best, nearest = None, 1.0
    for name, (factor, offset) in CONVERSIONS.items():
        if offset:
            weather = -40 < min(centre, middle) < 150 and abs(middle - centre) > 3 * (high - low)
            miss = abs((middle - offset) / factor - centre) / ((high - low) / 4 + 1e-9)
            ratio = np.std(values) / (factor * np.std(baseline) + 1e-9)
            miss = miss if weather and abs(np.log(ratio + 1e-9)) < 0.3 and len(values) > 50 else 1
        else:
            # The larger the factor, the less else it could be.
            slack = 0.07 * abs(np.log(factor)) + min(2 * spread / np.sqrt(len(values)), 0.4)
            miss = abs(logs[1] - usual[1] - np.log(factor)) / slack
            miss = miss if logs[2] - logs[0] <= 2.5 * spread + 0.01 else 1
        if miss < nearest:
            best, nearest = name, miss
    return best


def _tell(name: str, fault: Fault, schema: Schema) -> Account:
    phrase = f"{name} changed unit: its values {fault.conversion}"
    if name in schema.sensitive:
        return Account(phrase, (Change(name, "unit", 5.0, None, None),))
    factor = f"{CONVERSIONS[fault.conversion][0]:g}"
    change = Change(name, "unit", 5.0, fault.before, fault.after, factor)
    return Account(f"{phrase}, median {amount(fault.before)} to {amount(fault.after)}", (change,))
