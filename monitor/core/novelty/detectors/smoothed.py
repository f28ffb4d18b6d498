"""A sensor's running level, which shows a shift that is small beside the noise of one reading."""

from typing import Self

import numpy as np

from monitor.core.arrays import Floats
from monitor.core.novelty import scaling
from monitor.core.novelty.detectors.base import PerField, Training
from monitor.core.novelty.space import Points

SMOOTHING = 0.1  # a new reading's weight in the level: a memory of about ten readings
NOISE = (SMOOTHING / (2 - SMOOTHING)) ** 0.5  # the deviation that smoothing leaves of white noise


class Smoothed(PerField, frozen=True, tag="smoothed"):
    """An EWMA chart (Roberts, 1959), with limits from how much each level really varies."""

    centre: Floats
    scale: Floats

    @classmethod
    def applies(cls, training: Training) -> bool:
        return training.points.level.shape[1] > 0

    @classmethod
    def fit(cls, training: Training) -> Self:
        centre, scale = scaling.centre_and_scale(training.points.level)
        return cls(centre, np.maximum(scale, NOISE))

    def deviations(self, points: Points) -> Floats:
        return np.abs(points.level - self.centre) / self.scale
