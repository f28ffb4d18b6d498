"""Allows for the range that a slow signal has yet to show.

A signal whose level moves from one stretch of the baseline to the next has in effect been seen
only a few times, however many readings there are, and will soon go where it has not been. Its
baseline is therefore spread out before any detector learns from it. The allowance shrinks to
nothing as the baseline outgrows the signal's memory.
"""

import math

import numpy as np
from msgspec.structs import replace

from monitor.core.arrays import Floats, Ints
from monitor.core.novelty.space import Space
from monitor.core.rows import Rows

STRETCHES = 8
ALLOWANCE = 3  # deviations of spread for each unit of variance between stretches over within
DAY = 86400
MOST = 30  # deviations of spread


def widened(rows: Rows, space: Space) -> Rows:
    slots, z = space.slots(rows), space.place(rows).z
    group = np.unique(slots * (STRETCHES + 1) + _stretches(rows.time), return_inverse=True)[1]
    spread = np.array([_spread(np.clip(line, -4, 4), group) for line in z.T])
    offsets = np.zeros(rows.numbers.shape)
    noise = np.random.default_rng(0).normal(size=z.shape)
    offsets[:, space.numbers] = noise * spread * space.scale[slots]
    return replace(rows, numbers=rows.numbers + offsets, smooth=rows.smooth + offsets)


def _stretches(time: Floats) -> Ints:
    """Whole days where there are several, so that a daily cycle is not taken for wandering."""
    elapsed = np.nan_to_num(time - np.fmin.reduce(time))
    days = elapsed.max() / DAY
    if days < 2:
        return np.arange(len(time)) * STRETCHES // len(time)
    length = math.ceil(days / STRETCHES)
    count = max(round(days / length), 1)
    stretches: Ints = (elapsed // (length * DAY)).astype(np.int64)
    return np.minimum(stretches, count - 1)


def _spread(z: Floats, group: Ints) -> float:
    """The variance between stretches over that within: 0 for noise, about 7 for a random walk."""
    known = ~np.isnan(z)
    z, group = z[known], group[known]
    counts = np.bincount(group)
    freedom = len(z) - np.count_nonzero(counts)
    if freedom < 2 * STRETCHES:
        return 0.0
    within = np.square(z - np.bincount(group, z)[group] / counts[group]).sum() / freedom
    return float(np.clip(ALLOWANCE * (z.var() / (within + 1e-12) - 1), 0, MOST))
