"""Isolation forest (Liu, Ting and Zhou, 2008): strange records are cut off in few steps."""

from typing import Self

import numpy as np

from monitor.core.arrays import Floats, Ints, kernel
from monitor.core.novelty.detectors.base import Box, Detector, Training
from monitor.core.novelty.detectors.trees import LEAVES, Trees
from monitor.core.novelty.kernels import single
from monitor.core.novelty.space import Points

TREES = 64
SAMPLE = 256  # records a tree


class IsolationForest(Detector, frozen=True, tag="isolation_forest"):
    trees: Trees
    depths: Floats  # for each tree and leaf, the path length over that of an average record
    box: Box

    @classmethod
    def fit(cls, training: Training) -> Self:
        # The fringe stays in: a forest needs some outliers to learn where the edges are.
        x, rng = np.vstack([training.x, training.fringe.x]), np.random.default_rng(0)
        size = min(SAMPLE, len(x))
        samples = np.array([rng.choice(len(x), size, replace=False) for _ in range(TREES)])
        unbuilt = _path_lengths(size)
        fields, cuts, depths = _grow(single(x), samples, rng.random((TREES, LEAVES, 2)), unbuilt)
        return cls(Trees(fields, cuts), depths / max(unbuilt[-1], 1), Box.around(x))

    def isolation(self, x: Floats) -> Floats:
        """The paper's anomaly score, from 0 to 1."""
        return np.exp2(-self.trees.sums(x, self.depths) / len(self.depths))

    def score(self, points: Points) -> Floats:
        # Ordinary records lie near 0.45, so this spreads them over a few units.
        return np.square(4 * self.isolation(points.x)) + self.box.beyond(points.x)

    def limit(self, scores: Floats, contamination: float) -> float:
        return float(np.quantile(scores, 1 - contamination))


def _path_lengths(most: int) -> Floats:
    """For each count of records, the mean depth that a tree would still need to part them."""
    n = np.arange(3, most + 1)
    lengths = 2 * (np.log(n - 1) + np.euler_gamma) - 2 * (n - 1) / n
    return np.concatenate([[0, 0, 1], lengths])[: most + 1]


@kernel
def _grow(x: Floats, samples: Ints, draws: Floats, unbuilt: Floats) -> tuple[Ints, Floats, Floats]:
    """A node that cannot be cut sends everything left, and adds nothing to the depth."""
    count, p = len(samples), x.shape[1]
    fields, cuts = np.zeros((count, LEAVES), np.uint32), np.full((count, LEAVES), np.inf, x.dtype)
    depths = np.zeros((count, LEAVES))
    for tree in range(count):
        rows, depth = samples[tree], np.zeros(2 * LEAVES)
        first, end = np.zeros(2 * LEAVES, np.int64), np.full(2 * LEAVES, len(rows))
        for node in range(1, LEAVES):
            middle = end[node]
            for attempt in range(p if end[node] - first[node] > 1 else 0):
                j, low, high = (int(draws[tree, node, 0] * p) + attempt) % p, np.inf, -np.inf
                for at in range(first[node], end[node]):
                    low, high = min(low, x[rows[at], j]), max(high, x[rows[at], j])
                if low < high:
                    fields[tree, node], middle = j, first[node]
                    cuts[tree, node] = low + (high - low) * draws[tree, node, 1]
                    for at in range(first[node], end[node]):
                        if x[rows[at], j] < cuts[tree, node]:
                            rows[at], rows[middle] = rows[middle], rows[at]
                            middle += 1
                    break
            left, right = 2 * node, 2 * node + 1
            first[left], end[left], first[right], end[right] = (
                first[node],
                middle,
                middle,
                end[node],
            )
            depth[left] = depth[right] = depth[node] + (cuts[tree, node] < np.inf)
        for leaf in range(LEAVES, 2 * LEAVES):
            depths[tree, leaf - LEAVES] = depth[leaf] + unbuilt[end[leaf] - first[leaf]]
    return fields, cuts, depths
