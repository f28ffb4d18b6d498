"""Statistics down the first axis that pass over NaN, at NumPy's full speed."""

from collections.abc import Sequence

import numpy as np

from monitor.core.arrays import Floats


def quantiles(values: Floats, shares: Sequence[float]) -> Floats:
    ordered = np.sort(values, axis=0)  # NaN sorts last
    place = np.multiply.outer(shares, np.maximum(count(values) - 1, 0))
    low, high = (
        np.take_along_axis(ordered, index.astype(np.int64), axis=0)
        for index in (np.floor(place), np.ceil(place))
    )
    result: Floats = low + (high - low) * (place % 1)
    return result


def quantile(values: Floats, share: float) -> Floats:
    result: Floats = quantiles(values, [share])[0]
    return result


def count(values: Floats) -> Floats:
    result: Floats = np.sum(~np.isnan(values), axis=0)
    return result


def mean(values: Floats, weights: Floats | float = 1.0) -> Floats:
    """0 where there are no values."""
    known = ~np.isnan(values)
    total = np.where(known, values * weights, 0).sum(axis=0)
    result: Floats = total / np.maximum(np.where(known, weights, 0).sum(axis=0), 1e-12)
    return result
