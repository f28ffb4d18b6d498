"""How common each value of a category is."""

import msgspec
import numpy as np

from monitor.core.arrays import Floats, Ints, Keys
from monitor.core.keys import places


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

    def look_up(self, column: Keys) -> tuple[Ints, Floats]:
        """Each value's place and rarity. A missing one stands at the commonest, and has none."""
        at, missing = places(self.keys, column), column == 0
        rarity = self.rarity.take(at)
        if missing.any():
            at[missing], rarity[missing] = self.shares.argmax(), np.nan
        return at, rarity
