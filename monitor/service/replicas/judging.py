"""One replica's role: merge everyone's reports, give the verdicts and deliver them."""

import time
from contextlib import closing
from copy import deepcopy

from msgspec.structs import replace

from monitor.core.packing import pack
from monitor.core.summarising.summariser import Delta
from monitor.core.summarising.windows import NO_WINDOW
from monitor.delivery.view import DeliveryView
from monitor.kafka.bookmarks import Bookmark
from monitor.kafka.probe import Sighting
from monitor.service.intake import CURRENT_SECONDS
from monitor.service.kafka_source import FRESH_SECONDS, Feed, feeds_of
from monitor.service.loop import Pace
from monitor.service.replicas.messages import Joined, Order, Report, Standing, received, standing_of
from monitor.service.replicas.role import Role
from monitor.service.source import Read
from monitor.service.verdicts import Verdicts

ANSWERS_KEPT = 50
PROBE_PATIENCE = 2  # seconds


class Judging(Role):
    pace = Pace(calm=2, busy=2, share=0.1)  # the other replicas wait on what it has saved
    deliveries = DeliveryView()

    def work(self) -> None:
        shift, streams = self.shift, self.shift.config.streams
        # Each stream has its own place among the reports, so a judge with an older config loses
        # none of those that it does not know.
        self.open([Feed(name, shift.layout.summaries, True) for name in streams], self.saved)
        # Copies, since other threads read the mirror's.
        self._standings = {name: deepcopy(standing_of(shift.mirror, name)) for name in streams}
        self._goals: dict[str, Sighting] = {}
        self._current_at: dict[str, float] = {}
        self._begun = {name for name in self.saved if name.startswith("begun/")}
        self._hurry = False
        self._verdicts = Verdicts(shift.config, self.saved, shift.write)
        self._verdicts.changed |= streams.keys()  # the others wait for a lens under our config
        with closing(self._verdicts):
            self.turn()

    @property
    def urgent(self) -> bool:
        return self._hurry or self._verdicts.urgent

    @property
    def unsaved(self) -> bool:
        return self._verdicts.unsaved

    def take(self, reads: list[Read], now: float, ticking: bool) -> None:
        messages = [
            (read.stream, message)
            for read in reads
            for _, _, message in received(read, Report | Joined | Order)
        ]
        # A report can wake a partition and close windows, so the engine must first be told of
        # every other partition that has woken meanwhile.
        reported = any(isinstance(message, Report) for _, message in messages)
        probe = self.shift.probe
        if reported or ticking:
            self._tick(now, probe.fresh(PROBE_PATIENCE) if reported else probe.sighting)
        for name, message in messages:
            if isinstance(message, Report):
                self._absorb(name, message, now)
            elif isinstance(message, Joined):
                self._verdicts.streams[name].add_outcomes(message.outcomes)
                self._verdicts.note(name, [])
            else:
                self._obey(message, self._standings[name], now)
        if ticking:
            self._verdicts.review(now, self._offsets())

    def checkpoint(self, offsets: dict[str, bytes]) -> None:
        verdicts = self._verdicts
        for name, parts in verdicts.save(time.time(), self._offsets()):
            standing, snapshot = self._standings[name], verdicts.latest[name]
            if name in verdicts.changed:
                standing.time, standing.setup = snapshot.time, self.shift.setups[name]
                parts[f"snapshot/{name}"] = pack(snapshot)
                parts[f"lens/{name}"] = pack(verdicts.streams[name].lens)
            parts[f"standing/{name}"] = pack(standing)
            if (place := f"offset/{name}/{self.shift.layout.summaries}/0") in offsets:
                parts[place] = offsets[place]
            self.write(parts)
        self.commit({"deliveries": pack(verdicts.deliveries()), **self._beginnings()})
        verdicts.checkpointed()
        self._hurry = False

    def show(self) -> None:
        super().show()
        self.deliveries = self._verdicts.deliveries()

    def _absorb(self, name: str, report: Report, now: float) -> None:
        delta = report.delta or Delta()
        if report.setup != self.shift.setups[name]:  # its windows are not ours: only count it
            windows = [(NO_WINDOW, part) for _, part in delta.windows]
            delta = replace(delta, windows=windows, clocks={})
        self._verdicts.note(name, self._verdicts.streams[name].absorb(delta, now))
        self._standings[name].offsets |= report.offsets
        self._hurry |= delta.raw is not None  # its sender is waiting for the lens

    def _tick(self, now: float, sighting: Sighting | None) -> None:
        for name, settings in self.shift.config.streams.items():
            offsets, topic = self._standings[name].offsets, settings.topic or name
            caught_up = dict.fromkeys(offsets, False)
            if sighting and time.monotonic() - sighting.asked < FRESH_SECONDS:
                # Reports are always a moment behind, so a stream is current if it has got to
                # where its topic ended a moment ago.
                goal = self._goals.setdefault(name, sighting)
                if all(_caught_up(goal, topic, offsets).values()):
                    self._goals[name], self._current_at[name] = sighting, goal.asked
                ends = _caught_up(sighting, topic, offsets)
                caught_up = {p: done and not sighting.recovering for p, done in ends.items()}
            current = time.monotonic() - self._current_at.get(name, -1e9) < 2 * CURRENT_SECONDS
            self._verdicts.tick(name, now, caught_up or None, current)

    def _obey(self, order: Order, standing: Standing, now: float) -> None:
        if order.id not in standing.answers and now < order.expires:
            standing.answers[order.id] = self._verdicts.obey(order.command, now)
            standing.answers = dict(list(standing.answers.items())[-ANSWERS_KEPT:])

    def _beginnings(self) -> dict[str, bytes]:
        """Fixes where a new stream starts, once, so that `latest` is the same for every replica."""
        parts: dict[str, bytes] = {}
        sighting = self.shift.probe.sighting
        if not (sighting and self.source and self.source.offsets()):
            return parts  # the judge must first have its own place among the reports
        for feed in feeds_of(self.shift.config.streams):
            marker = f"begun/{feed.stream}/{feed.topic}"
            if marker not in self._begun and feed.topic not in sighting.troubled:
                self._begun.add(marker)
                parts[marker], topic = b"", sighting.topics.get(feed.topic)
                inherited = any(name.startswith(feed.prefix) for name in self.saved)
                if topic and feed.from_latest and not inherited:
                    ends = topic.end.items()
                    parts |= {f"{feed.prefix}{p}": pack(Bookmark(at, topic.id)) for p, at in ends}
        return parts

    def _offsets(self) -> dict[str, dict[int, int]]:
        return {name: standing.offsets for name, standing in self._standings.items()}


def _caught_up(sighting: Sighting, name: str, offsets: dict[int, int]) -> dict[int, bool]:
    topic = sighting.topics.get(name)
    return (
        {p: offsets.get(p, topic.first[p]) >= end for p, end in topic.end.items()} if topic else {}
    )
