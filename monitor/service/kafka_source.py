"""The streams' topics as the loop's source. Offsets come from the checkpoint, never from Kafka."""

import logging
import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from msgspec.structs import replace

from monitor.config.stream import StreamSettings
from monitor.core.packing import pack, unpack
from monitor.kafka.bookmarks import Bookmark, unread
from monitor.kafka.client import Client, Consumer, Fault, Offsets, OutOfRange, Partition, Topic
from monitor.kafka.probe import Probe, Sighting
from monitor.records import Records
from monitor.service.source import Backlog, Progress, Read, Source

log = logging.getLogger(__name__)

FRESH_SECONDS = 5  # an older sighting says nothing about the lag
STALL_SECONDS = 30
# A batch costs about the same for one record as for a thousand, so a trickle is let gather.
GATHER_SECONDS, GATHER_RECORDS = 0.1, 2000


@dataclass
class Feed:
    """One stream's reading of one topic."""

    stream: str
    topic: str
    from_latest: bool = False
    marks: dict[int, Bookmark] = field(default_factory=dict)
    saved: dict[int, Bookmark] = field(default_factory=dict)
    backlog: Backlog = field(default_factory=lambda: Backlog({}, ()))
    paused: str | None = None  # why the topic cannot be read

    @property
    def prefix(self) -> str:
        return f"offset/{self.stream}/{self.topic}/"

    def wanted(self) -> dict[int, int]:
        idle = self.marks if self.paused else self.backlog.full
        return {p: mark.offset for p, mark in self.marks.items() if p not in idle}

    def judged(self) -> dict[int, int]:
        behind = self.backlog.offsets
        return {p: min(mark.offset, behind.get(p, mark.offset)) for p, mark in self.marks.items()}

    def unsaved(self) -> dict[int, Bookmark]:
        judged = self.judged()
        marks = {p: replace(mark, offset=judged[p]) for p, mark in self.marks.items()}
        return {p: mark for p, mark in marks.items() if mark != self.saved.get(p)}


def feeds_of(streams: Mapping[str, StreamSettings]) -> list[Feed]:
    return [
        Feed(name, topic, from_latest=settings.start == "latest")
        for name, settings in streams.items()
        for topic in (settings.topic, settings.labels.topic)
        if topic
    ]


class KafkaSource(Source):
    def __init__(
        self,
        client: Client,
        probe: Probe,
        feeds: Collection[Feed],
        saved: Mapping[str, bytes],
        only: Collection[Partition] | None = None,
    ) -> None:
        """A stream's first feed is its own topic. `only` is a replica's share of the partitions."""
        self._client, self._probe, self._only = client, probe, only
        self._feeds = {(feed.stream, feed.topic): feed for feed in feeds}
        self._by_stream: dict[str, list[Feed]] = {}
        places = [name for name in saved if name.startswith("offset/")]
        for feed in feeds:
            self._by_stream.setdefault(feed.stream, []).append(feed)
            for name in filter(lambda name: name.startswith(feed.prefix), places):
                feed.from_latest, partition = False, int(name.removeprefix(feed.prefix))
                if self._is_mine(feed.topic, partition):
                    feed.saved[partition] = unpack(saved[name], Bookmark)
            feed.marks = {p: replace(mark) for p, mark in feed.saved.items()}
        self._consumer: Consumer | None = None
        self._followed: Sighting | None = None
        self._failed = 0.0  # when the consumer last did; it is rebuilt after the next sighting
        self._out_of_range = False
        self._moved = time.monotonic()
        self._gather_until = 0.0
        self.reachable = False
        self.saved_offsets: Offsets = {}  # any thread may read them

    def poll(self, timeout: float) -> list[Read]:
        if self._probe.fatal:
            raise self._probe.fatal
        sighting = self._probe.sighting
        self.reachable = sighting is not None
        self.recovering = sighting is None or sighting.recovering
        if sighting and sighting is not self._followed and sighting.asked > self._failed:
            self._follow(sighting)
        if not self._followed:
            time.sleep(min(timeout, GATHER_SECONDS))
            return []
        time.sleep(max(0, self._gather_until - time.monotonic()))
        try:
            return self._read(timeout)
        except Fault as fault:
            self._out_of_range = isinstance(fault, OutOfRange)
            if not self._out_of_range and self.problem != (problem := f"cannot read: {fault}"):
                self.problem = problem
                log.error("%s; trying again", problem)
            self.close()
            self._followed, self._failed = None, time.monotonic()
            return []

    def progress(self, stream: str) -> Progress:
        feeds = self._by_stream[stream]
        feed = feeds[0]
        lag, followed = None, self._followed if self.reachable else None
        if followed and time.monotonic() - followed.asked < FRESH_SECONDS and not feed.paused:
            ends = followed.topics[feed.topic].end
            lag = {p: max(0, ends.get(p, 0) - mark.offset) for p, mark in feed.marks.items()}
        paused = next((it.paused for it in feeds if it.paused), None)
        jumps = sum(mark.jumps for each in feeds for mark in each.marks.values())
        return Progress(lag, feed.judged(), paused, jumps)

    def hold(self, stream: str, topic: str, backlog: Backlog) -> None:
        self._feeds[stream, topic].backlog = backlog

    def unsaved(self) -> dict[str, bytes]:
        return {
            f"{feed.prefix}{p}": pack(mark)
            for feed in self._feeds.values()
            for p, mark in feed.unsaved().items()
        }

    def checkpointed(self) -> None:
        for feed in self._feeds.values():
            feed.saved |= feed.unsaved()
        self.saved_offsets = self.offsets()

    def offsets(self) -> dict[Partition, int]:
        """Up to where every stream has judged each partition."""
        return self._least({key: feed.judged() for key, feed in self._feeds.items()})

    def close(self) -> None:
        """The consumer, with whatever it has fetched ahead. The next `poll` opens another."""
        if self._consumer:
            self._consumer.close()
            self._consumer = None

    def _read(self, timeout: float) -> list[Read]:
        began = time.monotonic()
        if not self._consumer:
            self._consumer, self._moved = self._client.consumer(), began
        wanted = {key: feed.wanted() for key, feed in self._feeds.items()}
        before = self._least(wanted)
        if before != self._consumer.positions():
            self._consumer.assign(before)
        polled: dict[str, Records] = self._consumer.poll(timeout)
        after, reads = self._consumer.positions(), []
        for (stream, topic), offsets in wanted.items():
            if topic in polled and len((records := unread(polled[topic], offsets)).offset):
                reads.append(Read(stream, topic, records))
            for p, offset in offsets.items():
                self._feeds[stream, topic].marks[p].offset = max(offset, after[topic, p])
        behind = any(self._end(place) > offset for place, offset in after.items())
        if after != before or not behind:
            self._moved, self.problem = time.monotonic(), None
        elif began - self._moved > STALL_SECONDS:
            raise Fault(f"nothing has arrived for {STALL_SECONDS} s, though records are waiting")
        if not behind and sum(len(each.offset) for each in polled.values()) < GATHER_RECORDS:
            self._gather_until = began + GATHER_SECONDS
        return reads

    def _end(self, place: Partition) -> int:
        assert self._followed
        return self._followed.topics[place[0]].end.get(place[1], 0)

    def _follow(self, sighting: Sighting) -> None:
        for feed in self._feeds.values():
            paused = sighting.troubled.get(feed.topic)
            if topic := sighting.topics.get(feed.topic):
                self._follow_topic(feed, topic)
            if not paused:  # whatever appears from now on is new, and is read from its start
                feed.from_latest = False
                paused = None if topic else f"the topic {feed.topic} does not exist"
            if paused and paused != feed.paused:
                log.error("%s: %s; waiting", feed.stream, paused)
            feed.paused = paused
        self._followed, self._out_of_range = sighting, False

    def _follow_topic(self, feed: Feed, topic: Topic) -> None:
        for p in feed.marks.keys() - topic.end.keys():
            if feed.marks[p].topic_id != topic.id:  # recreated with fewer partitions
                del feed.marks[p]
        for p in topic.end:
            if p in feed.marks:
                if event := feed.marks[p].follow(topic, p, self._out_of_range):
                    log.error("%s: %s, partition %d: %s", feed.stream, feed.topic, p, event)
                    self.close()
            elif self._is_mine(feed.topic, p):
                start = topic.end[p] if feed.from_latest else topic.first[p]
                feed.marks[p] = Bookmark(start, topic.id)

    def _is_mine(self, topic: str, partition: int) -> bool:
        return self._only is None or (topic, partition) in self._only

    @staticmethod
    def _least(by_feed: Mapping[tuple[str, str], Mapping[int, int]]) -> dict[Partition, int]:
        least: dict[Partition, int] = {}
        for (_, topic), offsets in by_feed.items():
            for p, offset in offsets.items():
                least[topic, p] = min(offset, least.get((topic, p), offset))
        return least
