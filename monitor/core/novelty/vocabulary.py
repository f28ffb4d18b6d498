"""How common each value of a category is."""

import msgspec
import numpy as np

from monitor.core.arrays import Floats, Ints, Keys, kernel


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
        commonest = int(self.shares.argmax())
        return _look_up(self.keys, self.rarity, commonest, np.ascontiguousarray(column))


@kernel
def _look_up(known: Keys, rarities: Floats, commonest: int, keys: Keys) -> tuple[Ints, Floats]:
    at, rarity = places(known, keys), np.empty(len(keys))
    for i, key in enumerate(keys):
        rarity[i] = rarities[at[i]] if key else np.nan
        at[i] = at[i] if key else commonest
    return at, rarity


@kernel
def places(known: Keys, keys: Keys) -> Ints:
    """Where each key is among the sorted `known`; one past the end if it is not.

    All the searches halve together, since one at a time would guess wrong at every other step.
    """
    at, span = np.zeros(len(keys), np.uint64), len(known)
    while span > 1:
        half = np.uint64(span // 2)
        for i in range(len(keys)):
            at[i] += half * np.uint64(known[at[i] + half] <= keys[i])
        span -= span // 2
    for i in range(len(keys) * span):
        at[i] = at[i] if known[at[i]] == keys[i] else np.uint64(len(known))
    return at.view(np.int64)
