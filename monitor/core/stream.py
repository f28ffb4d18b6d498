"""The engine of one stream: batches in, scores and alerts out.

It cuts each batch at the records after which something happens (a window closes, the warm-up
ends), so that results do not depend on where the batches themselves were cut.
"""

import math
from collections import Counter
from collections.abc import Iterable, Mapping

import numpy as np
from msgspec.structs import replace

from monitor.config.stream import StreamSettings
from monitor.config.values import Span
from monitor.core import overview, state
from monitor.core.alerts import Alert, Result
from monitor.core.arrays import Floats, Ints, Mask
from monitor.core.batch import Batch, joined
from monitor.core.drift.channels import Rules
from monitor.core.drift.first_days import FirstDays
from monitor.core.health import Outcomes
from monitor.core.judging import views
from monitor.core.novelty import Model
from monitor.core.packing import pack
from monitor.core.reference import Reference
from monitor.core.schema import Schema
from monitor.core.snapshot import FieldView, Snapshot
from monitor.core.summarising.clock import wild
from monitor.core.summarising.encoding import veiled
from monitor.core.summarising.holding import FIRST_SCORE, beginning
from monitor.core.summarising.inference import infer, revised
from monitor.core.summarising.order import Order
from monitor.core.summarising.summariser import Delta, Lens, Sheet, blank_result, groups
from monitor.core.summarising.summary import Summary
from monitor.core.summarising.windows import NO_WINDOW, edges, window_of
from monitor.errors import UserError

STRETCH = 4096  # rows scored at once; those after a change of model are scored again


class Stream:
    def __init__(self, name: str, settings: StreamSettings, saved: bytes | None = None) -> None:
        self.name, self.settings = name, settings
        self._state = state.opened(name, settings, saved)
        self._judge, self._open = self._state.judge, self._state.open
        self._shared = False  # replicas summarise, so an open window may lack their shares
        self._views: tuple[int, tuple[FieldView, ...]] = (0, ())
        self._lens = self._current_lens()
        old = self.schema
        if self._state.holding is None and (schema := revised(old, settings)) != old:
            self._judge.conform(schema, settings)
            self._follow_schema(old)

    @property
    def schema(self) -> Schema:
        return self._judge.normal.schema

    @property
    def model(self) -> Model | None:
        learner = self._judge.normal.learner
        return learner.model if learner else None

    @property
    def lens(self) -> Lens:
        stale = self._lens.schema is not self.schema or self._lens.model is not self.model
        if stale and self._state.holding is None:
            self._state.counts.lens += 1
            self._lens = self._current_lens()
        return self._lens

    @property
    def time(self) -> float | None:
        """The end of the last closed window."""
        time = self._judge.timeline.now.time
        return None if math.isnan(time) else time

    @property
    def needs_reference(self) -> bool:
        return self.settings.reference is not None and not self._judge.version

    def feed(self, batch: Batch, now: float | None = None, explain: bool = False) -> Result:
        """`now` is the wall clock, which a replay does not have."""
        result, start = blank_result(len(batch)), 0
        if not len(batch):
            return result
        result.alerts.extend(self._arrive(len(batch), Counter(batch.rejected.values()), now))
        batch = veiled(batch, self.settings)
        if (holding := self._state.holding) is not None:
            start, enough = holding.take(batch, self.settings)
            result.alerts.extend(self._release(now) if enough else [])
        if start < len(batch):
            self._process(batch, start, now, explain, result)
        return result

    def absorb(self, delta: Delta, now: float | None = None) -> list[Alert]:
        """Take what a replica's `Summariser` made of a batch."""
        self._shared = True
        if delta.schema is None:
            return self.feed(delta.raw, now).alerts if delta.raw else []
        alerts = []
        for index, part in delta.windows:
            alerts += self._arrive(part.records, part.rejected, now)
            same = delta.schema == self.schema
            self._add(index, part if same else part.conform(delta.schema, self.schema))
        self._state.clock.report(delta.clocks, now)
        reached = self._state.clock.watermark()
        alerts += self._close_before(int(window_of(np.array([reached]), self.settings)[0]))
        return alerts + self._pass_stages(reached)

    def tick(self, now: float, caught_up: Mapping[int, bool]) -> list[Alert]:
        """Let the wall clock pass, and learn of every partition whether it is read to its end."""
        clock, judge, settings, alerts = self._state.clock, self._judge, self.settings, []
        judge.mutes = {name: until for name, until in judge.mutes.items() if until > now}
        clock.tick(now, caught_up)
        if settings.window.seconds:
            # Windows after the last one with records stay open, for a producer that only paused.
            over = [i for i in self._open.parts if edges(i, settings).end <= clock.watermark(now)]
            alerts += self._close_before(max(over) + 1) if over else []
        if all(caught_up.values()):
            alerts += judge.listen(now, self._state.counts.records, settings)
        return alerts

    def finish(self) -> list[Alert]:
        """The end of a file: judge what is still open."""
        alerts = self._release(None) if self._state.holding else []
        latest, window = self._state.clock.latest, self.settings.window.seconds
        if window and latest > -math.inf:
            for index in [*self._open.parts]:
                if edges(index, self.settings).start > latest + wild(window):
                    self._state.counts.late += self._open.pop(index, self.schema).records
        last = self._open.broken = max(self._open.parts, default=NO_WINDOW)
        return alerts + self._close_before(last + 1)

    def learn_from(self, batches: Iterable[Batch]) -> None:
        """Take the baseline from a reference file."""
        settings, batches, ordered = Reference.of(batches, self.settings)
        trainer = Stream(self.name, settings)
        trainer._open.counted = False  # a training file is a sample, so its volume says nothing
        for batch in batches:
            trainer.feed(batch)
        trainer.finish()
        trainer._judge.end_warmup(settings)
        if not (trainer._judge.version and trainer.schema.watched):
            raise UserError(f"the reference {self.settings.reference} has no fields to watch")
        self._judge.normal, self._judge.version = trainer._judge.normal, 1
        self._state.holding, self._judge.normal.unordered = None, not ordered
        if (baseline := self._judge.baseline) and not ordered:
            baseline.tracker.first_days = FirstDays.of(Rules.of(self.settings))

    def add_outcomes(self, outcomes: Outcomes) -> None:
        self._judge.model.add(outcomes, self.settings)

    def accept(self) -> list[Alert]:
        """Take the open incidents for the new normal."""
        ended = [
            alert
            for alert in self._judge.incidents.active
            if alert.segment or alert.cause != "no_data"
        ]
        return self._judge.accept(ended, self.settings)

    def rollback(self) -> list[Alert]:
        """Undo the last acceptance. What it had ended fires again with the next window."""
        self._judge.rollback(self.settings)
        return []

    def mute(self, until: float, segment: str | None = None) -> list[Alert]:
        return self._judge.mute(until, segment)

    def snapshot(self) -> Snapshot:
        judge = self._judge
        if self._views[0] != judge.timeline.windows or not judge.windows:
            fields = views.fields(self.schema, judge.windows, judge.baseline)
            self._views = judge.timeline.windows, fields
        return overview.snapshot(self._state, self.settings, self._views[1])

    def save(self) -> bytes:
        _ = self.lens  # so that its version is up to date
        return pack(self._state)

    def _current_lens(self) -> Lens:
        learner, version = self._judge.normal.learner, self._state.counts.lens
        if self._state.holding is not None:
            return Lens(version=version)
        return Lens(self.schema, self.model, learner.schema if learner else None, version)

    def _arrive(self, records: int, rejected: Mapping[str, int], now: float | None) -> list[Alert]:
        counts = self._state.counts
        counts.records += records
        for why, count in rejected.items():
            counts.rejected[why] = counts.rejected.get(why, 0) + count
        return [] if now is None else self._judge.hear(now, counts.records)

    def _release(self, now: float | None) -> list[Alert]:
        """Infer the schema from the records that were held, and let them through."""
        assert self._state.holding is not None
        held, self._state.holding = joined(self._state.holding.batches), None
        self._judge.normal.schema, result = infer([held], self.settings), blank_result(len(held))
        self._process(held, 0, now, False, result)
        return result.alerts

    def _process(
        self, batch: Batch, start: int, now: float | None, explain: bool, result: Result
    ) -> None:
        """Put the batch's records from `start` into windows."""
        state, settings, size = self._state, self.settings, self.settings.window
        batch = batch.slice(start, len(batch))
        if math.isnan(state.began):
            state.began = beginning(batch.time, size.seconds)
        time, watermark, back = state.clock.read(batch.partition, batch.time, size.seconds, now)
        batch = replace(batch, time=time)
        window: Ints
        first_open: Ints
        if size.records:
            place = state.read + np.arange(len(batch))
            window, first_open = place // size.records, (place + 1) // size.records
        else:
            window, first_open = window_of(time, settings), window_of(watermark, settings)
        done = 0
        while done < len(batch):  # more than once only if the schema changes
            at = start + done
            rest = Result(result.alerts, result.score[at:], result.novel[at:], {})
            sheet = Sheet(batch.slice(done, len(batch)), self.schema, state.order, settings, rest)
            count = self._work(sheet, window[done:], first_open[done:], back[done:], explain)
            rest.score[count:], rest.novel[count:] = np.nan, False
            result.flags.update({at + row: flag for row, flag in rest.flags.items() if row < count})
            done += count

    def _work(self, sheet: Sheet, window: Ints, first_open: Ints, back: Mask, explain: bool) -> int:
        """Go through a sheet from cut to cut. Returns how many rows were done under its schema."""
        alerts, time, n = sheet.result.alerts, sheet.batch.time, len(window)
        moves = np.flatnonzero(np.diff(first_open, prepend=self._open.first) != 0)
        cuts = iter([*(moves + 1).tolist(), n])
        at = cut = scored = 0
        lens = self.lens
        while at < n and sheet.schema is self.schema:
            while cut <= at:
                cut = next(cuts)
            stop = at + self._until_next_stage(time[at:cut])
            if stop > at:
                if lens is not self.lens:
                    lens, scored = self.lens, at
                if stop > scored:
                    begin, scored = scored, min(n, max(stop, scored + STRETCH))
                    sheet.score(begin, scored, lens, explain)
                if back[stop - 1]:
                    self._open.first = int(first_open[stop - 1])
                for index, rows in groups(window[at:stop], at):
                    self._add(index, sheet.summarise(rows))
                alerts += self._close_before(int(first_open[stop - 1]))
            alerts += self._pass_stages(time[stop] if stop < n else -math.inf)
            at = stop
        return at

    @property
    def _warmup(self) -> Span | None:
        """The warm-up that was given, while it lasts and is to end at its very record."""
        over = self._judge.version or self._state.overdue or self._shared
        return None if over else self.settings.warmup

    def _until_next_stage(self, time: Floats) -> int:
        """How many of the coming records can be taken before `_pass_stages` must be called."""
        state, warmup = self._state, self._warmup
        distances = [len(time), self._open.until_glance(self.settings)]
        if warmup and warmup.seconds:
            distances += np.flatnonzero(time >= state.began + warmup.seconds)[:1].tolist()
        elif warmup:
            distances.append(warmup.records - state.read)
        elif state.read < FIRST_SCORE:
            distances.append(FIRST_SCORE - state.read)
        return max(min(distances), 0)

    def _pass_stages(self, next_time: float) -> list[Alert]:
        state, judge, settings, alerts = self._state, self._judge, self.settings, []
        if warmup := self._warmup:
            timed = next_time >= state.began + warmup.seconds
            if timed if warmup.seconds else state.read >= warmup.records:
                # The rest of an open window is judged as a window of its own.
                self._open.broken = max(self._open.parts, default=NO_WINDOW)
                for index in sorted(self._open.parts):
                    alerts += self._close(index)
                judge.end_warmup(settings)
                state.overdue = not judge.version
        elif (
            self.model is None
            and state.read >= FIRST_SCORE
            and not (judge.version or (self._shared and settings.warmup))
        ):
            judge.normal.start_scoring(settings, self._open.samples)
        if not self._open.until_glance(settings):
            alerts += judge.glance(self._open.glance(settings), settings, state.before + state.read)
        return alerts

    def _add(self, index: int, part: Summary) -> None:
        state = self._state
        state.read += part.records
        state.counts.novel += part.novel
        state.counts.late += part.records * (NO_WINDOW < index < self._open.first)
        self._open.add(index, part, self.schema, self.settings)

    def _close_before(self, first_open: int) -> list[Alert]:
        judge, alerts = self._judge, []
        while (index := self._open.due(first_open, self.schema)) is not None:
            alerts += self._close(index)
            if not (judge.version or self._warmup) and self._warm(index):
                judge.end_warmup(self.settings)
        return alerts

    def _warm(self, closed: int) -> bool:
        """Whether the warm-up ends with this window."""
        state, warmup = self._state, self.settings.warmup
        if warmup is None or state.overdue:
            return self._judge.normal.progress >= 1
        if warmup.seconds:
            return edges(closed, self.settings).end >= state.began + warmup.seconds
        return self._judge.timeline.now.record - state.before >= warmup.records

    def _close(self, index: int) -> list[Alert]:
        schema = self.schema
        window, unjudged = self._open.close(index, schema, self.settings)
        alerts = self._judge.close(window, self.settings, unjudged)
        if self.schema is not schema:
            self._follow_schema(schema)
        return alerts

    def _follow_schema(self, old: Schema) -> None:
        self._open.conform(old, self.schema)
        self._state.order = Order()
