"""A sensor's running level, which shows a shift that is small beside the noise of one reading."""

from typing import Self

import numpy as np

from monitor.core.arrays import Floats
from monitor.core.novelty import scaling
from monitor.core.novelty.detectors.base import PerField, Training
from monitor.core.novelty.space import Points

SMOOTHING = 0.1  # a new reading's weight in the level: a memory of about ten readings
SETTLED = 2 / 3  # of the readings must have a level
LEAST_LEVELS = 30  # of a field, for it to be judged
NOISE = (SMOOTHING / (2 - SMOOTHING)) ** 0.5  # the deviation that smoothing leaves of white noise


class Smoothed(PerField, frozen=True, tag="smoothed"):
    """An EWMA chart (Roberts, 1959), with limits from how much each level really varies."""

    centre: Floats
    scale: Floats

    @classmethod
    def applies(cls, training: Training) -> bool:
        """Young signals have no level yet, and a baseline of them cannot tell what is usual."""
        level, z = training.points.level, training.points.z
        return level.size > 0 and np.isfinite(level).sum() > SETTLED * np.isfinite(z).sum()

    @classmethod
    def fit(cls, training: Training) -> Self:
        level = training.points.level
        centre, scale = scaling.centre_and_scale(level)
        known = np.isfinite(level).sum(axis=0) >= LEAST_LEVELS
        return cls(centre, np.where(known, np.maximum(scale, NOISE), np.inf))

    def deviations(self, points: Points) -> Floats:
        return np.abs(points.level - self.centre) / self.scale
