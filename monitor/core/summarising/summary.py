"""A window's summary: bounded, and the same however the window's records were divided."""

from collections import Counter
from collections.abc import Sequence

import msgspec
import numpy as np

from monitor.core.arrays import Floats, Ints, kernel, picked
from monitor.core.batch import HARMLESS, Batch
from monitor.core.health import Tally
from monitor.core.rows import MISSING, Rows
from monitor.core.schema import Schema

MOST_STRANGE = 256
MOST_UNKNOWN = 200  # records from which the type of a new field is decided
COUNT, MEAN, SQUARES, LOW, HIGH, INVALID = range(6)  # the lines of `Summary.moments`


class Summary(msgspec.Struct, frozen=True):
    records: int  # rejected ones included
    rejected: dict[str, int]
    novel: int
    scored: int
    sample: Rows  # uniform; every test is made on it, so judging costs the same at any rate
    strange: Rows  # a sample of the novel rows
    moments: Floats  # of each number, over all rows
    blanks: Ints  # rows without each category
    offsets: dict[int, tuple[int, int]]  # by partition, the first and the last
    times: tuple[float, float]  # likewise; NaN without time
    unknown: list[Batch] = []  # the first values of fields that the schema lacks
    tally: Tally = Tally()

    @property
    def accepted(self) -> int:
        return self.records - sum(self.rejected.values())

    @property
    def novelty_rate(self) -> float | None:
        return self.novel / self.scored if self.scored else None

    @property
    def refused(self) -> dict[str, int]:
        """The rejections that point to a fault."""
        return {why: n for why, n in self.rejected.items() if why not in HARMLESS}

    def conform(self, old: Schema, new: Schema) -> "Summary":
        numbers, places = old.numbers_in(new), {f.name: j for j, f in enumerate(old.categories)}
        categories = np.array([places.get(field.name, -1) for field in new.categories], int)
        return msgspec.structs.replace(
            self,
            sample=self.sample.conform(old, new),
            strange=self.strange.conform(old, new),
            moments=np.where(numbers < 0, _NOTHING, picked(self.moments, numbers, 0)),
            blanks=picked(self.blanks, categories, self.accepted),
        )


_NOTHING = np.array([[0, 0, 0, np.inf, -np.inf, 0]]).T


def sample_size(schema: Schema) -> int:
    """Segments share the sample, so they get a larger one."""
    return schema.rows_in(500_000, 256, 4096 if schema.segment is None else 8192)


def merge(parts: Sequence[Summary], size: int) -> Summary:
    if len(parts) == 1:
        return parts[0]
    offsets: dict[int, tuple[int, int]] = {}
    for part in parts:
        for partition, (first, last) in part.offsets.items():
            low, high = offsets.get(partition, (first, last))
            offsets[partition] = min(low, first), max(high, last)
    each = np.array([part.moments for part in parts])
    count = each[:, COUNT].sum(axis=0)
    mean = (each[:, COUNT] * each[:, MEAN]).sum(axis=0) / np.maximum(count, 1)
    squares = (each[:, SQUARES] + each[:, COUNT] * (each[:, MEAN] - mean) ** 2).sum(axis=0)
    extremes = each[:, LOW].min(axis=0), each[:, HIGH].max(axis=0)
    times = np.array([part.times for part in parts])
    return Summary(
        records=sum(part.records for part in parts),
        rejected=dict(sum((Counter(part.rejected) for part in parts), Counter[str]())),
        novel=sum(part.novel for part in parts),
        scored=sum(part.scored for part in parts),
        sample=Rows.sample_of([part.sample for part in parts], size),
        strange=Rows.sample_of([part.strange for part in parts], MOST_STRANGE),
        moments=np.array([count, mean, squares, *extremes, each[:, INVALID].sum(axis=0)]),
        blanks=np.sum([part.blanks for part in parts], axis=0),
        offsets=offsets,
        times=(float(np.fmin.reduce(times[:, 0])), float(np.fmax.reduce(times[:, 1]))),
        unknown=first_rows([batch for part in parts for batch in part.unknown]),
        tally=sum((part.tally for part in parts), Tally()),
    )


def first_rows(batches: Sequence[Batch]) -> list[Batch]:
    kept, room = [], MOST_UNKNOWN
    for batch in batches:
        if room > 0:
            kept.append(batch.slice(0, min(room, len(batch))))
            room -= len(batch)
    return kept


@kernel
def moments(numbers: Floats, faults: Ints) -> Floats:
    n, p = numbers.shape
    out = np.zeros((6, p))
    count, mean, squares, low, high, invalid = out[0], out[1], out[2], out[3], out[4], out[5]
    low[:], high[:] = np.inf, -np.inf
    for i in range(n):
        for j in range(p):
            x = numbers[i, j]
            invalid[j] += faults[i, j] > MISSING
            if x == x:
                count[j] += 1
                mean[j] += x
                low[j], high[j] = min(low[j], x), max(high[j], x)
    for j in range(p):
        mean[j] /= max(count[j], 1)
    for i in range(n):
        for j in range(p):
            if numbers[i, j] == numbers[i, j]:
                squares[j] += (numbers[i, j] - mean[j]) ** 2
    return out
