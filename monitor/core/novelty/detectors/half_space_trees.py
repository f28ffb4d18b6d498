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
    """Level by level. A node's region is held as shares of each field's range."""
    rng, p = np.random.default_rng(0), len(low)
    fields, cuts = np.zeros((TREES, LEAVES), np.uint32), np.zeros((TREES, LEAVES))
    start, width = np.zeros((TREES, p)), np.tile(high > low, (TREES, 1)).astype(float)
    for depth in range(HEIGHT):
        nodes, level = np.arange(len(width)), slice(1 << depth, 2 << depth)
        # The wider a field still is, the likelier it is to be cut, as in River.
        sums = np.cumsum(width, axis=1)
        field = (sums > sums[:, -1:] * rng.random((len(nodes), 1))).argmax(axis=1)
        left = width[nodes, field] * rng.uniform(PADDING, 1 - PADDING, len(nodes))
        cut = low[field] + (high - low)[field] * (start[nodes, field] + left)
        fields[:, level], cuts[:, level] = field.reshape(TREES, -1), cut.reshape(TREES, -1)
        start, width = np.repeat(start, 2, axis=0), np.repeat(width, 2, axis=0)
        width[2 * nodes, field] = left
        width[2 * nodes + 1, field] -= left
        start[2 * nodes + 1, field] += left
    return Trees(fields, single(cuts))
