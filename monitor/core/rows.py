"""Records as arrays, in the shape that a schema gives them."""

import itertools
from collections.abc import Sequence

import msgspec
import numpy as np
from msgspec.structs import astuple

from monitor.core.arrays import Floats, Ints, Keys, Mask, Words, kernel, picked
from monitor.core.schema import Field, Schema

# Why a number is NaN. 0 is a valid number.
MISSING, WRONG_TYPE, IMPOSSIBLE, OUT_OF_RANGE = 1, 2, 3, 4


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
    faults: Ints  # for each number, why it is NaN
    runs: Ints  # for each number, how many times in a row it has now repeated
    texts: Words
    vectors: Floats  # every vector field, side by side; NaN where one is missing

    def __len__(self) -> int:
        return len(self.offset)

    def __getitem__(self, which: slice | Ints | Mask) -> "Rows":
        if isinstance(which, slice):
            return Rows(*[column[which] for column in astuple(self)])
        places = np.flatnonzero(which) if which.dtype == bool else which
        return Rows(*[column.take(places, axis=0) for column in astuple(self)])  # quicker than []

    def copy(self) -> "Rows":
        """A slice keeps its whole batch alive; its copy does not."""
        return Rows(*[column.copy() for column in astuple(self)])

    @staticmethod
    def join(parts: Sequence["Rows"]) -> "Rows":
        if len(parts) == 1:
            return parts[0]
        return Rows(*map(np.concatenate, zip(*map(astuple, parts), strict=True)))

    def blocks(self, schema: Schema) -> list[Floats]:
        """`vectors`, field by field."""
        ends = itertools.accumulate(field.width for field in schema.vectors)
        return [self.vectors[:, e - f.width : e] for f, e in zip(schema.vectors, ends, strict=True)]

    def present(self, schema: Schema) -> Mask:
        """Whether each watched field has a usable value."""
        texts = np.not_equal(self.texts, np.array(None))
        vectors = [~np.isnan(block[:, :1]) for block in self.blocks(schema)]
        return np.hstack([~np.isnan(self.numbers), self.keys != 0, texts, *vectors])

    def conform(self, old: Schema, new: Schema) -> "Rows":
        """The same records under another schema. The fields that it adds are missing."""
        if old is new:
            return self

        def places(before: Sequence[Field], after: Sequence[Field]) -> Ints:
            cells = [(field.name, k) for field in before for k in range(field.width)]
            place = {cell: j for j, cell in enumerate(cells)}
            return np.array(
                [place.get((f.name, k), -1) for f in after for k in range(f.width)], int
            )

        numbers, categories = (
            places(old.numbers, new.numbers),
            places(old.categories, new.categories),
        )
        return msgspec.structs.replace(
            self,
            numbers=picked(self.numbers, numbers, np.nan),
            smooth=picked(self.smooth, numbers, np.nan) if new.ordered else self.smooth,
            faults=picked(self.faults, numbers, MISSING),
            runs=picked(self.runs, numbers, 0),
            keys=picked(self.keys, categories, 0),
            words=picked(self.words, categories, None),
            texts=picked(self.texts, places(old.texts, new.texts), None),
            vectors=picked(self.vectors, places(old.vectors, new.vectors), np.nan),
        )

    def lots(self) -> Keys:
        """A number for each record that looks random but depends only on its place (SplitMix64)."""
        return _lots(self.partition, self.offset)

    def sample(self, size: int) -> "Rows":
        return Rows.sample_of([self], size)

    @staticmethod
    def sample_of(parts: Sequence["Rows"], size: int) -> "Rows":
        """The rows with the lowest lots, in order. Samples of parts give that of the whole."""
        if sum(map(len, parts)) <= size:
            return Rows.join(parts)
        lots = np.concatenate([part.lots() for part in parts])
        chosen = np.zeros(len(lots), bool)
        chosen[np.argpartition(lots, size)[:size]] = True
        ends = itertools.accumulate(map(len, parts))
        return Rows.join([p[chosen[e - len(p) : e]] for p, e in zip(parts, ends, strict=True)])


@kernel
def _lots(partition: Ints, offset: Ints) -> Keys:
    lots = np.empty(len(offset), np.uint64)
    for i in range(len(lots)):
        z = np.uint64(offset[i]) + (np.uint64(partition[i]) << np.uint64(48))
        z = (z + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
        z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        lots[i] = z ^ (z >> np.uint64(31))
    return lots
