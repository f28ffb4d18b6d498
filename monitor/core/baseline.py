"""What is normal for a stream: the gauge that reads its windows, and the trackers behind it."""

from collections.abc import Collection, Sequence
from functools import cached_property

import msgspec
import numpy as np

from monitor.config.stream import StreamSettings
from monitor.core.arrays import Floats, Ints, Mask, picked
from monitor.core.drift import robust
from monitor.core.drift.channels import POWERS, Channel, Reading, Rules, read
from monitor.core.drift.gauge import Gauge
from monitor.core.drift.tokens import among
from monitor.core.drift.tracker import Alarm, Tracker
from monitor.core.rows import Rows
from monitor.core.schema import Schema
from monitor.core.segments import Segments
from monitor.core.windows import Window

VOLUME = Channel("", "volume", unit=2.5)  # a quarter more or less is the least that matters
REJECTED = Channel("", "rejected", kind="quality", share=True, rises=True)
NOVELTY = Channel("", "novelty", kind="novelty", share=True, rises=True)
WHOLE = [VOLUME, REJECTED, NOVELTY]  # read from a summary's exact counts
JOLT = 5.0  # standard errors
OFF_THE_RULER = 0.1  # the share of values at which a new normal needs a new ruler


class Baseline(msgspec.Struct, dict=True):
    gauge: Gauge
    tracker: Tracker
    segments: Segments | None = None

    @classmethod
    def of(cls, windows: Sequence[Window], schema: Schema, settings: StreamSettings) -> "Baseline":
        """A baseline with a gauge made from these windows. It has not learned them yet."""
        new = cls(Gauge(schema), Tracker.of([]))
        if schema.segment is not None:
            rows = Rows.join([window.summary.sample for window in windows])
            new.segments = Segments.of(rows, schema, settings.max_segments)
        new.make([field.name for field in schema.watched], windows)
        return new

    def make(self, names: Collection[str], windows: Sequence[Window]) -> None:
        """Measure these fields anew, by these windows, and forget their past."""
        parts = [window.summary.sample for window in windows if len(window.summary.sample)]
        if parts:
            scaled = self._judged(Rows.join(parts), own=True)[0].numbers
            self.gauge = self.gauge.made(names, parts, scaled)
        self._rechannel(names)

    def conform(self, schema: Schema) -> None:
        old = self.gauge.schema
        self.gauge = self.gauge.of(schema)
        if segments := self.segments:
            places, segments.folds = old.numbers_in(schema), None
            segments.centre = picked(segments.centre, places, np.nan)
            segments.scale = picked(segments.scale, places, np.nan)
            segments.waiting = segments.waiting.conform(old, schema) if segments.waiting else None
        self._rechannel(())

    def _rechannel(self, forget: Collection[str]) -> None:
        self.tracker.rechannel(self.gauge.channels + WHOLE, forget)
        if self.segments:
            self.segments.tracker.rechannel(self.segments.tracker.channels, forget)
            self.segments.follow(self.gauge.channels, self.gauge.schema)
        self.__dict__.clear()

    @property
    def names(self) -> list[str | None]:
        """Of the segments; a stream without them is one."""
        return [*self.segments.names] if self.segments else [None]

    def group(self, rows: Rows) -> Ints:
        if self.segments is None:
            return np.zeros(len(rows), np.int64)
        return self.segments.group(rows, self.gauge.schema)

    def without(self, rows: Rows, segments: list[str]) -> Rows:
        if self.segments is None or not segments:
            return rows
        return rows[~np.isin(self.segments.names, segments)[self.group(rows)]]

    def _judged(self, rows: Rows, own: bool = False) -> tuple[Rows, Ints]:
        group = self.group(rows)
        return self.segments.standardised(rows, group, own) if self.segments else rows, group

    def learn(self, window: Window, settings: StreamSettings, own: bool = False) -> None:
        """Take a window of the warm-up. `own`: the gauge was made from it."""
        rules, rows = Rules.of(settings), window.summary.sample
        self._admit(rows, settings, own)
        judged, group = self._judged(rows, own)
        values = self.gauge.measure(judged, own=own, remember=True)
        self.tracker.learn(self._reading(values, window), window.local, rules)
        if self.segments:
            nothing = np.zeros(len(self.gauge.channels), bool)
            if (
                reading := self.segments.gather(values, group, self.gauge.worth, nothing)
            ) is not None:
                self.segments.tracker.learn(reading, window.local, rules)

    def refit(self, settings: StreamSettings) -> None:
        self.tracker.refit(Rules.of(settings))
        if self.segments:
            self.segments.tracker.refit(Rules.of(settings))

    def step(
        self,
        window: Window,
        settings: StreamSettings,
        broken: Collection[str],
        calm: bool,
        apart: bool,
    ) -> Reading:
        """Judge a window, except for the drift of fields that are known to be broken.
        With `apart`, novel records are an incident of their own, and are left out."""
        rules, rows = Rules.of(settings), window.summary.sample
        self._admit(rows, settings)
        rows = rows[~rows.novel] if apart else rows
        judged, group = self._judged(rows)
        values = self.gauge.measure(judged, remember=True, calm=calm)
        masked = self.drift_of(broken)
        if self.segments:
            self.segments.last = self.segments.gather(values, group, self.gauge.worth, masked)
            if self.segments.last is not None:
                self.segments.tracker.step(self.segments.last, window.local, rules)
            self._leave_out(self.segments.standing_out(), judged, group, values)
        reading = self._reading(values, window)
        reading[:, masked] = 0
        self.tracker.step(reading, window.local, rules)
        return reading

    def _leave_out(self, odd: dict[str, Ints], rows: Rows, group: Ints, values: Floats) -> None:
        """Keep the few segments that stand out in a field from the stream's reading of it."""
        fields, schema, numbers = (
            self._fields[: -len(WHOLE)],
            self.gauge.schema,
            rows.numbers.copy(),
        )
        theirs = {name: np.isin(group, segments) for name, segments in odd.items()}
        if names := [name for name in odd if name in self.gauge.rulers]:
            for name in names:
                numbers[theirs[name], schema.places[name]] = np.nan
            again = self.drift_of(names)[: -len(WHOLE)]
            values[:, again] = self.gauge.measure(msgspec.structs.replace(rows, numbers=numbers))[
                :, again
            ]
        for name in odd:
            values[np.ix_(theirs[name], fields == name)] = np.nan

    def _admit(self, rows: Rows, settings: StreamSettings, own: bool = False) -> None:
        if self.segments and own:
            self.segments.seen += np.bincount(self.group(rows), minlength=len(self.segments.seen))
        elif self.segments:
            self.segments.folds = None
            self.segments.admit(rows, self.gauge.schema, settings.max_segments)
            if self.segments.outdated:
                self.segments.follow(self.gauge.channels, self.gauge.schema)

    def alarms(self, time: float, broken: Collection[tuple[str | None, str]]) -> list[Alarm]:
        """The stream's alarms, and those of segments that do not merely share in them.
        `broken` has the segments and fields whose drift is put down to a fault."""
        alarms = [
            a
            for a in self.tracker.alarms(time)
            if a.channel.kind != "drift" or (None, a.channel.field) not in broken
        ]
        if self.segments is None:
            return alarms
        widespread = {(alarm.channel.field, alarm.channel.kind) for alarm in alarms}
        own = self.segments.alarms(time)
        shared = {
            alarm.index
            for alarm in own
            if (alarm.channel.field, alarm.channel.kind) in widespread
            or (alarm.channel.segment, alarm.channel.field) in broken
        }
        self.segments.tracker.clear([*shared])
        return alarms + [alarm for alarm in own if alarm.index not in shared]

    def settle(
        self,
        reading: Reading,
        window: Window,
        settings: StreamSettings,
        calm: bool,
        faulty: Collection[str],
    ) -> None:
        rules = Rules.of(settings)
        if faulty:
            reading = reading * ~np.isin(self._fields, [*faulty])
        self.tracker.settle(reading, window.local, rules, calm)
        if self.segments:
            self.segments.settle(window.local, rules, calm)

    def peek(self, window: Window, settings: StreamSettings) -> list[Alarm]:
        return self.tracker.peek(self.read(window), window.local, Rules.of(settings))

    def read(self, window: Window) -> Reading:
        return self._reading(self.measure(window.summary.sample), window)

    def measure(self, rows: Rows) -> Floats:
        return self.gauge.measure(self._judged(rows)[0])

    def accept(
        self,
        windows: Sequence[Window],
        settings: StreamSettings,
        kinds: Collection[str],
        converted: list[str],
    ) -> None:
        """Take the windows of an incident for the new normal."""
        rules = Rules.of(settings)
        rows = self._judged(Rows.join([window.summary.sample for window in windows]))[0]
        remade = self._off_the_ruler(rows, {a.channel.field for a in self.tracker.alarms(0)})
        remade += converted
        if "quality" in kinds:  # its windows were not learned, so its channels start afresh
            remade += [
                a.channel.field for a in self.tracker.alarms(0) if a.channel.kind == "quality"
            ]
        self.tracker.accept(
            rules, len(windows), np.array([c.kind in kinds for c in self.tracker.channels])
        )
        if self.segments:
            self.segments.tracker.accept(rules, round(len(windows) / self.segments.pace))
        if remade:
            self.make(remade, windows)

    def _off_the_ruler(self, rows: Rows, alarmed: set[str]) -> list[str]:
        gauge, places = self.gauge, self.gauge.schema.places
        names = [name for name in (*gauge.texts, *gauge.vectors) if name in alarmed]
        for name in alarmed & gauge.rulers.keys():
            values, (low, high) = rows.numbers[:, places[name]], gauge.rulers[name].tails
            names += [name] * bool(
                np.sum((values < low) | (values > high)) > OFF_THE_RULER * len(rows)
            )
        for name in alarmed & gauge.categories.keys():
            keys, part = rows.keys[:, places[name]], gauge.categories[name]
            unseen = not among(part.tokens.known, keys[keys != 0]).all()
            names += [name] * (part.crowded or unseen)
        return names

    def jolt(self, time: float, name: str, rows: Rows) -> Floats | None:
        """What a number's values should be like now, if those of the rows are far from it."""
        fit, ruler = self.tracker.fit, self.gauge.rulers[name]
        c = 3 * list(self.gauge.rulers).index(name)
        scores = ruler.score(self._judged(rows)[0].numbers[:, self.gauge.schema.places[name]])
        if fit is None or not fit.ready[c] or not (n := float(robust.count(scores))):
            return None
        expected, usual = float(fit.expected(time)[c]), self.gauge.references[name]
        sd = np.sqrt(fit.within[c] / n + fit.between[c]) * fit.sd[0, c]
        if abs(robust.mean(scores) - expected) < max(JOLT * sd, 1):
            return None
        seasonal = fit.season[c] and not self.segments and usual[0] >= 0 and np.median(usual) > 0
        return usual * (ruler.value(np.array(expected)) / np.median(usual) if seasonal else 1)

    def clear(self, segment: str | None) -> None:
        """Forget the evidence against one segment, or against the whole stream."""
        trackers = [self.tracker, *([self.segments.tracker] if self.segments else [])]
        for tracker in trackers:
            tracker.clear(
                [i for i, c in enumerate(tracker.channels) if segment in (None, c.segment)]
            )

    @property
    def drift(self) -> float:
        """The strongest evidence of drift."""
        strongest = self.tracker.evidence[self._drifts].max(initial=0)
        return float(
            max(strongest, self.segments.tracker.evidence.max(initial=0) if self.segments else 0)
        )

    @cached_property
    def _drifts(self) -> Mask:
        return np.array([channel.kind == "drift" for channel in self.tracker.channels])

    def drift_of(self, names: Collection[str]) -> Mask:
        """The drift channels that rest on these fields."""
        if not names:
            return np.zeros(len(self._fields), bool)
        concerned = np.isin(self._fields, [*names]) | np.isin(self._partners, [*names])
        return concerned & self._drifts

    def read_rows(self, rows: Rows) -> Reading:
        return np.pad(read(self.measure(rows)), [(0, 0), (0, len(WHOLE))])

    def _reading(self, values: Floats, window: Window) -> Reading:
        return np.hstack([read(values) * self.gauge.worth, self.read_whole(window)])

    def read_whole(self, window: Window) -> Reading:
        summary, whole = window.summary, np.zeros((POWERS, len(WHOLE)))
        if window.whole:
            # As many draws of variance 1 about its logarithm: the noise of a Poisson count.
            x = np.log(summary.records)
            whole[:, 0] = 1, x, x**2 + 1, x**3 + 3 * x, x**4 + 6 * x**2 + 3
            whole[:, 0] *= summary.records
        whole[0, 1], whole[1:, 1] = summary.records, sum(summary.refused.values())
        whole[0, 2], whole[1:, 2] = summary.scored, summary.novel
        whole[:, 2] /= self._clump
        return whole

    @cached_property
    def _clump(self) -> float:
        """Novel records come in runs where their fields have long memories."""
        memories = [*self.gauge.memories.values()] or [1.0]
        return float(np.sqrt(max(memories) * np.median(memories)))

    @cached_property
    def _fields(self) -> Floats:
        return np.array([c.field for c in self.tracker.channels], object)

    @cached_property
    def _partners(self) -> Floats:
        channels = self.tracker.channels
        return np.array([c.value if c.change == "relation" else "\0" for c in channels], object)

    @cached_property
    def ends(self) -> Floats:
        """The low and the high end of each number; infinite where it has no baseline yet."""
        ends = np.array([[-np.inf], [np.inf]]).repeat(len(self.gauge.schema.numbers), axis=1)
        for name, values in self.gauge.references.items():
            sizable = values[values != 0] if values.any() else np.array([-np.inf, np.inf])
            trim = len(sizable) // 50
            ends[:, self.gauge.schema.places[name]] = sizable[trim], sizable[-1 - trim]
        return ends
