"""Which conversion of units, if any, would put some values back on their baseline."""

import numpy as np

from monitor.core.arrays import Floats

# Smaller factors, such as inches to centimetres, cannot be told from drift.
OF_TIME = [60.0, 3600.0]  # rarer than their neighbours, and so named only on clear evidence
_FACTORS = [10.0, 100.0, 1e3, 1e4, 1e5, 1e6, 1e9, *OF_TIME]
CONVERSIONS = {  # to a factor and an offset
    **{f"are {f:,.0f} times too large": (f, 0.0) for f in _FACTORS},
    **{f"are {f:,.0f} times too small": (1 / f, 0.0) for f in _FACTORS},
    "look like Fahrenheit where they were Celsius": (1.8, 32.0),
    "look like Celsius where they were Fahrenheit": (1 / 1.8, -32 / 1.8),
    "look like kelvin where they were Celsius": (1.0, 273.15),
    "look like Celsius where they were kelvin": (1.0, -273.15),
}
LEAST_FOR_OFFSET = 50  # values; only their spread tells such a conversion from a plain shift
APART = 3.0  # standard deviations that it must move them by
MIDDLE = np.linspace(0.25, 0.75, 11)  # the quantiles that are compared


def conversion_of(values: Floats, usual: Floats) -> str | None:
    """Neither has zeros."""
    if abs(values.mean() - usual.mean()) > APART * usual.std() and len(values) >= LEAST_FOR_OFFSET:
        for name, (factor, offset) in CONVERSIONS.items():
            if offset and _alike((values - offset) / factor, usual):
                return name
    now, then = (np.quantile(np.log(np.abs(x)), MIDDLE) for x in (values, usual))
    move, spread = np.mean(now - then), np.ptp(then)
    signed = 0.1 < np.mean(usual < 0) < 0.9  # then a shift would look like a factor
    if signed and abs(np.mean(values < 0) - np.mean(usual < 0)) > 0.2:
        return None
    narrower = len(values) >= LEAST_FOR_OFFSET and 2.5 * np.ptp(now) + 0.01 < spread
    if narrower or np.ptp(now) > 2.5 * spread + 0.01 or abs(move) < spread:
        return None
    error, costs = spread / np.sqrt(len(values)), {}
    for name, (factor, offset) in CONVERSIONS.items():
        size, miss = abs(np.log(factor)), abs(move - np.log(factor))
        # A busy hour can be ten times the usual. The larger a factor, the less else it could be.
        busy = size < 12 * spread and len(values) < LEAST_FOR_OFFSET / 2 and 0.011 < factor < 99
        if not (offset or busy) and miss < 0.06 * size + min(2 * error, 0.1 * size):
            costs[name] = miss + 2 * error * (round(np.exp(size)) in OF_TIME)
    return min(costs, key=costs.__getitem__, default=None)


def _alike(converted: Floats, usual: Floats) -> bool:
    near = abs(converted.mean() - usual.mean()) < 0.5 * usual.std()
    return bool(near and 0.8 * usual.std() < converted.std() < 1.25 * usual.std())
