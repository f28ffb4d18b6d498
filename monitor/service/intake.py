"""One stream's way through the loop: decode, merge the partitions, feed, and pass records on."""

import dataclasses
import logging
import math
from collections import deque
from collections.abc import Callable
from typing import Protocol

from msgspec.structs import replace

from monitor import outliers
from monitor.config.root import Config
from monitor.core.alerts import Result
from monitor.core.batch import Batch
from monitor.core.summarising.summariser import Lens
from monitor.decoding import Decoder, Paused, dead_letters
from monitor.labels import label_settings
from monitor.records import Outgoing
from monitor.service.forwarding import Forwarder, Write
from monitor.service.merging import Merger
from monitor.service.source import Backlog, Progress, Read, Source
from monitor.web.status import StreamStatus

log = logging.getLogger(__name__)

RETRY_SECONDS = 5  # between attempts on a registry that is down
GRACE_SECONDS = 0.3  # for the other partitions' part of a burst to arrive
CURRENT_SECONDS = 5
EVERY_PARTITION = range(2**31)


class Engine(Protocol):
    def feed(self, stream: str, batch: Batch, now: float, explain: bool) -> Result: ...
    def feed_labels(self, stream: str, batch: Batch) -> None: ...
    def lens(self, stream: str) -> Lens: ...


class Intake:
    def __init__(self, name: str, config: Config, source: Source, write: Write) -> None:
        self.name, self.forwarder, self.merger = name, Forwarder(write), Merger()
        self._settings = settings = config.streams[name]
        self._source, self._topic = source, settings.topic or name
        self._decoders = {self._topic: Decoder(settings, config.schema_registry)}
        if labels := settings.labels.topic:
            self._decoders[labels] = Decoder(label_settings(settings), config.schema_registry)
        self._routed = bool(settings.outliers.topic or settings.outliers.cleaned_topic)
        self._undecoded: deque[Read] = deque()
        self._outage: str | None = None
        self._paused: str | None = None
        self._last_record: float | None = None
        self._retry_at = self._at_end = 0.0

    def offer(self, read: Read, now: float) -> None:
        self._undecoded.append(read)
        if read.topic == self._topic:
            self._last_record = now

    def drain(
        self,
        now: float,
        engine: Engine,
        until: Callable[[], float] = lambda: math.inf,
    ) -> None:
        """Feeds the engine what is ready, up to the event time that `until` allows."""
        blocked = self.forwarder.blocked
        if not (self._undecoded or self.merger.waiting() or self._paused or blocked):
            return
        outgoing = self._decode(now, engine) if not blocked and now >= self._retry_at else []
        self._pause(blocked or self._outage)
        progress = self._source.progress(self.name)
        limit = min(self._limit(progress, now), until())
        if not self._paused and (released := self.merger.release(limit)):
            records, batch = released
            result = engine.feed(self.name, batch, now, explain=self._routed)
            if self._routed:
                lens, read = engine.lens(self.name), self._decoders[self._topic].read
                outgoing += outliers.route(self._settings, records, batch, result, lens, read)
        for topic in self._decoders:
            self._source.hold(self.name, topic, self._backlog(topic, len(progress.offsets)))
        self.forwarder.send(outgoing)

    def standing(self, now: float) -> tuple[dict[int, bool] | None, bool]:
        """Which partitions are caught up, and whether the stream is current. The first is None
        while silence would prove nothing: the broker is unreachable, or the stream paused."""
        progress, settled = self._source.progress(self.name), not self._source.recovering
        lag = None if self._paused else self._lag(progress)
        caught_up = None if lag is None else {p: settled and not n for p, n in lag.items()}
        return caught_up, self._is_current(progress, now)

    def status(self, now: float) -> StreamStatus:
        progress = self._source.progress(self.name)
        lag = self._lag(progress)
        return StreamStatus(
            name=self.name,
            lag=None if lag is None else sum(lag.values()),
            partitions=len(progress.offsets),
            caught_up=self._is_current(progress, now),
            paused=self._paused or progress.paused,
            last_record=self._last_record,
            offset_jumps=progress.jumps,
        )

    def _is_current(self, progress: Progress, now: float) -> bool:
        """Whether it was at the end of its topic a moment ago. A busy stream never stays there."""
        if progress.lag is not None and not self._paused and not any(progress.lag.values()):
            self._at_end = now
        return now - self._at_end < CURRENT_SECONDS

    def _decode(self, now: float, engine: Engine) -> list[Outgoing]:
        """Returns the dead letters. Labels need no merging, and are fed at once."""
        letters: list[Outgoing] = []
        while self._undecoded:
            _, topic, records = self._undecoded[0]
            try:
                batch = self._decoders[topic].decode(records)
            except Paused as outage:
                self._outage, self._retry_at = str(outage), now + RETRY_SECONDS
                break
            self._undecoded.popleft()
            self._outage = None
            letters += dead_letters(replace(self._settings, topic=topic), records, batch)
            if topic != self._topic:
                engine.feed_labels(self.name, batch)
            elif self._routed:
                self.merger.add(records, batch, now)
            else:  # the bytes are most of the memory, and nothing more needs them
                bare = dataclasses.replace(records, values=(), keys=(), headers=())
                self.merger.add(bare, batch, now)
        return letters

    def _limit(self, progress: Progress, now: float) -> float:
        """The time up to which no partition is expected to bring anything more."""
        if progress.lag is None:
            return -math.inf
        if behind := [p for p, lag in progress.lag.items() if lag]:
            return self.merger.horizon(behind)
        # The lag is a moment old, and knows nothing of a burst that has only just begun.
        certain = self.merger.horizon(progress.offsets)
        return max(certain, self.merger.latest(arrived_by=now - GRACE_SECONDS))

    def _pause(self, reason: str | None) -> None:
        if reason and reason != self._paused:
            log.error("%s is paused: %s", self.name, reason)
        elif self._paused and not reason:
            log.info("%s goes on", self.name)
        self._paused = reason

    def _backlog(self, topic: str, partitions: int) -> Backlog:
        offsets: dict[int, int] = {}
        for _, _, records in (read for read in reversed(self._undecoded) if read.topic == topic):
            offsets.update(
                zip(records.partition[::-1].tolist(), records.offset[::-1].tolist(), strict=True)
            )
        if topic == self._topic:
            offsets |= self.merger.first_offsets()
        full = self.merger.full(partitions) if topic == self._topic else ()
        return Backlog(offsets, EVERY_PARTITION if self._paused else full)

    def _lag(self, progress: Progress) -> dict[int, int] | None:
        """With the records that are read but not judged."""
        if (lag := progress.lag) is None:
            return None
        waiting = self.merger.waiting()
        for read in self._undecoded:
            waiting.update(read.records.partition.tolist() if read.topic == self._topic else ())
        return {p: unread + waiting[p] for p, unread in lag.items()}
