"""A stream's baseline: the gauge that reads its windows, and the trackers of the stream and of its
segments."""

from collections.abc import Collection, Sequence
from functools import cached_property

import msgspec
import numpy as np

from monitor.config.stream import StreamSettings
from monitor.core.arrays import Floats, Ints, Mask, Words
from monitor.core.drift import numbers
from monitor.core.drift.channels import Reading, Rules, read
from monitor.core.drift.gauge import LONG_MEMORY, Gauge
from monitor.core.drift.leaps import Leaps
from monitor.core.drift.tracker import Alarm, Tracker
from monitor.core.drift.whole import NOVELTY, WHOLE, novel_run, read_whole
from monitor.core.judging.recent import rows_of
from monitor.core.judging.segments import Segments
from monitor.core.rows import Rows
from monitor.core.schema import Schema
from monitor.core.summarising.windows import Window

GROSS = 0.7  # the effect of a fault that does not wait for its window to close
SOME = 0.2  # a share of faulty records too small for that
WANDERING = 0.5  # of the reference's variance
NEGLIGIBLE = 0.005  # the share of a window that cannot move its reading


class Baseline(msgspec.Struct, dict=True):
    gauge: Gauge
    tracker: Tracker  # of the gauge's channels, then of the whole window's
    segments: Segments | None = None
    leaps: Leaps | None = None

    @classmethod
    def of(cls, windows: Sequence[Window], schema: Schema, settings: StreamSettings) -> "Baseline":
        """A baseline with a gauge made from these windows. It has not learned them yet."""
        new = cls(Gauge(schema), Tracker.of([]))
        if schema.segment is not None:
            new.segments = Segments.of(rows_of(windows), schema, settings.max_segments)
        new._make([field.name for field in schema.watched], windows)
        return new

    def learn(self, window: Window, settings: StreamSettings, own: bool = False) -> None:
        """Take a window of the warm-up. `own`: the gauge was made from it."""
        rules, rows = Rules.of(settings), window.summary.sample
        self._admit(rows, settings, own)
        judged, group = self.judged(rows, own)
        values = self.gauge.measure(judged, own=own, remember=True)
        self.tracker.learn(self._reading(values, window), window.local, rules)
        if self.leaps:
            self.leaps.follow(values, judged.time)
        if self.segments and self.segments.gather(values, group, self.gauge, self.drift_of(())):
            self.segments.learn(window.local, rules)

    def expect_novelty(self, novel: Mask, settings: StreamSettings) -> None:
        """Take the usual rate from a sample of a warm-up whose windows were not scored."""
        self.tracker.past.file(Rules.of(settings))
        channel = self.tracker.channels.index(NOVELTY)
        self.tracker.past.backfill(channel, novel, self.gauge.memory)

    def refit(self, settings: StreamSettings) -> None:
        for tracker in self._trackers:
            tracker.refit(Rules.of(settings))

    def step(
        self, window: Window, settings: StreamSettings, broken: set[str], calm: bool, apart: bool
    ) -> Reading:
        """Judge a window, except for the drift of fields that are known to be broken.
        With `apart`, novel records are an incident of their own, and are left out."""
        rules, rows, masked = Rules.of(settings), window.summary.sample, self.drift_of(broken)
        self._admit(rows, settings)
        judged, group = self.judged(rows[~rows.novel] if apart else rows)
        values = self.gauge.measure(judged, remember=True, calm=calm)
        if self.segments:
            if self.segments.gather(values, group, self.gauge, masked):
                self.segments.step(window.local, rules)
            self._leave_out(self.segments.standing_out, judged, group, values)
        reading = self._reading(values, window)
        reading[:, masked] = 0
        if leaps := self.leaps:
            before = leaps.latest
            leaps.follow(values, judged.time)
            reading[:, leaps.columns[leaps.latest != 0] + 1] = 0  # a step is no spread
        self.tracker.step(reading, window.local, rules)
        if leaps and before.any():
            self.tracker.confirm(leaps.columns, before)
        return reading

    def alarms(self, time: float, broken: Collection[tuple[str | None, str]]) -> list[Alarm]:
        """The stream's alarms, and those of segments that do not merely share in them.
        `broken` has the segments and fields whose drift is put down to a fault."""
        alarms = [alarm for alarm in self.tracker.alarms(time) if not alarm.is_drift_of(broken)]
        if self.segments is None:
            return alarms
        bars = {(a.channel.field, a.channel.kind): 2 * a.effect + 3 for a in alarms}
        own, shared = list[Alarm](), list[Alarm]()
        for alarm in self.segments.alarms(time):
            bar = bars.get((alarm.channel.field, alarm.channel.kind), 0)
            (shared if alarm.is_drift_of(broken) or alarm.effect < bar else own).append(alarm)
        self.segments.tracker.clear([alarm.index for alarm in shared])
        return alarms + own

    def settle(
        self, reading: Reading, time: float, settings: StreamSettings, calm: bool, faulty: set[str]
    ) -> None:
        """Let the trackers learn the window that `step` judged, less its faulty fields."""
        rules = Rules.of(settings)
        sound = ~np.isin(self._fields[0], [*faulty]) if faulty else True
        self.tracker.settle(reading * sound, time, rules, calm)
        if self.segments:
            self.segments.settle(time, rules, calm)

    def peek(self, window: Window, settings: StreamSettings) -> list[Alarm]:
        """The gross faults of quality that a part of a window shows by itself."""
        summary, rows = window.summary, window.summary.sample
        absent = len(rows) - rows.present(self.gauge.schema).sum(axis=0).min(initial=len(rows))
        if absent <= SOME * len(rows) and sum(summary.refused.values()) <= SOME * summary.records:
            return []
        faults = read(self.gauge.faults(rows).astype(float))
        drifts = np.zeros((len(faults), len(self.gauge.channels) - faults.shape[1]))
        reading = np.hstack([drifts, faults, read_whole(window)])
        alarms = self.tracker.peek(reading, window.local, Rules.of(settings))
        return [a for a in alarms if a.channel.kind == "quality" and a.effect >= GROSS]

    def measure(self, rows: Rows) -> Floats:
        return self.gauge.measure(self.judged(rows)[0])

    def judged(self, rows: Rows, own: bool = False) -> tuple[Rows, Ints]:
        """The rows on their segments' centres and scales, and their places in `names`."""
        group = self.group(rows)
        return self.segments.standardised(rows, group, own) if self.segments else rows, group

    def accept(
        self, windows: Sequence[Window], settings: StreamSettings, kinds: set[str], broken: set[str]
    ) -> None:
        """Take the windows of these kinds of incident for the new normal. A field that has only
        moved keeps its history and seasons; one that was broken or has left its ruler does not."""
        rules, alarms = Rules.of(settings), self.tracker.alarms(windows[-1].local)
        alarmed = {alarm.channel.field for alarm in alarms if alarm.channel.kind in kinds}
        faulty = {alarm.channel.field for alarm in alarms if alarm.channel.kind == "quality"}
        remade = self.gauge.outgrown(self.judged(rows_of(windows))[0], alarmed)
        accepted = np.array([channel.kind in kinds for channel in self.tracker.channels])
        self.tracker.accept(rules, len(windows), accepted)
        self.tracker.clear([self.tracker.channels.index(NOVELTY)])  # its model is made anew
        if self.segments:
            self.segments.tracker.accept(rules, round(len(windows) / self.segments.pace))
        self.remake(remade | (faulty & alarmed) | broken, windows, settings)

    def remake(self, names: set[str], windows: Sequence[Window], settings: StreamSettings) -> None:
        """Let these fields start afresh, from these windows."""
        if not names:
            return
        self._make(names, windows)
        theirs = np.isin(self._fields[0], [*names])
        for window in windows:
            values = self.gauge.measure(self.judged(window.summary.sample)[0], own=True)
            reading = self._reading(values, window) * theirs
            self.tracker.past.learn(reading, window.local, Rules.of(settings))
        self.tracker.refit(Rules.of(settings))

    def allow_wandering(self, rows: Rows) -> None:
        """A number that varies much less in a stretch of the stream than in a shuffled reference
        must get the rest by wandering. How it does is learned live, about the reference's level."""
        values, gauge = self.measure(rows), self.gauge
        places, clumps = {name: gauge.location(name) for name in gauge.rulers}, {}
        for name, c in places.items():
            usual, scores = gauge.references[name], values[~np.isnan(values[:, c]), c]
            if len(scores) < 20 or np.mean(usual == np.median(usual)) > 0.3:
                continue  # too few values, or mostly one
            clump = float(numbers.clumps(scores[:, None], np.zeros(len(scores), int))[0])
            if np.var(scores) < WANDERING and (clump > 1 or not np.isnan(rows.time).all()):
                clumps[name] = clump
        names, memories = {*clumps}, gauge.memories | dict.fromkeys(clumps, float(len(rows)))
        self.gauge = msgspec.structs.replace(gauge, clumps=gauge.clumps | clumps, memories=memories)
        levels = self.tracker.anchor.level
        self._rechannel(names)
        spreads = [places[name] + 1 for name in names if clumps[name] == 1]
        given, anchor = [places[name] for name in names] + spreads, self.tracker.anchor
        anchor.level[given], anchor.given[given] = levels[given], True

    def conform(self, schema: Schema) -> None:
        if self.segments:
            self.segments.conform(self.gauge.schema, schema)
        self.gauge = self.gauge.of(schema)
        self._rechannel(())

    def forget(self, fields: Collection[tuple[str | None, str]]) -> None:
        """Forget the evidence of drift in these segments' fields, or in the whole stream's."""
        self.tracker.clear(self.drift_of([name for segment, name in fields if segment is None]))
        if self.segments and any(segment for segment, _ in fields):
            tracker = self.segments.tracker
            theirs = np.array([(c.segment, c.field) in fields for c in tracker.channels])
            tracker.clear(theirs & tracker.drifts)

    def clear(self, segment: str | None) -> None:
        """Forget the evidence against one segment, or against the whole stream."""
        for tracker in self._trackers:
            tracker.clear(np.array([segment in (None, c.segment) for c in tracker.channels], bool))

    @property
    def drift(self) -> float:
        """The strongest evidence of drift."""
        return max(tracker.drift for tracker in self._trackers)

    def drift_of(self, names: Collection[str]) -> Mask:
        """The drift channels that rest on these fields."""
        if not names:
            return np.zeros(len(self.tracker.channels), bool)
        return np.asarray(np.isin(self._fields, [*names]).any(axis=0) & self.tracker.drifts)

    @property
    def names(self) -> list[str | None]:
        """Of the segments; a stream without them is one."""
        return [*self.segments.names] if self.segments else [None]

    def group(self, rows: Rows) -> Ints:
        """Each row's place in `names`."""
        if self.segments is None:
            return np.zeros(len(rows), np.int64)
        return self.segments.group(rows, self.gauge.schema)

    def without(self, rows: Rows, segments: list[str]) -> Rows:
        if self.segments is None or not segments:
            return rows
        return rows[~np.isin(self.segments.names, segments)[self.group(rows)]]

    def _make(self, names: Collection[str], windows: Sequence[Window]) -> None:
        if parts := [window.summary.sample for window in windows if len(window.summary.sample)]:
            scaled = self.judged(Rows.join(parts), own=True)[0].numbers
            self.gauge = self.gauge.made(names, parts, scaled)
        self._rechannel(names)

    def _rechannel(self, forget: Collection[str]) -> None:
        self.tracker.rechannel(self.gauge.channels + WHOLE, forget)
        if self.segments:
            self.segments.tracker.rechannel(self.segments.tracker.channels, forget)
            self.segments.follow(self.gauge)
        else:
            slow = [name for name, memory in self.gauge.memories.items() if memory > LONG_MEMORY]
            self.leaps = Leaps.of([self.gauge.location(name) for name in slow]) if slow else None
        self.__dict__.clear()

    def _admit(self, rows: Rows, settings: StreamSettings, own: bool = False) -> None:
        if self.segments:
            self.segments.take(rows, self.gauge, settings.max_segments, own)

    def _leave_out(self, odd: dict[str, Ints], rows: Rows, group: Ints, values: Floats) -> None:
        """Keep the few segments that stand out in a field from the stream's reading of it."""
        theirs = {name: np.isin(group, segments) for name, segments in odd.items()}
        theirs = {name: own for name, own in theirs.items() if own.sum() > NEGLIGIBLE * len(own)}
        width = values.shape[1]
        if names := [name for name in theirs if name in self.gauge.rulers]:
            rows = msgspec.structs.replace(rows, numbers=rows.numbers.copy())
            for name in names:
                rows.numbers[theirs[name], self.gauge.schema.places[name]] = np.nan
            again = self.drift_of(names)[:width]
            values[:, again] = self.gauge.measure(rows)[:, again]
        for name, own in theirs.items():
            values[np.ix_(own, self._fields[0, :width] == name)] = np.nan

    def _reading(self, values: Floats, window: Window) -> Reading:
        # In an ordered stream, a run of novel readings is one event.
        clump = max(self.gauge.memory, novel_run(window) if self.gauge.schema.ordered else 1)
        return np.concatenate(
            [read(values) * self.gauge.worth_in(values), read_whole(window, clump)], axis=1
        )

    @property
    def _trackers(self) -> list[Tracker]:
        return [self.tracker, *([self.segments.tracker] if self.segments else [])]

    @cached_property
    def _fields(self) -> Words:
        """Each channel's field, over its partner if it has one."""
        pairs = [(c.field, c.partner or c.field) for c in self.tracker.channels]
        return np.array(pairs, object).T
