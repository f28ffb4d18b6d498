"""Centres and scales that outliers cannot move."""

import numpy as np

from monitor.core.arrays import Floats, Ints

WINSORISED = 0.02  # of each tail
NORMAL_WINSORISED_SD = 0.965  # what that leaves of a normal distribution's deviation
GROSS = 30  # widths of the middle 80%: values beyond are left out, however many there are
LEAST_SPARSE = 0.5  # of the plain deviation of a mostly constant field: a floor under its scale
ENOUGH = 2048  # values after which an estimate no longer improves much
LEAST_GROUP = 3  # values that a group needs for a centre and scale of its own
CONSTANT = 1e-3  # the scale of a field that never varied, as a share of its value


def quantiles(values: Floats, *shares: float) -> Floats:
    """Of each column, ignoring NaN, interpolated as NumPy does; 0 for an empty column."""
    return _quantiles(np.sort(values.T), *shares)


def centre_and_scale(values: Floats) -> tuple[Floats, Floats]:
    """Each column's median and winsorised standard deviation, which is never 0."""
    if len(values) > ENOUGH:
        values = values[np.random.default_rng(0).permutation(len(values))[:ENOUGH]]
    centre, scale, _ = _estimates(np.ascontiguousarray(values.T))
    return centre, np.where(scale > 0, scale, CONSTANT * np.where(centre, np.abs(centre), 1))


def by_group(values: Floats, group: Ints, groups: int) -> tuple[Floats, Floats]:
    """A line of centres and of scales for each group: NaN from too few values, and a scale of 0
    from values that never varied."""
    shuffled = np.random.default_rng(0).permutation(len(group))
    order = shuffled[np.argsort(group[shuffled].astype(np.int32), kind="stable")]
    member = group[order]
    place = np.arange(len(order)) - np.searchsorted(member, member)
    room = max(32, min(ENOUGH, 2 * len(group) // max(groups, 1)))
    fits = place < room
    table = np.full((groups, values.shape[1], room), np.nan)
    table[member[fits], :, place[fits]] = values[order[fits]]
    centre, scale, count = _estimates(table)
    # A few values understate how far the next may fall. This is close to the ratio of Student's
    # prediction limit to the normal one, at one in a thousand.
    scale *= np.exp(3 / np.maximum(count - 2, 1))
    own = count >= LEAST_GROUP
    return np.where(own, centre, np.nan), np.where(own, scale, np.nan)


def _quantiles(ordered: Floats, *shares: float) -> Floats:
    last = np.maximum(np.isfinite(ordered).sum(axis=-1, keepdims=True) - 1, 0)
    below, part = np.divmod(last * np.array(shares), 1)
    low = np.take_along_axis(ordered, below.astype(int), axis=-1)
    high = np.take_along_axis(ordered, np.minimum(below.astype(int) + 1, last), axis=-1)
    between: Floats = np.nan_to_num(low + part * (high - low))
    return np.moveaxis(between, -1, 0)


def _estimates(table: Floats) -> tuple[Floats, Floats, Ints]:
    """The centre, scale and count of the values along the last axis."""
    ordered = np.sort(table)
    count = np.isfinite(ordered).sum(axis=-1)
    low, centre, high = _quantiles(ordered, 0.1, 0.5, 0.9)[..., None]
    ordered -= centre
    usual = high - low
    # In a field that is mostly one value, such as a refund of 0, a quantile may fall on either
    # side of a cliff. The typical departure from that value is steadier.
    sparse = 2 * (ordered == 0).sum(axis=-1) > count
    if sparse.any():
        sizes = np.sort(np.where(ordered == 0, np.nan, np.abs(ordered)))
        usual = np.maximum(usual, _quantiles(sizes, 0.5)[0, ..., None])
    ordered = np.sort(np.where(np.abs(ordered) > GROSS * usual, np.nan, ordered))
    least, middle, most = _quantiles(ordered, WINSORISED, 0.5, 1 - WINSORISED)[..., None]
    centre += middle
    scale = _deviation(np.clip(ordered, least, most)) / NORMAL_WINSORISED_SD
    if sparse.any():
        scale = np.maximum(scale, sparse * LEAST_SPARSE * _deviation(ordered))
    # Rounding noise in a constant is no variation.
    return centre[..., 0], np.where(scale > 1e-12 * np.abs(centre[..., 0]), scale, 0), count


def _deviation(table: Floats) -> Floats:
    known = np.isfinite(table)
    count, values = np.maximum(known.sum(axis=-1), 1), np.where(known, table, 0)
    variance = np.square(values).sum(axis=-1) / count - np.square(values.sum(axis=-1) / count)
    deviation: Floats = np.sqrt(np.maximum(variance, 0))
    return deviation
