"""The rows that enough methods agree on, and the fields to blame."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from monitor.audit.method import Method, apply_all, stretches
from monitor.audit.table import Table
from monitor.config.stream import StreamSettings
from monitor.core.arrays import Floats, Mask
from monitor.core.novelty.model import BLAMED, shares_of_blame
from monitor.errors import UserError

AGREEING = 0.4  # of the methods: more than the four rules for one field, which often agree


@dataclass(frozen=True)
class Findings:
    table: Table
    settings: StreamSettings
    methods: dict[str, Method]
    votes: int  # the methods that must flag a row for it to be an outlier

    @classmethod
    def of(
        cls, table: Table, settings: StreamSettings, robust: bool, votes: int | None
    ) -> "Findings":
        if not (methods := apply_all(table, settings, robust)):
            raise UserError("none of those detectors has anything to judge; cook needs --target")
        if votes and votes > len(methods):
            raise UserError(f"--votes is {votes}, but only {len(methods)} methods apply")
        return cls(table, settings, methods, votes or math.ceil(AGREEING * len(methods)))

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
        """Each outlier's score over the cut-off, by the last method that its verdict needs."""
        ratios = np.zeros((len(self.methods), self.outliers.sum()))
        for line, method in zip(ratios, self.methods.values(), strict=True):
            line[method.flagged[self.outliers]] = method.excess[self.outliers[method.flagged]]
        excess: Floats = np.sort(ratios, axis=0)[-self.votes]
        return excess

    @cached_property
    def blamed(self) -> Mask:
        """For each outlier and each of the table's `names`, whether the field made it strange."""
        rows = self.table.rows[self.outliers]
        place = {name: j for j, name in enumerate(self.table.names)}
        blame = np.zeros((len(rows), len(place)))
        for method in self.methods.values():
            own = np.flatnonzero(method.flagged[self.outliers])
            columns = [place[name] for name in method.space.names]
            for some in (own[stretch] for stretch in stretches(len(own))):
                points = method.space.place(rows[some])
                blame[some[:, None], columns] += shares_of_blame(method.detector, points)
        blamed: Mask = blame > BLAMED * blame.max(axis=1, keepdims=True)
        return blamed
