"""Values that are ordinary at some time of day, but not at this one."""

from typing import Self

import numpy as np

from monitor.core.arrays import Floats, Ints
from monitor.core.novelty import scaling
from monitor.core.novelty.detectors.base import PerField, Training
from monitor.core.novelty.space import Points

HOUR, DAY = 3600, 86400
LEAST_DAYS = 3  # fewer cannot tell an hour's habit from one day's accident
LEAST_EACH = 6  # records for each hour of the day
LEAST_SCALE = 0.1  # of the field's own: an hour that never varied is still allowed a little
TIMELESS = 48


class Hourly(PerField, frozen=True, tag="hourly"):
    """A centre and scale for each hour of a weekday and of a weekend."""

    centre: Floats  # a line for each slot
    scale: Floats

    @classmethod
    def applies(cls, training: Training) -> bool:
        time = training.points.time
        hours = np.unique(time[np.isfinite(time)] // HOUR)
        enough = len(hours) >= 24 * LEAST_DAYS and len(time) >= 24 * LEAST_EACH
        return super().applies(training) and enough

    @classmethod
    def fit(cls, training: Training) -> Self:
        timed = np.isfinite(training.points.time)
        z, slot = training.points.z[timed], _slots(training.points.time[timed])
        centre, scale = scaling.by_group(z, slot, TIMELESS + 1)
        # An hour that the baseline lacks, such as a weekend's, is judged as any hour would be.
        return cls(np.nan_to_num(centre), np.maximum(np.nan_to_num(scale, nan=1), LEAST_SCALE))

    def deviations(self, points: Points) -> Floats:
        slot = _slots(points.time)
        centre, scale = (np.take(lines.T, slot, axis=1).T for lines in (self.centre, self.scale))
        deviations: Floats = np.abs(points.z - centre) / scale
        return deviations


def _slots(time: Floats) -> Ints:
    hour = np.floor(np.nan_to_num(time) / HOUR).astype(np.int64) % (7 * 24)
    return np.where(np.isnan(time), TIMELESS, hour % 24 + 24 * (hour >= 5 * 24))
