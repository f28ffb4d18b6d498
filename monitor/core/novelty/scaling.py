"""Centres and scales that outliers cannot move."""

import math

import numpy as np

from monitor.core import robust
from monitor.core.arrays import Floats, Ints, kernel
from monitor.core.robust import of_sorted, without_nan

WINSORISED = 0.02  # of each tail
NORMAL_WINSORISED_SD = 0.965  # what that leaves of a normal distribution's deviation
GROSS = 30  # widths of the middle 80%: values beyond are left out, however many there are
LEAST_SPARSE = 0.5  # of the plain deviation of a mostly constant field: a floor under its scale
ENOUGH = 2048  # values after which an estimate no longer improves much
LEAST_GROUP = 3  # values that a group needs for a centre and scale of its own
CONSTANT = 1e-3  # the scale of a field that never varied, as a share of its value


def quantiles(values: Floats, *shares: float) -> Floats:
    """Of each column, ignoring NaN, interpolated as NumPy does; 0 for an empty column."""
    return np.nan_to_num(robust.quantiles(values, shares))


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


def _estimates(table: Floats) -> tuple[Floats, Floats, Floats]:
    """The centre, scale and count of the values along the last axis."""
    lines = np.sort(table).reshape(math.prod(table.shape[:-1]), table.shape[-1])
    count, centre, usual, zeros = _middles(lines)
    # In a field that is mostly one value, such as a refund of 0, a quantile may fall on either
    # side of a cliff. The typical departure from that value is steadier.
    if (sparse := 2 * zeros > count).any():
        sizes = np.abs(lines[sparse] - centre[sparse, None]).T
        usual[sparse] = np.maximum(usual[sparse], quantiles(np.where(sizes, sizes, np.nan), 0.5)[0])
    centre, plain, scale = _tamed(lines, centre, GROSS * usual)
    scale = np.maximum(scale / NORMAL_WINSORISED_SD, sparse * LEAST_SPARSE * plain)
    scale[scale <= 1e-12 * np.abs(centre)] = 0  # rounding noise in a constant is no variation
    shape = table.shape[:-1]
    return centre.reshape(shape), scale.reshape(shape), count.reshape(shape)


@kernel
def _middles(lines: Floats) -> Floats:
    """Of each sorted line: its count, its median, the width of its middle 80%, and how many of
    its values are that median."""
    found = np.zeros((4, len(lines)))
    for k in range(len(lines)):
        values = without_nan(lines[k])
        if len(values):
            found[0, k], found[1, k] = len(values), of_sorted(values, 0.5)
            found[2, k] = of_sorted(values, 0.9) - of_sorted(values, 0.1)
            for value in values:
                found[3, k] += value == found[1, k]
    return found


@kernel
def _tamed(lines: Floats, centre: Floats, reach: Floats) -> Floats:
    """Of each sorted line's values within reach: their median, and their deviation as they are
    and winsorised."""
    found = np.zeros((3, len(lines)))
    for k in range(len(lines)):
        values = without_nan(lines[k])
        while len(values) and centre[k] - values[0] > reach[k]:
            values = values[1:]
        while len(values) and values[-1] - centre[k] > reach[k]:
            values = values[:-1]
        if len(values):
            least, most = of_sorted(values, WINSORISED), of_sorted(values, 1 - WINSORISED)
            found[0, k] = of_sorted(values, 0.5)
            found[1, k] = _deviation(values, centre[k], -np.inf, np.inf)
            found[2, k] = _deviation(values, centre[k], least, most)
    return found


@kernel
def _deviation(values: Floats, centre: float, least: float, most: float) -> float:
    total = squares = 0.0
    for value in values:
        offset = min(max(value, least), most) - centre
        total, squares = total + offset, squares + offset * offset
    return float(np.sqrt(max(squares / len(values) - (total / len(values)) ** 2, 0.0)))
