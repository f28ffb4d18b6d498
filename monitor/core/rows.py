"""Records as arrays, in the shape that a schema gives them."""

from collections.abc import Sequence

import msgspec
import numpy as np
from msgspec.structs import astuple

from monitor.core.arrays import Floats, Ints, Keys, Mask, Words


class Rows(msgspec.Struct, frozen=True):
    """Every member has one entry, or one line, a record."""

    numbers: Floats  # finite, or NaN where missing or invalid
    keys: Keys  # a stable hash of each category's value; 0 where missing
    words: Words  # the values behind `keys`, for explanations
    smooth: Floats  # each number's running level in an ordered stream; otherwise no columns
    time: Floats  # local time, as seconds since a Monday 00:00; NaN where there is none
    partition: Ints
    offset: Ints
    novel: Mask  # False until scored
    faults: Ints  # for each number, why it is NaN; see `encoding`
    runs: Ints  # for each number, how many times in a row it has now repeated
    texts: Words
    vectors: Floats  # every vector field, side by side; NaN where one is missing

    def __len__(self) -> int:
        return len(self.offset)

    def __getitem__(self, which: slice | Ints | Mask) -> "Rows":
        return Rows(*[column[which] for column in astuple(self)])

    @staticmethod
    def join(parts: Sequence["Rows"]) -> "Rows":
        if len(parts) == 1:
            return parts[0]
        return Rows(*map(np.concatenate, zip(*map(astuple, parts), strict=True)))

    def lots(self) -> Keys:
        """A number for each record that looks random but depends only on its place (SplitMix64)."""
        z = self.offset.astype(np.uint64) + (self.partition.astype(np.uint64) << np.uint64(48))
        z = (z + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
        z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        return z ^ (z >> np.uint64(31))

    def sample(self, size: int) -> "Rows":
        """The rows with the lowest lots, in order. Samples of parts join into that of the whole."""
        if len(self) <= size:
            return self
        return self[np.sort(np.argpartition(self.lots(), size)[:size])]
