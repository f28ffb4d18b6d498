"""DBSCAN's noise (Ester et al., 1996): records that no dense region reaches."""

from typing import Self

import numpy as np

from monitor.core.arrays import Floats
from monitor.core.novelty.detectors.base import Centres, Training
from monitor.core.novelty.kernels import squared_distances

CHUNK = 512  # lines of the distance matrix that are held at once


class Dbscan(Centres, frozen=True, tag="dbscan"):
    """The score is the distance to the nearest core point, so noise is what lies beyond `eps`."""

    eps: float
    min_samples: int

    @classmethod
    def fit(cls, training: Training) -> Self:
        x, settings = training.x, training.settings
        min_samples = settings.min_samples or x.shape[1] + 1
        # A sample is thinner than the whole, so a given radius holds fewer of its points.
        sampled = (len(x) + len(training.fringe)) / len(training.points)
        reach = k_distances(
            x, max(2, round(min_samples * sampled)) if settings.eps else min_samples
        )
        eps = settings.eps or elbow(np.sort(reach))
        return cls(x[reach <= max(eps, reach.min())], eps, min_samples)

    @property
    def cutoff(self) -> float:
        return self.eps


def k_distances(x: Floats, k: int) -> Floats:
    """The radius in which each point has `k` points, counting itself."""
    rank = min(k, len(x)) - 1
    chunks = (squared_distances(x[at : at + CHUNK], x) for at in range(0, len(x), CHUNK))
    return np.concatenate([np.sqrt(np.partition(chunk, rank)[:, rank]) for chunk in chunks])


def elbow(curve: Floats) -> float:
    """The height of a rising curve where it lies farthest below its chord (Kneedle)."""
    chord = np.linspace(curve[0], curve[-1], len(curve))
    return max(float(curve[np.argmax(chord - curve)]), 1e-3)
