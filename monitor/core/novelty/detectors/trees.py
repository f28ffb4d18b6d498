"""What both kinds of forest share: complete binary trees as arrays, and the walk down them."""

import msgspec
import numpy as np

from monitor.core.arrays import Floats, Ints, kernel
from monitor.core.novelty.kernels import BLOCK, single

HEIGHT = 8
LEAVES = 1 << HEIGHT


class Trees(msgspec.Struct, frozen=True):
    """Node 1 is a tree's root, and node i has the children 2i and 2i + 1."""

    fields: Ints  # for each tree and inner node
    cuts: Floats  # a value below the cut goes left

    def sums(self, x: Floats, values: Floats) -> Floats:
        """For each record, the sum over the trees of the value of its leaf."""
        return _sums(single(x.T), self.fields, self.cuts, values)

    def counts(self, x: Floats) -> Floats:
        """For each tree and leaf, how many of the records end there."""
        return _counts(single(x.T), self.fields, self.cuts)


@kernel
def _walk(block: Floats, fields: Ints, cuts: Floats, nodes: Ints) -> None:
    """Level by level, so that no record's step waits for its last one."""
    for i in range(len(nodes)):  # all start at the root, so this level needs no look-ups
        nodes[i] = 2 + (block[fields[1], i] >= cuts[1])
    for _ in range(HEIGHT - 1):
        for i in range(len(nodes)):
            node = nodes[i]
            nodes[i] = node + node + np.uint32(block[fields[node], i] >= cuts[node])


@kernel
def _sums(columns: Floats, fields: Ints, cuts: Floats, values: Floats) -> Floats:
    sums = np.zeros(columns.shape[1])
    for start in range(0, len(sums), BLOCK):
        block = columns[:, start : start + BLOCK].copy()
        nodes = np.empty(block.shape[1], np.uint32)
        for tree in range(len(fields)):
            _walk(block, fields[tree], cuts[tree], nodes)
            for i in range(len(nodes)):
                sums[start + i] += values[tree, nodes[i] - LEAVES]
    return sums


@kernel
def _counts(columns: Floats, fields: Ints, cuts: Floats) -> Floats:
    counts = np.zeros((len(fields), LEAVES))
    for start in range(0, columns.shape[1], BLOCK):
        block = columns[:, start : start + BLOCK].copy()
        nodes = np.empty(block.shape[1], np.uint32)
        for tree in range(len(fields)):
            _walk(block, fields[tree], cuts[tree], nodes)
            for node in nodes:
                counts[tree, node - LEAVES] += 1
    return counts
