"""Every replica's role: summarise its partitions for the judge."""

import math
from functools import partial

import numpy as np
import polars as pl

from monitor.core.alerts import Result
from monitor.core.batch import Batch
from monitor.core.packing import pack, unpack
from monitor.core.summarising.summariser import Lens, Summariser
from monitor.kafka.bookmarks import Bookmark
from monitor.labels.join import keys_of
from monitor.records import Outgoing
from monitor.service.intake import Intake
from monitor.service.kafka_source import Feed, feeds_of
from monitor.service.loop import Pace
from monitor.service.replicas.messages import Entry, addressed, standing_of
from monitor.service.replicas.reports import Reports
from monitor.service.replicas.role import Role, Shift
from monitor.service.replicas.topics import JOIN_PARTITIONS
from monitor.service.source import Read
from monitor.web.status import StreamStatus

REPORT_SECONDS = 0.25
MOST_REPORTS_A_SECOND = 40  # of a stream, from all replicas: the judge is one process


def open_feeds(shift: Shift) -> list[Feed]:
    """Those of the streams whose starting place the judge has fixed, and sees as we do."""
    feeds, mirror = feeds_of(shift.config.streams), shift.mirror
    unready = {it.stream for it in feeds if f"begun/{it.stream}/{it.topic}" not in mirror.parts}
    unready |= {name for name, it in shift.setups.items() if standing_of(mirror, name).setup != it}
    return [Feed(feed.stream, feed.topic) for feed in feeds if feed.stream not in unready]


class Sharing(Role):
    statuses: tuple[StreamStatus, ...] = ()

    def work(self) -> None:
        shift, feeds = self.shift, open_feeds(self.shift)
        source, names = self.open(feeds, self.saved), dict.fromkeys(feed.stream for feed in feeds)
        seconds = max(REPORT_SECONDS, self._fleet() / MOST_REPORTS_A_SECOND)
        self.pace, self._streams = Pace(seconds, seconds, share=0.1), shift.config.streams
        self._intakes = {name: Intake(name, shift.config, source, shift.write) for name in names}
        self._reports = {name: Reports(self._streams[name]) for name in names}
        self._entries: list[Outgoing] = []
        self._lenses: dict[str, Lens] = {}
        self._summarisers = {name: self._restored(name) for name in names}
        try:
            for name, intake in self._intakes.items():
                parts = (self.saved.get(slot) for slot in self._unsent_slots(name))
                unsent = [unpack(part, list[Outgoing]) for part in parts if part]
                intake.forwarder.send([record for each in unsent for record in each])
            self.turn()
        finally:
            for intake in self._intakes.values():
                intake.forwarder.close()

    @property
    def urgent(self) -> bool:
        return any(reports.raw for reports in self._reports.values())

    @property
    def unsaved(self) -> bool:
        return bool(self._entries) or any(reports.waiting for reports in self._reports.values())

    def take(self, reads: list[Read], now: float, ticking: bool) -> None:
        for read in reads:
            self._intakes[read.stream].offer(read, now)
        for name, intake in self._intakes.items():
            self._lenses[name] = self.shift.mirror.get(f"lens/{name}", Lens) or Lens()
            intake.drain(now, self, partial(self._until, name))

    def feed(self, stream: str, batch: Batch, now: float, explain: bool) -> Result:
        settings, lens = self._streams[stream], self._lenses[stream]
        delta, result = self._summarisers[stream].feed(batch, lens, settings, explain)
        self._reports[stream].add(delta, self._intakes[stream].merger.time)
        if settings.labels.topic:
            self._to_join(stream, "predictions", batch)
        return result

    def feed_labels(self, stream: str, batch: Batch) -> None:
        self._to_join(stream, "labels", batch)

    def lens(self, stream: str) -> Lens:
        return self._lenses[stream]

    def checkpoint(self, offsets: dict[str, bytes]) -> None:
        assert self.source
        parts, records, self._entries = dict(offsets), self._entries, []
        for name, intake in self._intakes.items():
            reports, judged = self._reports[name], self.source.progress(name).offsets
            for p in judged if reports.waiting else ():
                parts[self._slot(name, p)] = pack(self._summarisers[name].part(p))
                parts[f"reached/{name}/{p}"] = pack(intake.merger.time)
            unsent = intake.forwarder.unsent
            for slot in self._unsent_slots(name):
                parts[slot], unsent = pack(unsent), []
            sent = [addressed(self.shift.layout.summaries, name, it) for it in reports.take(judged)]
            if sent:
                reports.sent(judged, sum(len(record.value or b"") for record in sent))
            records += sent
        self.commit(parts, records)

    def show(self) -> None:
        super().show()
        self.statuses = tuple(it.status(self.last_progress) for it in self._intakes.values())

    def _fleet(self) -> float:
        """About how many replicas there are, going by this one's share of the partitions."""
        sighting = self.shift.probe.sighting
        topics = {} if sighting is None else sighting.topics
        total = sum(len(it.end) for name, it in topics.items() if name != self.shift.layout.state)
        return total / len(self.shift.turn.partitions)

    def _until(self, stream: str) -> float:
        """The others' pace is in the state: where they are, and whether that is the end."""
        mirror, topic, sighting = self.shift.mirror, self._topic(stream), self.shift.probe.sighting
        if not sighting or topic not in sighting.topics:
            return -math.inf
        ends, mine, others = sighting.topics[topic].end, self._partitions(topic), math.inf
        for p in ends.keys() - mine:
            mark = mirror.get(f"offset/{stream}/{topic}/{p}", Bookmark)
            if (mark.offset if mark else sighting.topics[topic].first[p]) < ends[p]:
                reached = mirror.get(f"reached/{stream}/{p}", float)
                others = min(others, -math.inf if reached is None else reached)
        merger, schema = self._intakes[stream].merger, self._lenses[stream].schema
        share, judged = len(mine) / len(ends), standing_of(mirror, stream).offsets
        return self._reports[stream].until(merger, schema, others, share, judged)

    def _to_join(self, stream: str, side: str, batch: Batch) -> None:
        """A prediction and its label meet in the partition of their id."""
        it, time = self._streams[stream], standing_of(self.shift.mirror, stream).time
        names = (it.id, it.prediction, it.label, it.model_version, it.time)
        frame = batch.frame.select(name for name in names if name and name in batch.frame)
        frame = frame if frame.width else pl.DataFrame(height=len(batch))
        places = (keys_of(frame, it).fill_null(0) % JOIN_PARTITIONS).to_numpy()
        for p in np.unique(places).tolist():
            rows = np.flatnonzero(places == p)
            rejected = np.flatnonzero(~batch.accepted[rows]).tolist()
            why = {row: batch.rejected[int(rows[row])] for row in rejected}
            part = Batch(
                frame[rows], batch.partition[rows], batch.offset[rows], batch.time[rows], why
            )
            entry = (
                Entry(time, predictions=part) if side == "predictions" else Entry(time, labels=part)
            )
            self._entries.append(addressed(self.shift.layout.labels, stream, entry, p))

    def _topic(self, stream: str) -> str:
        return self._streams[stream].topic or stream

    def _partitions(self, topic: str | None) -> list[int]:
        return sorted(p for name, p in self.shift.turn.partitions if name == topic)

    def _slot(self, stream: str, partition: int) -> str:
        return f"summariser/{stream}/{self.shift.setups[stream]}/{partition}"

    def _restored(self, stream: str) -> Summariser:
        parts = (
            self.saved.get(self._slot(stream, p)) for p in self._partitions(self._topic(stream))
        )
        return Summariser.join([unpack(part, Summariser) for part in parts if part])

    def _unsent_slots(self, stream: str) -> list[str]:
        """Unsent records are saved under any one partition, and go to its next owner."""
        topics = (self._topic(stream), self._streams[stream].labels.topic)
        slots = [
            f"unsent/{stream}/{topic}/{p}" for topic in topics for p in self._partitions(topic)
        ]
        inherits = (topics[0], 0) in self.shift.turn.partitions  # from a single process
        return [*slots, f"unsent/{stream}"] if inherits else slots
