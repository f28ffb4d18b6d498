"""Rare and unseen categories."""

from typing import Self

import numpy as np

from monitor.core.arrays import Floats
from monitor.core.novelty.detectors.base import PerField, Training
from monitor.core.novelty.space import Points

RARE = 0.005  # the share of a field's records, taken from its rarest values, that counts as rare


class Categories(PerField, frozen=True, tag="categories"):
    @classmethod
    def applies(cls, training: Training) -> bool:
        return training.points.rarity.size > 0

    @classmethod
    def fit(cls, training: Training) -> Self:
        return cls()

    def deviations(self, points: Points) -> Floats:
        return points.rarity

    def blame(self, points: Points) -> Floats:
        return np.hstack([np.zeros(points.z.shape), super().blame(points)])

    @property
    def cutoff(self) -> float:
        return float(-np.log(RARE))
