"""Linear algebra for scoring.

BLAS rounds differently as a batch's shape changes. These loops treat every record alike, so a
score is the same to the last bit wherever batches are cut. They run across a block of records at
a time, which lets the compiler vectorise them without reordering any sum.
"""

import numpy as np

from monitor.core.arrays import Floats, Ints, kernel

BLOCK = 256  # records whose working values stay in the processor's nearest cache
LINE = 16  # single-precision values in a cache line


def single(values: Floats | Ints) -> Floats:
    return np.ascontiguousarray(values, np.float32)


def project(x: Floats, axes: Floats) -> Floats:
    """`x @ axes`."""
    return _project(single(x.T), single(axes.T)).T


def nearest(x: Floats, prototypes: Floats, k: int, caps: Floats | None = None) -> Floats:
    """Each record's mean distance to its `k` nearest prototypes.

    The distance is Euclidean or, with `caps`, the sum of the differences, each up to its cap.
    """
    limits = single(np.empty(0) if caps is None else caps)
    return _nearest(single(x.T), single(prototypes), min(k, len(prototypes)), limits)


def total(lines: Floats) -> Floats:
    """The sum of the lines, in order. NumPy's own sum changes its order with the shape."""
    return sum(lines, np.zeros(lines.shape[1]))


def squared_distances(a: Floats, b: Floats) -> Floats:
    """Between every line of `a` and of `b`. It uses BLAS, so it is for fitting and explaining."""
    squares: Floats = a @ (-2 * b.T)
    squares += np.square(a).sum(axis=1)[:, None]
    squares += np.square(b).sum(axis=1)
    return np.maximum(squares, 0, out=squares)


@kernel
def _project(columns: Floats, axes: Floats) -> Floats:
    p, n = columns.shape
    projected = np.zeros((len(axes), n), columns.dtype)
    for start in range(0, n, BLOCK):
        for a in range(len(axes)):
            sums = projected[a, start : start + BLOCK]
            for j in range(p):
                values, weight = columns[j, start : start + BLOCK], axes[a, j]
                for i in range(len(sums)):
                    sums[i] += weight * values[i]
    return projected


@kernel
def scratch(lines: int, length: int) -> Floats:
    """Each line starts a cache line, which makes wide vector instructions twice as quick."""
    room = np.zeros(lines * length + LINE, np.float32)
    start = LINE - np.int64(room.ctypes.data) // room.itemsize % LINE
    return room[start : start + lines * length].reshape(lines, length)


@kernel
def _nearest(columns: Floats, prototypes: Floats, k: int, caps: Floats) -> Floats:
    p, n = columns.shape
    distances, width = np.zeros(n), min(2 * BLOCK, -(-n // LINE) * LINE)
    block, best, sums = scratch(p, width), scratch(k, width), scratch(1, width)[0]
    for start in range(0, n, 2 * BLOCK):
        size = min(width, n - start)
        for j in range(p):
            values = columns[j, start:]
            for i in range(size):
                block[j, i] = values[i]
        best[:] = np.inf
        for m in range(len(prototypes)):
            for i in range(size):
                sums[i] = 0
            for j in range(p):
                centre = prototypes[m, j]
                if len(caps):
                    cap = caps[j]
                    for i in range(size):
                        gap = abs(block[j, i] - centre)
                        sums[i] += gap if gap < cap else cap  # `min` would look for NaN too
                else:
                    for i in range(size):
                        sums[i] += (block[j, i] - centre) * (block[j, i] - centre)
            for rank in range(k):  # an insertion sort without branches
                for i in range(size):
                    held, new = best[rank, i], sums[i]
                    best[rank, i] = held if held < new else new
                    sums[i] = held if held > new else new
        own = distances[start:]
        for rank in range(k):
            for i in range(size):
                own[i] += best[rank, i] if len(caps) else np.sqrt(best[rank, i])
    return distances / k


@kernel
def interpolate(lines: Floats, knots: Floats, heights: Floats) -> Floats:
    """`np.interp` for each line, with knots of its own, as a sum of ramps that needs no search."""
    result = np.empty_like(lines)
    for j in range(len(lines)):
        values, sums = lines[j], result[j]
        sums[:] = heights[j, 0]
        for k in range(knots.shape[1] - 1):
            low, high = knots[j, k], knots[j, k + 1]
            if high - low > 1e-30:  # a steeper ramp would overflow
                rise = (heights[j, k + 1] - heights[j, k]) / (high - low)
                for i in range(len(sums)):
                    value = values[i] if values[i] > low else low
                    sums[i] += rise * ((value if value < high else high) - low)
    return result
