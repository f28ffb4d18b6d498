"""Cook's distance (1977): how far one record moves a linear fit of the target."""

from typing import Self

import numpy as np

from monitor.core.arrays import Floats
from monitor.core.novelty.detectors.base import Detector, Training
from monitor.core.novelty.detectors.pca import components
from monitor.core.novelty.kernels import project, total
from monitor.core.novelty.space import Points

MOST_TERMS = 128  # a wider stream is regressed on its leading components
TIMES_THE_MEAN = 3
LEAST_VARIANCE = 1e-9  # a direction with less is an exact relation between the inputs


class Cook(Detector, frozen=True, tag="cook"):
    """The score is the root of n times the distance, which does not shrink as a baseline grows."""

    target: int
    mean: Floats
    whitener: Floats  # from a centred record to uncorrelated inputs of unit variance
    residual: Floats  # from a centred record to its residual, in standard errors
    n: int
    most: float  # the cut-off, as a distance

    @classmethod
    def applies(cls, training: Training) -> bool:
        return training.target is not None

    @classmethod
    def fit(cls, training: Training) -> Self:
        assert training.target is not None
        points, target = training.points, training.target
        known = ~np.isnan(points.z[:, target])
        x = points.x[known if known.any() else ~known].astype(float)
        n, mean, is_target = len(x), x.mean(axis=0), np.arange(x.shape[1]) == target
        centred = x - mean
        variances, axes = components(centred * ~is_target, MOST_TERMS)
        real = variances > LEAST_VARIANCE
        whitener = axes[:, real] / np.sqrt(variances[real]) * ~is_target[:, None]
        residual = is_target - whitener @ ((centred @ whitener).T @ centred[:, target] / n)
        variance = np.square(centred @ residual).sum() / max(n - real.sum() - 1, 1)
        parts = target, mean, whitener, residual / np.sqrt(max(variance, LEAST_VARIANCE)), n
        distance = 4 / n
        if training.settings.cook == "3x_mean":
            distance = TIMES_THE_MEAN * cls(*parts, 0).distances(points)[known].sum() / n
        return cls(*parts, float(distance))

    def influence(self, points: Points) -> tuple[Floats, Floats]:
        """Each record's leverage, and its studentised residual."""
        terms = project(points.x - self.mean, np.column_stack([self.residual, self.whitener])).T
        # A record outside the baseline can have a leverage past 1, which no fitted record has.
        leverage = np.minimum((1 + total(np.square(terms[1:], dtype=float))) / self.n, 1 - 1e-6)
        residual = np.where(np.isnan(points.z[:, self.target]), 0, terms[0])
        return leverage, residual / np.sqrt(1 - leverage)

    def distances(self, points: Points) -> Floats:
        leverage, residual = self.influence(points)
        terms: int = self.whitener.shape[1] + 1
        return np.square(residual) * leverage / (1 - leverage) / terms

    def score(self, points: Points) -> Floats:
        return np.sqrt(self.n * self.distances(points))

    def blame(self, points: Points) -> Floats:
        return np.square((points.x - self.mean) * self.residual)

    @property
    def cutoff(self) -> float:
        return float(np.sqrt(self.n * self.most))
