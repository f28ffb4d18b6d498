"""How common each value of a category is."""

import msgspec
import numpy as np

from monitor.core.arrays import Floats, Ints, Keys


class Vocabulary(msgspec.Struct, frozen=True):
    keys: Keys  # sorted
    shares: Floats  # one for each key, and a last one for any other value
    rarity: Floats  # likewise: -ln of the chance of a value that is at most as common

    @classmethod
    def fit(cls, column: Keys) -> "Vocabulary":
        keys, counts = np.unique(column[column != 0], return_counts=True)
        # Good-Turing: values seen once stand for those not seen yet, so a new merchant among
        # thousands is ordinary and a fourth channel is not.
        counts = np.append(counts, 0)
        ordered, level = np.sort(counts), np.maximum(counts, 1)
        as_rare = np.cumsum(ordered)[np.searchsorted(ordered, level, side="right") - 1]
        rarity = -np.log((as_rare + 0.5) / (counts.sum() + 0.5))
        return cls(keys, counts / max(counts.sum(), 1), rarity)

    def places(self, column: Keys) -> Ints:
        """A missing value is a matter of data quality, so it passes for the commonest."""
        return np.where(column == 0, self.shares.argmax(), places(self.keys, column))


def places(known: Keys, keys: Keys) -> Ints:
    """Where each key is among the sorted `known`; one past the end if it is not."""
    at = np.searchsorted(known, keys)
    return np.where(np.append(known, np.uint64(0))[at] == keys, at, len(known))
