"""Statistics down the first axis that pass over NaN, many times quicker than NumPy's own."""

import math
from collections.abc import Sequence

import numpy as np

from monitor.core.arrays import Floats, kernel


def quantiles(values: Floats, shares: Sequence[float]) -> Floats:
    ordered = np.array(_table(values).T, np.float64, order="C")
    ordered.sort()  # NaN sorts last
    return _picked(ordered, np.array(shares)).reshape(len(shares), *values.shape[1:])


def quantile(values: Floats, share: float) -> Floats:
    result: Floats = quantiles(values, [share])[0]
    return result


def count(values: Floats) -> Floats:
    result: Floats = _sums(values)[0]
    return result


def mean(values: Floats, weights: Floats | None = None) -> Floats:
    """0 where there are no values."""
    if weights is None:
        mass, total = _sums(values)
    else:
        mass, total = _sums(weights + 0 * values)[1], _sums(weights * values)[1]
    result: Floats = total / np.maximum(mass, 1e-12)
    return result


def _table(values: Floats) -> Floats:
    return values.reshape(len(values), math.prod(values.shape[1:]))


def _sums(values: Floats) -> Floats:
    """The count of values over their total."""
    return _summed(np.ascontiguousarray(_table(values), np.float64)).reshape(2, *values.shape[1:])


@kernel
def _summed(table: Floats) -> Floats:
    sums = np.zeros((2, table.shape[1]))
    count, total = sums[0], sums[1]
    for i in range(len(table)):
        line = table[i]
        for c in range(len(line)):
            known = line[c] == line[c]
            count[c] += known
            total[c] += line[c] if known else 0.0
    return sums


@kernel
def _picked(ordered: Floats, shares: Floats) -> Floats:
    result = np.full((len(shares), len(ordered)), np.nan)
    for c in range(len(ordered)):
        known = without_nan(ordered[c])
        for k in range(len(shares) if len(known) else 0):
            result[k, c] = of_sorted(known, shares[k])
    return result


@kernel
def without_nan(ordered: Floats) -> Floats:
    count = len(ordered)
    while count and np.isnan(ordered[count - 1]):
        count -= 1
    return ordered[:count]


@kernel
def of_sorted(ordered: Floats, share: float) -> float:
    """A quantile, interpolated as NumPy does."""
    place = share * (len(ordered) - 1)
    low, high = ordered[int(place)], ordered[math.ceil(place)]
    return float(low + (high - low) * (place - int(place)))
