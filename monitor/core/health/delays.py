"""How long labels take, for each class and for the model's hits and misses apart."""

import msgspec
import numpy as np

from monitor.core.arrays import Floats
from monitor.core.health.tally import MOST_CLASSES, Pairs

AGES = np.concatenate([[0], 2 ** (np.arange(224) / 8)])  # seconds, in steps of 9%, to eight years
FADE = 0.998  # at each window, so that a change of pace is followed
# Kinds of outcome get their labels at paces that are alike, or far apart, by the most that their
# shares of labels in differ at any age.
ALIKE, APART = 0.05, 0.5


class Delays(msgspec.Struct):
    counts: dict[str, Floats] = {}  # by class: a line for misses and one for hits, over `AGES`

    def add(self, pairs: Pairs, delay: Floats, weight: Floats) -> None:
        rows = (pairs.line >= 0) & (weight > 0)
        age = np.minimum(np.searchsorted(AGES, delay[rows]), len(AGES) - 1)
        cells = (pairs.line[rows] * 2 + pairs.hit[rows]) * len(AGES) + age
        found = np.bincount(cells, minlength=len(pairs.classes) * 2 * len(AGES))
        for name, counts in zip(pairs.classes, found.reshape(-1, 2, len(AGES)), strict=True):
            if counts.any() and (name in self.counts or len(self.counts) < MOST_CLASSES):
                self.counts[name] = counts.astype(np.float64) + self.counts.get(name, 0.0)

    def fade(self) -> None:
        for counts in self.counts.values():
            counts *= FADE

    def wait(self, name: str | None, hurry: bool = False) -> float:
        """The age at which a window's labels of a class, or of all, are a fair sample.

        The more the kinds of outcome differ in pace, the more of the slowest must be in.
        """
        arrived = self._arrived(name)
        if not len(arrived):
            return 0.0
        apart = np.ptp(arrived, axis=0).max() > APART
        enough = 0.98 if apart else 0.5 if hurry and self.alike(name) else 0.9
        return float(AGES[np.argmax(arrived.min(axis=0) >= enough)])

    def alike(self, name: str | None) -> bool:
        """Whether hits and misses are known to get their labels equally soon."""
        arrived = self._arrived(name)
        return not len(arrived) or (len(arrived) > 1 and np.ptp(arrived, axis=0).max() <= ALIKE)

    def _arrived(self, name: str | None) -> Floats:
        """For each kind of outcome, the share of its labels that are in at each age."""
        chosen = [counts for each, counts in self.counts.items() if name in (None, each)]
        sums = np.cumsum(np.reshape(chosen, (-1, len(AGES))), axis=1)
        sums = sums[sums[:, -1] > 0]
        return sums / sums[:, -1:]
