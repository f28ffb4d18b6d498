"""Records that are not alike from window to window, though nothing is wrong: bursts and storms."""

import numpy as np

from monitor.core import robust
from monitor.core.arrays import Floats, Ints, Mask

BLOCKS, LEAST_BLOCK = 8, 8  # that a window is cut into, and the records in each
STORMY = 0.15  # of its spread, by which a field's spread varies between windows beyond chance
LEAST_WINDOWS = 16


def clumps(values: Floats) -> Floats:
    """For each column, how many records of this window are worth one independent record, by how
    much its stretches differ (batch means). It is many where one user fills a part of it."""
    size = len(values) // BLOCKS
    if size < LEAST_BLOCK:
        return np.ones(values.shape[1])
    centred = np.nan_to_num(values - robust.mean(values))[: size * BLOCKS]
    between = size * centred.reshape(BLOCKS, size, -1).mean(axis=1).var(axis=0, ddof=1)
    return np.asarray(between / (centred.var(axis=0) + 1e-12))


def stormy(scores: Floats, window: Ints) -> Mask:
    """The columns whose spread itself comes and goes."""
    starts = np.flatnonzero(np.diff(window, prepend=-1))
    sizes = np.diff(starts, append=len(window))[:, None]
    if len(starts) < LEAST_WINDOWS or sizes.mean() < LEAST_BLOCK:
        return np.zeros(scores.shape[1], bool)
    scores = np.nan_to_num(scores)
    apart = np.abs(scores - np.repeat(np.add.reduceat(scores, starts) / sizes, sizes[:, 0], axis=0))
    spreads = np.add.reduceat(apart, starts) / sizes
    low, middle, high = robust.quantiles(spreads, (0.16, 0.5, 0.84))
    # Where values are skewed, chance also moves the spread by way of the window's mean.
    lean = np.mean(np.sign(scores.mean(axis=0) - scores), axis=0)
    chance = (apart + lean * scores).var(axis=0) * np.mean(1 / sizes)
    return np.asarray(((high - low) / 2) ** 2 > (STORMY * middle) ** 2 + 3 * chance)
