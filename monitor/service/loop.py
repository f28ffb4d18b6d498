"""The one loop: poll, work, checkpoint. One process runs it once; a replica, once for each role."""

import threading
import time
from typing import NamedTuple, Protocol

from monitor.service.source import Read, Source

POLL_SECONDS = 0.2
TICK_SECONDS = 0.5
BUSY_RECORDS = 1000
DRAINED_SHARE = 0.2  # of the time, that may go to a checkpoint once a burst has been read
LONGEST_SECONDS = 30.0  # between checkpoints, however costly they are


class Pace(NamedTuple):
    """The time between checkpoints, unless one is urgent."""

    calm: float  # a trickle of records is cheap to read again, and not worth a disk's wear
    busy: float
    share: float  # the most of the loop's time that may go to them


class Work(Protocol):
    @property
    def urgent(self) -> bool:
        """Someone is waiting for the next checkpoint."""

    @property
    def unsaved(self) -> bool: ...

    def take(self, reads: list[Read], now: float, ticking: bool) -> None:
        """Called at least every `POLL_SECONDS`, also when there is nothing to read."""

    def checkpoint(self, offsets: dict[str, bytes]) -> None:
        """Make the work durable together with these parts, and only then let it be known."""

    def show(self) -> None: ...


def loop(source: Source, work: Work, pace: Pace, stop: threading.Event) -> None:
    """Until `stop` is set. What happened since the last checkpoint is left to the caller."""
    next_tick = saved_at = cost = 0.0
    records = before = 0  # `before` makes the tail of a burst as prompt as the rest
    reached = False
    while not stop.is_set():
        reads = source.poll(POLL_SECONDS)
        records += sum(len(read.records.offset) for read in reads)
        if ticking := time.monotonic() >= next_tick:
            next_tick = time.monotonic() + TICK_SECONDS
        work.take(reads, time.time(), ticking)

        began = time.monotonic()
        waited, lately = began - saved_at, max(records, before)
        least = pace.busy if lately >= BUSY_RECORDS else pace.calm
        drained = not reads and lately >= BUSY_RECORDS * waited
        share = max(pace.share, DRAINED_SHARE * drained)
        due = waited >= min(max(least, cost / share), LONGEST_SECONDS)
        # On first reaching the broker, `start: latest` has fixed a place that must not be lost.
        first, reached = source.reachable and not reached, reached or source.reachable
        if first or work.urgent or (due and (work.unsaved or (ticking and source.unsaved()))):
            work.checkpoint(source.unsaved())
            source.checkpointed()
            saved_at = time.monotonic()
            cost, before, records = saved_at - began, records, 0
        elif not ticking:
            continue
        work.show()
