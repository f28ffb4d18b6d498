"""The classic rules for one field: how far a value lies outside a middle, in some unit."""

from typing import ClassVar, Self

import numpy as np

from monitor.core.arrays import Floats
from monitor.core.novelty.detectors.base import PerField, Training
from monitor.core.novelty.scaling import quantiles
from monitor.core.novelty.space import Points

MAD_TO_SD = 1.4826
CHEBYSHEV_SHARE = 0.05
ROUNDING = 1e-9  # a value exactly on a fence is inside it


class ZScore(PerField, frozen=True, tag="zscore"):
    """The 68-95-99.7 rule, in the centre and scale of the space."""

    @classmethod
    def fit(cls, training: Training) -> Self:
        return cls()

    def deviations(self, points: Points) -> Floats:
        return np.abs(points.z)

    @property
    def cutoff(self) -> float:
        return 3.0


class Fences(PerField, frozen=True):
    middle: Floats
    below: Floats  # the unit on each side of it
    above: Floats

    @classmethod
    def around(cls, middle: Floats, below: Floats, above: Floats) -> Self:
        """A side without any spread, as in a mostly constant field, takes the space's scale."""
        return cls(
            middle, np.where(below > ROUNDING, below, 1), np.where(above > ROUNDING, above, 1)
        )

    def deviations(self, points: Points) -> Floats:
        offset = points.z - self.middle
        return np.maximum(offset / self.above, -offset / self.below)


class Chebyshev(Fences, frozen=True, tag="chebyshev"):
    """At most 1/k² of any distribution lies k deviations out. Each side has its own deviation,
    so the long tail of a skewed field does not hide outliers in the short one."""

    @classmethod
    def fit(cls, training: Training) -> Self:
        x = np.ma.masked_where(np.isnan(training.points.z), training.points.x.astype(float))
        mean = x.mean(axis=0).filled(0)
        sides = np.minimum(x - mean, 0), np.maximum(x - mean, 0)
        below, above = (np.sqrt(2 * np.square(side).mean(axis=0).filled(0)) for side in sides)
        return cls.around(mean, below, above)

    @property
    def cutoff(self) -> float:
        return float(CHEBYSHEV_SHARE**-0.5)


class Tukey(Fences, frozen=True, tag="tukey"):
    """Interquartile ranges from the middle of the box. The fences, 1.5 past it, are at 2."""

    @classmethod
    def fit(cls, training: Training) -> Self:
        low, high = quantiles(training.points.z, 0.25, 0.75)
        return cls.around((low + high) / 2, high - low, high - low)

    @property
    def cutoff(self) -> float:
        return 2 + ROUNDING


class MedianDeviation(Fences, frozen=True, tag="mad"):
    """The modified z-score of Iglewicz and Hoaglin (1993)."""

    @classmethod
    def fit(cls, training: Training) -> Self:
        [median] = quantiles(training.points.z, 0.5)
        [deviation] = MAD_TO_SD * quantiles(np.abs(training.points.z - median), 0.5)
        return cls.around(median, deviation, deviation)

    @property
    def cutoff(self) -> float:
        return 3.5


class Extremes(Fences, frozen=True, tag="extremes"):
    """Each side of each field is measured against the length of its own tail, so a heavy-tailed
    amount does not drown out a spike in a well-behaved field."""

    weight: ClassVar[float] = 0.01  # a safety net: it outvotes the others only for a plain spike

    @classmethod
    def fit(cls, training: Training) -> Self:
        low, high = quantiles(training.points.z, 0.002, 0.998) / 2.88
        return cls.around(np.zeros(len(low)), np.maximum(-low, 1), np.maximum(high, 1))
