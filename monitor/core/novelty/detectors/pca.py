"""Principal components: outliers along the main trends, and records that break them."""

from typing import Self

import numpy as np

from monitor.core.arrays import Floats
from monitor.core.novelty.detectors.base import Detector, Training
from monitor.core.novelty.kernels import nearest, project, total
from monitor.core.novelty.space import Points

LEADING = 0.5  # the share of the variance that the leading components hold
MOST_AXES = 64  # in a wider stream, what the first ones leave is taken as one more residual
PROTOTYPES, NEIGHBOURS = 192, 8  # in the plane
RIDGE = 0.01  # variance; an exact relation between fields is allowed this much


class Pca(Detector, frozen=True, tag="pca"):
    """The larger of the standardised distances in the leading and in the residual components
    (Shyu et al., 2003), each as a root mean square."""

    mean: Floats
    axes: Floats  # a column for each component, largest first
    variances: Floats
    leading: int
    rest: float  # the variance that `axes` leave

    @classmethod
    def fit(cls, training: Training) -> Self:
        x = training.x
        variances, axes = components(x, MOST_AXES)
        whole = x.var(axis=0).sum()
        leading = min(np.searchsorted(np.cumsum(variances), LEADING * whole) + 1, len(variances))
        rest = max(whole - variances.sum(), 0) + RIDGE if x.shape[1] > MOST_AXES else 0
        return cls(x.mean(axis=0), axes, variances + RIDGE, int(leading), float(rest))

    def score(self, points: Points) -> Floats:
        centred = points.x - self.mean
        squares = np.square(project(centred, self.axes).T, dtype=float)
        standard = squares / self.variances[:, None]
        parts = [
            total(part) / len(part) for part in np.split(standard, [self.leading]) if len(part)
        ]
        if self.rest:
            parts.append((total(np.square(centred.T)) - total(squares)) / self.rest)
        worst: Floats = np.max(parts, axis=0)
        return np.sqrt(worst)

    def blame(self, points: Points) -> Floats:
        centred = points.x - self.mean
        along = centred @ self.axes
        pull = along / self.variances @ self.axes.T
        if self.rest:
            pull += (centred - along @ self.axes.T) / self.rest * (len(self.mean) - MOST_AXES)
        return np.maximum(pull * centred, 0)


class Plane(Detector, frozen=True, tag="plane"):
    """Neighbour distance in the plane of the first two components. Noise in many fields
    averages out there, so it sees a record that sits between or beside the usual groups."""

    axes: Floats
    prototypes: Floats

    @classmethod
    def applies(cls, training: Training) -> bool:
        return training.points.x[:, 1:].size > 0

    @classmethod
    def fit(cls, training: Training) -> Self:
        axes = components(training.x, 2)[1]
        return cls(axes, training.x[:PROTOTYPES] @ axes)

    def score(self, points: Points) -> Floats:
        return nearest(project(points.x, self.axes), self.prototypes, NEIGHBOURS)


def components(x: Floats, count: int) -> tuple[Floats, Floats]:
    """The largest variances, and their axes as columns."""
    centred = x - x.mean(axis=0)
    basis = np.eye(x.shape[1])
    if x.shape[1] > 2 * MOST_AXES:  # a randomised range finder (Halko et al., 2011)
        basis = np.random.default_rng(0).normal(size=(x.shape[1], count + 16))
        for _ in range(3):
            basis = np.linalg.qr(centred.T @ (centred @ basis)).Q
        centred = centred @ basis
    variances, axes = np.linalg.eigh(centred.T @ centred / len(x))
    return np.maximum(variances[::-1][:count], 0), basis @ axes[:, ::-1][:, :count]
