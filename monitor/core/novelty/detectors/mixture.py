"""A mixture of Gaussians: the baseline as a few clusters, each with correlations of its own."""

from typing import ClassVar, Self

import msgspec
import numpy as np

from monitor.core.arrays import Floats, kernel
from monitor.core.novelty.detectors.base import Detector, Training
from monitor.core.novelty.detectors.kmeans import clusters
from monitor.core.novelty.kernels import BLOCK, scratch, single
from monitor.core.novelty.space import Points

COMPONENTS = 6
RECORDS_EACH = 50  # a short baseline gets fewer components
WIDEST = 64  # fields in a group; wider streams are split, so that cost grows only linearly
ROUNDS = 4
RIDGE = 0.015  # variance added to each field, so that no component is infinitely thin


class Group(msgspec.Struct, frozen=True):
    """The mixture of some neighbouring fields. Every member has one entry a component."""

    means: Floats
    whiteners: Floats  # lower triangular; they turn an offset from the mean into unit normals
    penalties: Floats  # -2 ln of the density at the mean, plus a constant

    @classmethod
    def fit(cls, x: Floats) -> "Group":
        """Expectation-maximisation from k-means."""
        member = clusters(x, int(np.clip(len(x) // RECORDS_EACH, 1, COMPONENTS)), ROUNDS)[1]
        weights = (member == np.unique(member)[:, None]).astype(float)
        group = cls.weighted(x, weights)
        for _ in range(ROUNDS):
            costs = group.costs(x)
            weights = np.exp((costs.min(axis=0) - costs) / 2)
            group = cls.weighted(x, weights / weights.sum(axis=0))
        # A typical record costs one for each field, as under one Gaussian, so that fits agree.
        offset = group.costs(x).min(axis=0).mean() - x.shape[1]
        return cls(group.means, group.whiteners, group.penalties - offset)

    @classmethod
    def weighted(cls, x: Floats, weights: Floats) -> "Group":
        sizes = weights.sum(axis=1)
        kept = sizes >= min(3, sizes.max())
        weights, sizes = weights[kept], sizes[kept]
        means = weights @ x / sizes[:, None]
        moments = np.array([(x.T * line) @ x for line in weights]) / sizes[:, None, None]
        covariances = moments - means[:, :, None] * means[:, None, :]
        roots = np.linalg.cholesky(covariances + RIDGE * np.eye(x.shape[1]))
        penalties = 2 * (np.log(roots.diagonal(axis1=1, axis2=2)).sum(axis=1) - np.log(sizes))
        return cls(*map(single, (means, np.linalg.inv(roots), penalties)))

    def costs(self, x: Floats) -> Floats:
        """-2 ln of each component's density at each record, plus a constant."""
        return _costs(single(x.T), self.means, self.whiteners, self.penalties)

    def blame(self, x: Floats) -> Floats:
        blame, best = np.zeros(x.shape), self.costs(x).argmin(axis=0)
        for c, (mean, whitener) in enumerate(zip(self.means, self.whiteners, strict=True)):
            # How far each value is from what the record's other fields would predict.
            precision = whitener.T @ whitener
            blame[best == c] = np.square((x[best == c] - mean) @ precision) / precision.diagonal()
        return blame


class Mixture(Detector, frozen=True, tag="mixture"):
    weight: ClassVar[float] = 2  # alone, it is the most accurate
    groups: tuple[Group, ...]

    @classmethod
    def fit(cls, training: Training) -> Self:
        return cls(tuple(map(Group.fit, _split(training.x))))

    def score(self, points: Points) -> Floats:
        parts = zip(self.groups, _split(points.x), strict=True)
        costs = (group.costs(x).min(axis=0) for group, x in parts)
        return np.sqrt(np.maximum(sum(costs, np.zeros(len(points))), 0))

    def blame(self, points: Points) -> Floats:
        parts = zip(self.groups, _split(points.x), strict=True)
        return np.hstack([group.blame(x) for group, x in parts])


def _split(x: Floats) -> list[Floats]:
    return np.array_split(x, -(-x.shape[1] // WIDEST), axis=1)


@kernel
def _costs(columns: Floats, means: Floats, whiteners: Floats, penalties: Floats) -> Floats:
    p, n = columns.shape
    costs = np.empty((len(means), n), columns.dtype)
    offsets, white = scratch(p, BLOCK), scratch(1, BLOCK)[0]
    for start in range(0, n, BLOCK):
        for c in range(len(means)):
            cost = costs[c, start : start + BLOCK]
            cost[:] = penalties[c]
            for a in range(p):
                values, mean = columns[a, start:], means[c, a]
                for i in range(len(cost)):
                    offsets[a, i], white[i] = values[i] - mean, 0
                for j in range(a + 1):
                    weight = whiteners[c, a, j]
                    for i in range(len(cost)):
                        white[i] += weight * offsets[j, i]
                for i in range(len(cost)):
                    cost[i] += white[i] * white[i]
    return costs
