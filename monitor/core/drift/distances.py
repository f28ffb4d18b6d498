"""The familiar distances between a baseline and recent values. They describe; they do not alert."""

import numpy as np

from monitor.core.arrays import Floats, kernel

BINS = 10
FLOOR = 1e-4  # the least share of a bin in the PSI, whose logarithm would be infinite at 0


def between_numbers(baseline: Floats, current: Floats) -> dict[str, float]:
    """Both are sorted. PSI and Jensen-Shannon use the baseline's deciles as bins."""
    edges = baseline[np.arange(1, BINS) * len(baseline) // BINS]
    shares = (shares_between(edges, values) for values in (baseline, current))
    wasserstein, ks = _of_cumulative(baseline, current)
    return between_shares(*shares) | {"wasserstein": wasserstein, "ks": ks}


def between_shares(baseline: Floats, current: Floats) -> dict[str, float]:
    """Jensen-Shannon is the distance, in base 2: from 0 to 1."""
    psi, divergence = _of_shares(baseline.astype(np.float64), current.astype(np.float64))
    return {"psi": psi, "jensen_shannon": max(divergence, 0) ** 0.5}


def shares_between(edges: Floats, values: Floats) -> Floats:
    """Of sorted values: up to each edge, and beyond the last."""
    ends = np.concatenate([[0], values.searchsorted(edges, "right"), [len(values)]])
    return np.asarray((ends[1:] - ends[:-1]) / len(values))


@kernel
def _of_cumulative(a: Floats, b: Floats) -> tuple[float, float]:
    """The area between two distribution functions, and their largest gap."""
    i = k = 0
    area, most, last = 0.0, 0.0, min(a[0], b[0])
    while i < len(a) or k < len(b):
        value = a[i] if k == len(b) or (i < len(a) and a[i] < b[k]) else b[k]
        area, last = area + abs(i / len(a) - k / len(b)) * (value - last), value
        while i < len(a) and not a[i] > value:
            i += 1
        while k < len(b) and not b[k] > value:
            k += 1
        most = max(most, abs(i / len(a) - k / len(b)))
    return area, most


@kernel
def _of_shares(baseline: Floats, current: Floats) -> tuple[float, float]:
    psi = divergence = 0.0
    for k in range(len(baseline)):
        p, q = baseline[k], current[k]
        psi += (max(q, FLOOR) - max(p, FLOOR)) * np.log(max(q, FLOOR) / max(p, FLOOR))
        for share in (p, q):
            divergence += share * np.log2(2 * share / (p + q)) / 2 if share > 0 else 0.0
    return psi, divergence
