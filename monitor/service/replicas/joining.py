"""The role that pairs predictions with late labels, for some partitions of the labels topic."""

import sqlite3
from collections.abc import Mapping
from dataclasses import dataclass, field

from monitor.core.health import Outcomes
from monitor.core.packing import unpack
from monitor.kafka.bookmarks import Bookmark
from monitor.kafka.client import Producer
from monitor.labels import LabelJoin
from monitor.labels.store import Store
from monitor.records import Outgoing
from monitor.service.kafka_source import Feed
from monitor.service.loop import Pace
from monitor.service.replicas.messages import Entry, Joined, addressed, received
from monitor.service.replicas.role import Role, Shift
from monitor.service.source import Read


class Cache:
    """The pending rows, on scratch disk. It outlives a shift, and is rebuilt from the topic."""

    def __init__(self) -> None:
        # SQLite keeps a database without a name in a temporary file, and removes it itself.
        self.db = sqlite3.connect("", check_same_thread=False)
        self.offsets: dict[str, bytes] = {}  # what the committed rows cover


@dataclass
class _Table:
    """Stands in for the stream, which is on the judge's replica."""

    name: str
    time: float | None = None
    outcomes: list[Outcomes] = field(default_factory=list)

    def add_outcomes(self, outcomes: Outcomes) -> None:
        self.outcomes.append(outcomes)


class Joining(Role):
    pace = Pace(calm=1, busy=1, share=0.2)

    def __init__(self, shift: Shift, producer: Producer, cache: Cache) -> None:
        super().__init__(shift, producer)
        self._cache = cache
        self._joined: list[Outgoing] = []

    def work(self) -> None:
        streams = [name for name, it in self.shift.config.streams.items() if it.labels.topic]
        self.open([Feed(name, self.shift.layout.labels) for name in streams], self._cache.offsets)
        try:
            self.turn()
        finally:
            self._cache.db.rollback()

    def take(self, reads: list[Read], now: float, ticking: bool) -> None:
        for read in reads:
            settings = self.shift.config.streams[read.stream]
            for p, offset, entry in received(read, Entry):
                table = _Table(f"{read.stream}/{p}", entry.time)
                join = LabelJoin(self._cache.db, table, settings)
                if entry.predictions:
                    join.predictions(entry.predictions)
                if entry.labels:
                    join.labels(entry.labels)
                if entry.pending is not None:
                    Store(self._cache.db, table.name).write(entry.pending)
                # What comes before the saved offset only rebuilds the cache: the judge has it.
                if offset >= _offset(self.saved, f"offset/{read.stream}/{read.topic}/{p}"):
                    summaries = self.shift.layout.summaries
                    self._joined += [
                        addressed(summaries, read.stream, Joined(it)) for it in table.outcomes
                    ]

    def checkpoint(self, offsets: dict[str, bytes]) -> None:
        ahead = {n: it for n, it in offsets.items() if _offset(offsets, n) > _offset(self.saved, n)}
        self.commit(ahead, self._joined)
        self._joined = []
        self._cache.db.commit()
        self._cache.offsets |= offsets


def _offset(parts: Mapping[str, bytes], name: str) -> int:
    return unpack(parts[name], Bookmark).offset if name in parts else 0
