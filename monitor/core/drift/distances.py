"""The familiar distances between a baseline and recent values. They describe; they do not alert."""

import numpy as np

from monitor.core.arrays import Floats

BINS = 10
FLOOR = 1e-4  # the least share of a bin in the PSI, whose logarithm would be infinite at 0


def between_numbers(baseline: Floats, current: Floats) -> dict[str, float]:
    """Both are sorted. PSI and Jensen-Shannon use the baseline's deciles as bins."""
    both = np.sort(np.concatenate([baseline, current]))
    below = [np.searchsorted(each, both, "right") / len(each) for each in (baseline, current)]
    apart = np.abs(below[0] - below[1])
    edges = np.unique(baseline[(np.arange(1, BINS) * len(baseline)) // BINS])
    shares = (
        np.diff(np.searchsorted(each, edges, "right"), prepend=0, append=len(each)) / len(each)
        for each in (baseline, current)
    )
    wasserstein = float(apart[:-1] @ np.diff(both))
    return between_shares(*shares) | {"wasserstein": wasserstein, "ks": float(apart.max())}


def between_shares(baseline: Floats, current: Floats) -> dict[str, float]:
    """Jensen-Shannon is the distance, in base 2: from 0 to 1."""
    before, after = np.maximum(baseline, FLOOR), np.maximum(current, FLOOR)
    middle = (baseline + current) / 2
    divergence = sum(p[p > 0] @ np.log2(p[p > 0] / middle[p > 0]) for p in (baseline, current)) / 2
    psi = float((after - before) @ np.log(after / before))
    return {"psi": psi, "jensen_shannon": float(np.sqrt(max(divergence, 0)))}
