"""Each method's flags, and the rows that enough of them agree on."""

import math
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from msgspec.structs import replace

from monitor.audit.table import Table
from monitor.config.stream import StreamSettings
from monitor.core.arrays import Floats, Mask
from monitor.core.novelty import detectors
from monitor.core.novelty.detectors.base import Training
from monitor.core.novelty.model import BLAMED, shares_of_blame
from monitor.core.novelty.space import Space
from monitor.errors import UserError

METHODS = (
    *("zscore", "chebyshev", "tukey", "mad", "pca", "dbscan", "kmeans", "neighbours", "mixture"),
    *("isolation_forest", "half_space_trees", "categories", "cook"),
)
TEXTBOOK = ("zscore", "pca", "dbscan")  # on the mean and standard deviation, unless told otherwise
SEE_TARGET = ("zscore", "chebyshev", "tukey", "mad", "cook")  # the others judge only the inputs
FITTED = 5000  # rows that the methods across fields learn from; a larger file is sampled
AGREEING = 0.4  # of the methods: more than the four rules for one field, which often agree


@dataclass(frozen=True)
class Method:
    name: str
    detector: detectors.Fitted
    space: Space
    training: Training
    scores: Floats
    limit: float

    @cached_property
    def flagged(self) -> Mask:
        return self.scores > self.limit


@dataclass(frozen=True)
class Findings:
    table: Table
    settings: StreamSettings
    space: Space  # robust, and with every field
    methods: dict[str, Method]
    votes: int  # the methods that must flag a row for it to be an outlier

    @classmethod
    def of(
        cls, table: Table, settings: StreamSettings, robust: bool, votes: int | None
    ) -> "Findings":
        @cache
        def view(textbook: bool, with_target: bool) -> tuple[Space, Training]:
            numbers = tuple(
                replace(field, scored=with_target or field.name != settings.target)
                for field in table.schema.numbers
            )
            space = Space.fit(
                table.rows, replace(table.schema, numbers=numbers), settings, textbook
            )
            return space, Training.of(space, table.rows, settings, FITTED, trimmed=not textbook)

        methods = {}
        for name in settings.novelty.detectors:
            textbook = name == "cook" or (name in TEXTBOOK and not robust)
            space, training = view(textbook, name in SEE_TARGET or not settings.target)
            if detectors.applies(name, training):
                detector = detectors.fit(name, training)
                scores = detector.score(training.points)
                limit = detector.limit(scores, settings.novelty.contamination)
                methods[name] = Method(name, detector, space, training, scores, limit)
        if not methods:
            raise UserError("none of those detectors has anything to judge; cook needs --target")
        if votes and votes > len(methods):
            raise UserError(f"--votes is {votes}, but only {len(methods)} methods apply")
        votes = votes or math.ceil(AGREEING * len(methods))
        return cls(table, settings, view(False, True)[0], methods, votes)

    @cached_property
    def flags(self) -> Mask:
        """A line for each method."""
        return np.array([method.flagged for method in self.methods.values()])

    @cached_property
    def outliers(self) -> Mask:
        outliers: Mask = self.flags.sum(axis=0) >= self.votes
        return outliers

    @cached_property
    def excess(self) -> Floats:
        """Each row's score over the cut-off, by the last method that its verdict needs."""
        ratios = [method.scores / max(method.limit, 1e-9) for method in self.methods.values()]
        excess: Floats = np.sort(ratios, axis=0)[-self.votes]
        return excess

    @cached_property
    def blamed(self) -> Mask:
        """For each outlier and each field of `space`, whether the field made it strange."""
        blame = np.zeros((int(self.outliers.sum()), len(self.space.names)))
        place = {name: j for j, name in enumerate(self.space.names)}
        for method in self.methods.values():
            shares = shares_of_blame(method.detector, method.training.points[self.outliers])
            columns = [place[name] for name in method.space.names]
            blame[:, columns] += shares * method.flagged[self.outliers, None]
        blamed: Mask = blame > BLAMED * blame.max(axis=1, keepdims=True)
        return blamed
