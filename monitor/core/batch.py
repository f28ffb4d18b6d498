"""Decoded records, as columns: what every source hands to the engine."""

import itertools
from collections.abc import Sequence

import msgspec
import numpy as np
import polars as pl

from monitor.core.arrays import Floats, Ints, Mask
from monitor.core.casts import stacked

# Reasons for which a record is left out in the normal course of things.
HARMLESS = frozenset({"tombstone", "deleted", "snapshot"})


class Batch(msgspec.Struct, frozen=True):
    """One row for every input record, in order, rejected ones included.

    `frame` is flat, with dotted names for nested fields. Its columns may differ from batch to
    batch and hold numbers, booleans, text, times or lists of numbers. A column of mixed types is
    text, with each value spelled as JSON would, less the quotes. Absent values are null; NaN and
    infinity stay as they came, to be counted. A frame without columns has any height.
    """

    frame: pl.DataFrame
    partition: Ints
    offset: Ints  # in a file, the record's index
    time: Floats  # event time in epoch seconds; NaN where the stream or the record has none
    rejected: dict[int, str] = {}  # row to reason: one of a few fixed words, fit for a label

    @classmethod
    def of(cls, frame: pl.DataFrame, first: int = 0, time: Floats | None = None) -> "Batch":
        """A frame as the records of a single partition, from offset `first`."""
        n = frame.height
        time = np.full(n, np.nan) if time is None else time
        return cls(frame, np.zeros(n, np.int64), np.arange(first, first + n), time)

    def __len__(self) -> int:
        return len(self.offset)

    @property
    def accepted(self) -> Mask:
        accepted = np.ones(len(self), bool)
        accepted[list(self.rejected)] = False
        return accepted

    def slice(self, start: int, stop: int) -> "Batch":
        return Batch(
            self.frame.slice(start, stop - start),
            self.partition[start:stop],
            self.offset[start:stop],
            self.time[start:stop],
            {row - start: why for row, why in self.rejected.items() if start <= row < stop},
        )


def joined(batches: Sequence[Batch]) -> Batch:
    if len(batches) == 1:
        return batches[0]
    starts = itertools.accumulate(map(len, batches), initial=0)
    return Batch(
        stacked([b.frame if b.frame.width else pl.DataFrame(height=len(b)) for b in batches]),
        np.concatenate([batch.partition for batch in batches]),
        np.concatenate([batch.offset for batch in batches]),
        np.concatenate([batch.time for batch in batches]),
        {
            at + row: why
            for at, b in zip(starts, batches, strict=False)
            for row, why in b.rejected.items()
        },
    )
