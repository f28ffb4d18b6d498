"""Distance from the large clusters of k-means."""

from typing import Self

import numpy as np

from monitor.core.arrays import Floats, Ints
from monitor.core.novelty.detectors.base import Centres, Training
from monitor.core.novelty.kernels import squared_distances

ROUNDS = 10
SMALL = 0.2  # of an even share: such a cluster is itself made of outliers


class KMeans(Centres, frozen=True, tag="kmeans"):
    """A record in a small cluster is measured to the nearest large one (He et al., 2003)."""

    @classmethod
    def fit(cls, training: Training) -> Self:
        centres, member = clusters(training.x, training.settings.clusters, ROUNDS)
        sizes = np.bincount(member)
        return cls(centres[sizes >= SMALL * sizes.mean()])


def clusters(x: Floats, count: int, rounds: int) -> tuple[Floats, Ints]:
    """Lloyd's algorithm from the first lines of the shuffled `x`: centres, and each line's."""
    centres = x[:count]
    for _ in range(rounds):
        nearest = squared_distances(centres, x).argmin(axis=0)
        belongs = nearest == np.unique(nearest)[:, None]
        centres = belongs @ x / belongs.sum(axis=1, keepdims=True)
    return centres, belongs.argmax(axis=0)
