"""How far a record lies in the direction of the baseline's own outliers.

What went wrong before tends to go wrong again. Fisher's discriminant between the core of the
baseline and its trimmed fringe finds that direction, and sees the milder cases along it.
"""

from typing import Self

import numpy as np

from monitor.core.arrays import Floats
from monitor.core.novelty.detectors.base import Detector, Training
from monitor.core.novelty.kernels import project
from monitor.core.novelty.space import Points

RIDGE = 0.3  # variance; the fringe is too few records for an exact discriminant
BOUND = 5  # deviations; one gross value must not set the direction
BEHIND = 3  # deviations behind the core's mean at which the score starts


class Fringe(Detector, frozen=True, tag="fringe"):
    axis: Floats  # scaled so that the core's deviation along it is about 1
    origin: float

    @classmethod
    def applies(cls, training: Training) -> bool:
        return training.fringe.x.size > 0

    @classmethod
    def fit(cls, training: Training) -> Self:
        core, fringe = (np.clip(x, -BOUND, BOUND) for x in (training.x, training.fringe.x))
        mean = core.mean(axis=0)
        covariance = (core - mean).T @ (core - mean) / len(core) + RIDGE * np.eye(len(mean))
        axis = np.linalg.solve(covariance, (fringe - mean).sum(axis=0))
        axis /= np.sqrt(axis @ covariance @ axis) + 1e-9
        return cls(axis, float(mean @ axis) - BEHIND)

    def score(self, points: Points) -> Floats:
        [along] = project(np.clip(points.x, -BOUND, BOUND), self.axis[:, None]).T
        score: Floats = np.maximum(along.astype(np.float64) - self.origin, 0)
        return score
