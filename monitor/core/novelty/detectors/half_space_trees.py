"""Half-space trees (Tan, Ting and Liu, 2011): the mass of the regions around a record."""

from typing import Self

import numpy as np
from msgspec.structs import replace

from monitor.core.arrays import Floats
from monitor.core.novelty.detectors.base import Box, Detector, Training
from monitor.core.novelty.detectors.trees import HEIGHT, LEAVES, Trees
from monitor.core.novelty.kernels import single
from monitor.core.novelty.space import Points

TREES = 25
PADDING = 0.15  # of a node's range, at each end, where it is not cut; as in River
SIZE_LIMIT = 0.1  # of all the mass: a walk ends at a node with less
MEMORY = 20_000  # records, after which the older mass fades


class HalfSpaceTrees(Detector, frozen=True, tag="half_space_trees"):
    """The trees are random and stay as they are. Only their masses learn."""

    trees: Trees
    masses: Floats  # for each tree and leaf
    box: Box

    @classmethod
    def fit(cls, training: Training) -> Self:
        x = training.x
        trees = _grow(x.min(axis=0), x.max(axis=0))
        return cls(trees, trees.counts(x), Box.around(x))

    def learn(self, points: Points) -> Self:
        masses = self.masses + self.trees.counts(points.x)
        return replace(self, masses=masses * min(1, MEMORY / masses[0].sum()))

    def mass(self, x: Floats) -> Floats:
        """The sum over a record's path of mass times 2^depth, over the most that it could be."""
        values, walking = np.zeros(self.masses.shape), np.ones(self.masses.shape, bool)
        shares = self.masses / self.masses[0].sum()
        for depth in range(HEIGHT + 1):
            nodes = shares.reshape(len(shares), 1 << depth, -1).sum(axis=2)
            share = np.repeat(nodes, LEAVES >> depth, axis=1)
            values += walking * share * (1 << depth)
            walking &= share >= SIZE_LIMIT
        return self.trees.sums(x, values) / (len(values) * (2 * LEAVES - 1))

    def score(self, points: Points) -> Floats:
        return np.sqrt(1 / self.mass(points.x)) + self.box.beyond(points.x)


def _grow(low: Floats, high: Floats) -> Trees:
    rng = np.random.default_rng(0)
    varying = np.flatnonzero(high > low) if (high > low).any() else np.arange(len(low))
    fields, cuts = rng.choice(varying, (TREES, LEAVES)), np.zeros((TREES, LEAVES))
    for depth in range(HEIGHT):
        nodes = np.arange(1 << depth, 2 << depth)
        field = fields[:, nodes]
        least, most = low[field], high[field]
        for up in range(1, depth + 1):  # each ancestor that cut the same field narrows the range
            same, cut = fields[:, nodes >> up] == field, cuts[:, nodes >> up]
            right = (nodes >> (up - 1)) % 2 == 1
            least = np.where(same & right, np.maximum(least, cut), least)
            most = np.where(same & ~right, np.minimum(most, cut), most)
        cuts[:, nodes] = least + (most - least) * rng.uniform(PADDING, 1 - PADDING, field.shape)
    return Trees(fields.astype(np.uint32), single(cuts))
