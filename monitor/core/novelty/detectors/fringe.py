"""The direction in which the baseline's own outliers lie."""

from typing import Self

import numpy as np

from monitor.core.arrays import Floats
from monitor.core.novelty.detectors.base import Detector, Training
from monitor.core.novelty.kernels import project
from monitor.core.novelty.space import Points

RIDGE = 0.3
BOUND = 5


class Fringe(Detector, frozen=True, tag="fringe"):
    axis: Floats
    origin: float

    @classmethod
    def applies(cls, training: Training) -> bool:
        return super().applies(training) and len(training.fringe) > 0

    @classmethod
    def fit(cls, training: Training) -> Self:
        core, fringe = (np.clip(x, -BOUND, BOUND) for x in (training.x, training.fringe.x))
        mean = core.mean(axis=0)
        covariance = (core - mean).T @ (core - mean) / len(core) + RIDGE * np.eye(len(mean))
        axis = np.linalg.solve(covariance, (fringe - mean).sum(axis=0))
        axis /= np.sqrt(axis @ covariance @ axis) + 1e-9
        return cls(axis, float(mean @ axis))

    def score(self, points: Points) -> Floats:
        along = project(np.clip(points.x, -BOUND, BOUND), self.axis[:, None])[:, 0].astype(float)
        return np.maximum(along - self.origin + 3, 0)
