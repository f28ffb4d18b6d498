"""A stand-in for the daily season, until there are days enough to learn it from.

On a stream's first days, a smooth rise is more likely the morning than a fault. Each channel is
expected to go on as it was going (Holt's linear smoothing), so only an abrupt change is news.
"""

import msgspec
import numpy as np

from monitor.core.arrays import Floats, Mask
from monitor.core.drift.seasons import DAY

LASTS = 2 * DAY
MEMORY = 1500  # seconds
LONGEST_WINDOW = 1800  # seconds; twenty longer windows have seen most of a day


class Tide(msgspec.Struct):
    level: Floats  # expected of the next window; NaN until one has been seen
    slope: Floats

    def follow(self, means: Floats, window: float, free: Mask) -> None:
        weight = min(window / MEMORY, 0.3)
        self.level = np.where(np.isnan(self.level), means, self.level)
        error = np.nan_to_num(means - self.level) * free
        self.slope = (self.slope + weight**2 / 2 * error) * free
        self.level = self.level + weight * error + self.slope
