"""One stream's way from the source to the engine: decode, merge the partitions, or wait."""

import logging
import math
from collections import deque
from collections.abc import Iterator

from monitor.config.formats import RegistrySettings
from monitor.config.stream import StreamSettings
from monitor.core.batch import Batch
from monitor.decoding import Decoder, Paused
from monitor.labels import label_settings
from monitor.records import Records
from monitor.service.merging import Merger
from monitor.service.source import Backlog, Read, Source
from monitor.web.status import StreamStatus

log = logging.getLogger(__name__)

RETRY_SECONDS = 5  # between attempts on a registry that is down
EVERY_PARTITION = range(2**31)


class Intake:
    def __init__(
        self, name: str, settings: StreamSettings, registry: RegistrySettings | None, source: Source
    ) -> None:
        self.name, self._source, self._topic = name, source, settings.topic or name
        self._decoders = {self._topic: Decoder(settings, registry)}
        if settings.labels.topic:
            self._decoders[settings.labels.topic] = Decoder(label_settings(settings), registry)
        self._undecoded: deque[Read] = deque()
        self._merger = Merger()
        self._outage: str | None = None
        self._retry_at = 0.0
        self._paused: str | None = None
        self._last_record: float | None = None

    def offer(self, read: Read, now: float) -> None:
        self._undecoded.append(read)
        if read.topic == self._topic:
            self._last_record = now

    def take(
        self, now: float, blocked: str | None = None, until: float = math.inf
    ) -> Iterator[tuple[str, Records, Batch]]:
        """What is ready, by topic: any labels, and then at most one batch of the stream's own.

        Nothing is while `blocked` gives a reason, and no record whose time is after `until`.
        """
        if not (self._undecoded or self._merger.waiting() or self._paused or blocked):
            return
        if not blocked and now >= self._retry_at:
            yield from self._decode(now)
        progress = self._source.progress(self.name)
        if not blocked and not self._outage:
            lag = progress.lag
            unfinished = progress.offsets if lag is None else [p for p in lag if lag[p]]
            if released := self._merger.release(unfinished, until):
                yield self._topic, *released
        self._pause(blocked or self._outage)
        for topic in self._decoders:
            self._source.hold(self.name, topic, self._backlog(topic, len(progress.offsets)))

    def caught_up(self) -> dict[int, bool] | None:
        """By partition. None while silence would prove nothing: unreachable, or paused."""
        lag = self._lag()
        return None if lag is None or self._paused else {p: not n for p, n in lag.items()}

    def status(self) -> StreamStatus:
        progress, lag = self._source.progress(self.name), self._lag()
        return StreamStatus(
            name=self.name,
            lag=None if lag is None else sum(lag.values()),
            partitions=len(progress.offsets),
            caught_up=lag is not None and not self._paused and not any(lag.values()),
            paused=self._paused or progress.paused,
            last_record=self._last_record,
            offset_jumps=progress.jumps,
        )

    def _decode(self, now: float) -> Iterator[tuple[str, Records, Batch]]:
        while self._undecoded:
            _, topic, records = self._undecoded[0]
            try:
                batch = self._decoders[topic].decode(records)
            except Paused as outage:
                self._outage, self._retry_at = str(outage), now + RETRY_SECONDS
                return
            self._undecoded.popleft()
            self._outage = None
            if topic == self._topic:
                self._merger.add(records, batch)
            else:
                yield topic, records, batch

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
            offsets |= self._merger.first_offsets()
        full = self._merger.full(partitions) if topic == self._topic else ()
        return Backlog(offsets, EVERY_PARTITION if self._paused else full)

    def _lag(self) -> dict[int, int] | None:
        lag = self._source.progress(self.name).lag
        if lag is None:
            return None
        waiting = self._merger.waiting()
        for read in self._undecoded:
            waiting.update(read.records.partition.tolist() if read.topic == self._topic else ())
        return {p: unread + waiting[p] for p, unread in lag.items()}
