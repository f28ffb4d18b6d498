"""What every detector is, and what it learns from."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import msgspec
import numpy as np

from monitor.config.novelty import NoveltySettings
from monitor.config.stream import StreamSettings
from monitor.core.arrays import Floats
from monitor.core.novelty.kernels import nearest, single, squared_distances
from monitor.core.novelty.space import Points, Space
from monitor.core.rows import Rows

LANDMARKS = 128  # records against which the others' remoteness is measured


@dataclass(frozen=True)
class Training:
    points: Points  # all of the baseline, in order
    core: Points  # a shuffled sample of them, without the most remote
    fringe: Points  # those of the sample that were left out
    target: int | None  # which of the numbers the others should predict
    settings: NoveltySettings
    name: str = ""  # the detector's, as the user wrote it

    @classmethod
    def of(
        cls, space: Space, rows: Rows, settings: StreamSettings, most: int, trimmed: bool = True
    ) -> "Training":
        points = space.place(rows)
        # Twice the presumed share, since remoteness is only a rough guide to what is bad.
        trim = 2 * settings.novelty.contamination * trimmed
        sample = points[np.random.default_rng(0).permutation(len(points))[:most]]
        # Remote means far from its nearest `trim` of the baseline, so a tight attack that is
        # smaller than that cannot vouch for itself.
        squares = np.sort(squared_distances(sample.x, sample.x[:LANDMARKS]))
        remoteness = squares[:, int(trim * squares.shape[1])]
        near = remoteness <= np.quantile(remoteness, 1 - trim)
        return cls(
            points, sample[near], sample[~near], space.column(settings.target), settings.novelty
        )

    @cached_property
    def x(self) -> Floats:
        """The core's coordinates, in the double precision that fitting needs."""
        return self.core.x.astype(np.float64)


class Detector(msgspec.Struct, frozen=True, tag_field="detector"):
    """Fitted once, then immutable. `tests/novelty/test_laws.py` holds the laws of all of them."""

    weight: ClassVar[float] = 1  # in an ensemble

    @classmethod
    def applies(cls, training: Training) -> bool:
        """Whether the baseline has what this detector needs."""
        return training.points.x.size > 0

    @classmethod
    def fit(cls, training: Training) -> Self:
        raise NotImplementedError

    def score(self, points: Points) -> Floats:
        """Something like a distance: finite, at least 0, and higher where stranger."""
        raise NotImplementedError

    def blame(self, points: Points) -> Floats:
        """Each field's part in each score, in any unit: the numbers, then any categories."""
        return np.square(points.x)

    @property
    def cutoff(self) -> float | None:
        """The score beyond which the classic form of the method flags, if it has one."""
        return None

    def limit(self, scores: Floats, contamination: float) -> float:
        """The cut-off or, for a method without one, Tukey's upper fence on the scores."""
        low, high = np.quantile(scores, [0.25, 0.75])
        # Where most records are alike the box has no width, and the share presumed bad stands in.
        fence = high + 1.5 * (high - low) if high > low else np.quantile(scores, 1 - contamination)
        return self.cutoff or float(fence)


class PerField(Detector, frozen=True):
    """Judges each field alone. A record is as strange as its strangest field."""

    def deviations(self, points: Points) -> Floats:
        """One for each field of each record: at least 0, or NaN where the value is missing."""
        raise NotImplementedError

    def score(self, points: Points) -> Floats:
        worst: Floats = np.fmax.reduce(self.deviations(points), axis=1, initial=0)
        return worst

    def blame(self, points: Points) -> Floats:
        deviations = np.nan_to_num(self.deviations(points))
        relative: Floats = deviations / (self.score(points)[:, None] + 1e-9)
        return np.square(relative)


class Centres(Detector, frozen=True):
    """The distance to the nearest of some points."""

    centres: Floats

    def score(self, points: Points) -> Floats:
        return nearest(points.x, self.centres, 1)

    def blame(self, points: Points) -> Floats:
        closest = squared_distances(points.x, self.centres).argmin(axis=1)
        offsets: Floats = points.x - self.centres[closest]
        return np.square(offsets)


class Box(msgspec.Struct, frozen=True):
    """The range of each field. Trees alone score 10 deviations outside it and 10,000 alike."""

    low: Floats
    high: Floats

    @classmethod
    def around(cls, x: Floats) -> "Box":
        return cls(single(x.min(axis=0)), single(x.max(axis=0)))

    def beyond(self, x: Floats) -> Floats:
        columns, low, high = single(x.T), self.low[:, None], self.high[:, None]
        outside: Floats = np.maximum(columns - high, low - columns).max(axis=0, initial=0)
        return outside
