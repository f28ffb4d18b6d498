"""One detector, fitted on a table and applied to it."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from monitor.audit.table import Table
from monitor.config.stream import StreamSettings
from monitor.core.arrays import Floats, Mask
from monitor.core.novelty import detectors
from monitor.core.novelty.detectors.base import Training
from monitor.core.novelty.space import Space

METHODS = (
    *("zscore", "chebyshev", "tukey", "mad", "pca", "dbscan", "kmeans", "neighbours", "mixture"),
    *("isolation_forest", "half_space_trees", "categories", "cook"),
)
TEXTBOOK = ("zscore", "pca", "dbscan")  # on the mean and standard deviation, unless told otherwise
SEE_TARGET = ("zscore", "chebyshev", "tukey", "mad", "cook")  # the others judge only the inputs
FITTED = 5000  # rows that the methods across fields learn from; a larger file is sampled
STRETCH = 2048  # rows that are scored or explained at once, which bounds the memory


@dataclass(frozen=True)
class Method:
    name: str
    detector: detectors.Fitted
    space: Space
    sample: Floats  # the points that it learned from
    flagged: Mask
    excess: Floats  # each flagged row's score over the cut-off

    @cached_property
    def components(self) -> tuple[Floats, Floats]:
        """The sample's principal components: each one's share of the variance, and its axis."""
        centred = self.sample - self.sample.mean(axis=0)
        variances, axes = np.linalg.eigh(centred.T @ centred)
        shares = np.abs(variances / (variances.sum() or 1)).round(12)  # an exact relation has 0
        return shares[::-1], axes[:, ::-1]


def apply_all(table: Table, settings: StreamSettings, robust: bool) -> dict[str, Method]:
    """The methods that have something to judge, in the order of the settings."""
    views = defaultdict(list)  # methods that scale the same fields alike share their points
    for name in settings.novelty.detectors:
        textbook = name == "cook" or (name in TEXTBOOK and not robust)
        if name != "cook" or settings.target:
            views[textbook, name in SEE_TARGET or not settings.target].append(name)
    found = {
        method.name: method
        for view, names in views.items()
        for method in _applied(names, table, settings, *view)
    }
    return {name: found[name] for name in settings.novelty.detectors if name in found}


def space_of(table: Table, settings: StreamSettings, textbook: bool, with_target: bool) -> Space:
    numbers = tuple(
        replace(field, scored=with_target or field.name != settings.target)
        for field in table.schema.numbers
    )
    return Space.fit(table.rows, replace(table.schema, numbers=numbers), settings, textbook)


def stretches(rows: int) -> list[slice]:
    return [slice(at, at + STRETCH) for at in range(0, rows, STRETCH)]


def _applied(
    names: list[str], table: Table, settings: StreamSettings, textbook: bool, with_target: bool
) -> Iterator[Method]:
    space = space_of(table, settings, textbook, with_target)
    training = Training.of(space, table.rows, settings, FITTED, trimmed=not textbook)
    for name in names:
        if detectors.applies(name, training):
            detector, points = detectors.fit(name, training), training.points
            scores = np.concatenate([detector.score(points[s]) for s in stretches(len(points))])
            limit = detector.limit(scores, settings.novelty.contamination)
            flagged = scores > limit
            excess = scores[flagged] / max(limit, 1e-9)
            yield Method(name, detector, space, training.x, flagged, excess)
