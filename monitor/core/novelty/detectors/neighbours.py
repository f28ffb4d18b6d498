"""Distance to the nearest records of the baseline, over numbers and categories together."""

from statistics import NormalDist
from typing import Self

import numpy as np

from monitor.core.arrays import Floats
from monitor.core.novelty.detectors.base import Detector, Training
from monitor.core.novelty.kernels import interpolate, nearest, single, total
from monitor.core.novelty.space import Points

PROTOTYPES, NEIGHBOURS = 192, 4
GRID = np.linspace(-3, 3, 31)  # normal scores at which each field's quantiles are taken
BEYOND = np.array([1, 7, 63, 10_000])  # deviations outside the baseline's range; log scale there
MISMATCH = 1.0  # the distance between two values of a category
RARITY = 0.5  # the distance added for each unit of a value's rarity


class Neighbours(Detector, frozen=True, tag="neighbours"):
    """City-block distance between normal scores, so that no heavy tail outweighs other fields."""

    knots: Floats  # a line of quantiles for each number
    heights: Floats  # their normal scores
    prototypes: Floats

    @classmethod
    def applies(cls, training: Training) -> bool:
        return super().applies(training) or training.points.values.size > 0

    @classmethod
    def fit(cls, training: Training) -> Self:
        ordered, n = np.sort(training.points.x.T), len(training.points)
        normal = NormalDist()
        shares = np.array([0, *map(normal.cdf, GRID), 1])
        knots = ordered[:, np.round(shares * (n - 1)).astype(int)]
        # Mid-ranks, so that a value shared by many records stands in the middle of them.
        ranks = [
            np.searchsorted(line, at) + np.searchsorted(line, at, side="right")
            for line, at in zip(ordered, knots, strict=True)
        ]
        heights = np.array([normal.inv_cdf(rank / (2 * n)) for rank in np.ravel(ranks).tolist()])
        scale = _extended(knots, BEYOND), _extended(heights.reshape(knots.shape), np.log1p(BEYOND))
        return cls(*scale, _coordinates(training.core[:PROTOTYPES], *scale))

    def score(self, points: Points) -> Floats:
        x = _coordinates(points, self.knots, self.heights)
        distance = nearest(x, self.prototypes, NEIGHBOURS, self._caps)
        return distance + RARITY * total(np.fmax(points.rarity.T, 0))

    def blame(self, points: Points) -> Floats:
        x = _coordinates(points, self.knots, self.heights)
        caps = self._caps
        distances = [nearest(x, one[None], 1, caps) for one in self.prototypes]
        parts: Floats = np.minimum(np.abs(x - self.prototypes[np.argmin(distances, axis=0)]), caps)
        parts[:, len(self.knots) :] += RARITY * np.fmax(points.rarity, 0)
        return np.square(parts)

    @property
    def _caps(self) -> Floats:
        return np.where(np.arange(self.prototypes.shape[1]) < len(self.knots), np.inf, MISMATCH)


def _extended(lines: Floats, steps: Floats) -> Floats:
    return single(np.hstack([lines[:, :1] - steps[::-1], lines, lines[:, -1:] + steps]))


def _coordinates(points: Points, knots: Floats, heights: Floats) -> Floats:
    scores = interpolate(single(points.x.T), knots, heights)
    return np.vstack([scores, single(points.values.T) * MISMATCH]).T
