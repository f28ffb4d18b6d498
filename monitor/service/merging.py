"""A topic's partitions, merged into the order of event time.

Kafka hands out a megabyte of one partition, then of the next. When catching up, that can be days
of one sensor before a minute of another: a warm-up would see one partition, and the others would
come too late for their windows. So records wait here until no partition can bring earlier ones.
"""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from monitor.core.arrays import Floats, Ints
from monitor.core.batch import Batch
from monitor.core.casts import stacked
from monitor.records import Records, chain, select

MOST_WAITING = 1_500_000  # values, shared between the partitions; a poll may overshoot it
ARRAYS = 5  # values that each record has beside its fields
NEIGHBOURS = 3  # on each side of a record; the median of their times outvotes a wild clock


@dataclass
class _Run:
    """The waiting records of one partition from one poll."""

    records: Records
    batch: Batch
    rows: Ints
    arrived: float
    turn: Floats  # each row's place in the merge: its time, made never to fall

    @property
    def size(self) -> int:
        return len(self.rows) * (self.batch.frame.width + ARRAYS)


class Merger:
    """Keeps each partition's own order, whatever its times say."""

    def __init__(self) -> None:
        self._runs: dict[int, list[_Run]] = {}
        self._reached: dict[int, float] = {}
        self.time = -math.inf  # of the last record released

    def add(self, records: Records, batch: Batch, now: float) -> None:
        for partition in np.unique(batch.partition).tolist():
            rows = np.flatnonzero(batch.partition == partition)
            turn = _turns(batch.time[rows], self._reached.get(partition, -math.inf))
            runs = self._runs.setdefault(partition, [])
            for run in runs:
                np.minimum(run.turn, turn[0], out=run.turn)
            runs.append(_Run(records, batch, rows, now, turn))
            self._reached[partition] = turn[-1]

    def horizon(self, partitions: Iterable[int]) -> float:
        """The time before which these partitions will bring nothing more."""
        return min((self._reached.get(p, -math.inf) for p in partitions), default=math.inf)

    def latest(self, arrived_by: float) -> float:
        """The latest time among the records that have been waiting since a moment."""
        ends = (run.turn[-1] for run in self._all() if run.arrived <= arrived_by)
        return float(max(ends, default=-math.inf))

    def time_after(self, count: int) -> float:
        """The time up to which about so many records are waiting."""
        turns = np.concatenate([[-math.inf], *(run.turn for run in self._all())])
        return float(np.partition(turns, count)[count]) if count < len(turns) else math.inf

    def release(self, limit: float) -> tuple[Records, Batch] | None:
        """Every record up to a time."""
        taken = []
        for partition, runs in list(self._runs.items()):
            for run in runs:
                if count := int(np.searchsorted(run.turn, limit, side="right")):
                    taken.append(replace(run, rows=run.rows[:count], turn=run.turn[:count]))
                    run.rows, run.turn = run.rows[count:], run.turn[count:]
            runs[:] = [run for run in runs if len(run.rows)]
            if not runs:
                del self._runs[partition]
        if not taken:
            return None
        self.time = float(max(run.turn[-1] for run in taken))
        return _merged(taken)

    def waiting(self) -> Counter[int]:
        return Counter({p: sum(len(run.rows) for run in runs) for p, runs in self._runs.items()})

    def first_offsets(self) -> dict[int, int]:
        return {p: int(run.batch.offset[run.rows[0]]) for p, [run, *_] in self._runs.items()}

    def full(self, partitions: int) -> frozenset[int]:
        return frozenset(
            partition
            for partition, runs in self._runs.items()
            if sum(run.size for run in runs) * partitions > MOST_WAITING
        )

    def _all(self) -> Iterable[_Run]:
        return (run for runs in self._runs.values() for run in runs)


def _turns(times: Floats, before: float) -> Floats:
    known = np.where(np.isnan(times), 0, np.arange(1, len(times) + 1))
    times = np.append(before, times)[np.maximum.accumulate(known)]  # no time: the one before
    if np.all(times[1:] >= times[:-1]):
        return times
    around = sliding_window_view(np.pad(times, NEIGHBOURS, "edge"), 2 * NEIGHBOURS + 1)
    medians = np.sort(around, axis=1)[:, NEIGHBOURS]
    return np.minimum.accumulate(medians[::-1])[::-1]


def _merged(runs: list[_Run]) -> tuple[Records, Batch]:
    polls = list({id(run.batch): run for run in runs}.values())
    if len(runs) == 1 and len(runs[0].rows) == len(runs[0].batch):
        return runs[0].records, runs[0].batch
    starts = np.cumsum([0, *(len(poll.batch) for poll in polls)]).tolist()
    start = {id(poll.batch): at for poll, at in zip(polls, starts, strict=False)}
    order = np.argsort(np.concatenate([run.turn for run in runs]), kind="stable")
    rows = np.concatenate([run.rows + start[id(run.batch)] for run in runs])[order]

    place = np.full(starts[-1], -1)
    place[rows] = np.arange(len(rows))
    rejected = {
        int(place[start[id(poll.batch)] + row]): reason
        for poll in polls
        for row, reason in poll.batch.rejected.items()
    }
    rejected.pop(-1, None)
    records = select(chain([poll.records for poll in polls]), rows)
    time = np.concatenate([poll.batch.time for poll in polls])[rows]
    frame = max((poll.batch.frame for poll in polls), key=lambda each: each.width)
    if frame.width:  # a poll of nothing but rejects has no columns, and so no height
        padded = [
            p.batch.frame if p.batch.frame.width else frame.clear(len(p.batch)) for p in polls
        ]
        frame = stacked(padded)[rows]
    return records, Batch(frame, records.partition, records.offset, time, rejected)
