"""The engine of one stream: batches in, scores and alerts out.

It cuts each batch at the records after which something happens (a window closes, the warm-up
ends), so that results do not depend on where the batches themselves were cut.
"""

import math
from collections import Counter
from collections.abc import Iterable, Mapping

import msgspec
import numpy as np
from msgspec.structs import replace

from monitor.config.stream import StreamSettings
from monitor.config.values import Span
from monitor.core import views, windows
from monitor.core.alerts import Alert, Result
from monitor.core.arrays import Floats, Ints, Mask
from monitor.core.batch import Batch
from monitor.core.clock import Clock, wild
from monitor.core.drift import seasons
from monitor.core.health import Outcomes
from monitor.core.inference import infer, joined, revised
from monitor.core.judge import WARMUP_WINDOWS, Judge, Normal
from monitor.core.novelty import Model
from monitor.core.order import Order
from monitor.core.packing import pack, unpack
from monitor.core.schema import Schema
from monitor.core.snapshot import FieldView, Snapshot
from monitor.core.summariser import Delta, Lens, Sheet, blank_result, groups
from monitor.core.summary import Summary, merge
from monitor.core.windows import NO_WINDOW, OpenWindows, window_of
from monitor.errors import UserError

FIRST_SCORE = 1000  # records, by default
MOST_HELD = 5000  # records that fields are inferred from
STRETCH = 4096  # rows scored at once; those after a change of model are scored again
GLANCE = (50, 5000)  # the least and the most records between looks inside a long window
LONG_WINDOW = Span(records=4000, seconds=60)


class State(msgspec.Struct):
    judge: Judge
    setup: str  # the settings without which the baseline would mean something else
    inferred: bool = False
    held: list[Batch] = []  # until the fields are inferred
    clock: Clock = msgspec.field(default_factory=Clock)
    order: Order = msgspec.field(default_factory=Order)
    open: OpenWindows = msgspec.field(default_factory=OpenWindows)
    partial: list[int] = []  # windows that were not open for their full length
    latest: list[Summary] = []  # since the last glance
    began: float = math.nan  # event time
    read: int = 0  # records since the warm-up began, less those that are held
    records: int = 0
    rejected: dict[str, int] = {}
    late: int = 0
    unjudged: int = 0  # too late for any window, since the last one closed
    novel: int = 0
    lens_version: int = 0
    restarted: bool = False


class Stream:
    def __init__(self, name: str, settings: StreamSettings, saved: bytes | None = None) -> None:
        self.name, self.settings = name, settings
        setup = repr(
            (
                str(settings.window),
                settings.time,
                settings.timezone,
                settings.segment,
                settings.reference,
                settings.ordered,
            )
        )
        state = State(Judge(name, Normal(Schema())), setup)
        if saved is not None:
            state = _continued(unpack(saved, State), state)
        self._state, self._judge = state, state.judge
        self._live = False
        self._lens = Lens()
        self._views: tuple[int, tuple[FieldView, ...]] = (-1, ())
        if state.inferred and (schema := revised(self.schema, settings)) != self.schema:
            old = self.schema
            self._judge.conform(schema, settings)
            self._follow_schema(old)
        if state.inferred:
            learner = self._judge.normal.learner
            self._lens = Lens(
                self.schema, self.model, learner and learner.schema, state.lens_version
            )

    @property
    def schema(self) -> Schema:
        return self._judge.normal.schema

    @property
    def model(self) -> Model | None:
        learner = self._judge.normal.learner
        return learner.model if learner else None

    @property
    def lens(self) -> Lens:
        state, learner = self._state, self._judge.normal.learner
        if state.inferred and (
            self._lens.schema is not self.schema or self._lens.model is not self.model
        ):
            state.lens_version += 1
            self._lens = Lens(
                self.schema, self.model, learner and learner.schema, state.lens_version
            )
        return self._lens

    @property
    def time(self) -> float | None:
        """The end of the last closed window."""
        time = self._judge.timeline.now.time
        return None if math.isnan(time) else time

    @property
    def watermark(self) -> float:
        return self._state.clock.watermark()

    @property
    def needs_reference(self) -> bool:
        return self.settings.reference is not None and not self._state.inferred

    def feed(self, batch: Batch, now: float | None = None, explain: bool = False) -> Result:
        """`now` is the wall clock, which a replay does not have."""
        state, result = self._state, blank_result(len(batch))
        if not len(batch):
            return result
        result.alerts.extend(self._arrive(len(batch), Counter(batch.rejected.values()), now))
        start = 0 if state.inferred else self._hold(batch, now, result.alerts)
        if start < len(batch):
            self._process(batch, start, now, explain, result)
        state.novel += int(result.novel.sum())
        return result

    def absorb(self, delta: Delta, now: float | None = None) -> list[Alert]:
        """Take what a replica's `Summariser` made of a batch."""
        if delta.raw is not None or delta.schema is None:
            return self.feed(delta.raw, now).alerts if delta.raw else []
        state, alerts = self._state, []
        for index, part in delta.windows:
            alerts += self._arrive(part.records, part.rejected, now)
            part = part if delta.schema == self.schema else part.conform(delta.schema, self.schema)
            state.novel += part.novel
            self._add(index, part)
        state.clock.report(delta.clocks, now)
        alerts += self._close_until(state.clock.watermark())
        return alerts + self._pass_stages(self._warmup_over(state.clock.watermark()))

    def tick(self, now: float, caught_up: Mapping[int, bool]) -> list[Alert]:
        """Let the wall clock pass. `caught_up` says of every partition whether it is read to its end."""
        state, judge, self._live = self._state, self._judge, True
        judge.mutes = {name: until for name, until in judge.mutes.items() if until > now}
        state.clock.tick(now, caught_up)
        alerts = []
        if self.settings.window.seconds and state.open.parts:
            # Windows after the last one with records stay open, for a producer that only paused.
            reached = state.clock.watermark(now)
            filled = [i for i in state.open.parts if windows.edges(i, self.settings).end <= reached]
            if filled:
                alerts += self._close_before(max(filled) + 1)
        if all(caught_up.values()):
            alerts += judge.listen(now, state.records, self.settings)
        return alerts

    def finish(self) -> list[Alert]:
        """The end of a file: judge what is still open."""
        state, alerts = self._state, list[Alert]()
        if state.held:
            self._release(joined(state.held), None, alerts)
        if self.settings.window.seconds and state.clock.latest > -math.inf:
            horizon = state.clock.latest + wild(self.settings.window.seconds)
            for index in [
                i for i in state.open.parts if windows.edges(i, self.settings).start > horizon
            ]:
                state.late += state.open.pop(index, self.schema).records
        state.partial = [*state.partial, max(state.open.parts, default=0)]
        return alerts + self._close_before(max(state.open.parts, default=0) + 1)

    def learn_from(self, batches: Iterable[Batch]) -> None:
        """Take the baseline from a reference file."""
        batches, first = iter(batches), list[Batch]()
        for batch in batches:
            first.append(batch)
            if sum(map(len, first)) >= 20_000:
                break
        if not first or (records := sum(map(len, first))) < 2 * WARMUP_WINDOWS:
            raise UserError(f"the reference {self.settings.reference} needs at least 40 records")
        window = self.settings.window
        if not window.seconds or np.isnan(first[0].time).all():
            window = Span(records=min(window.records or 500, max(records // 40, 2)))
        trainer = Stream(
            self.name, replace(self.settings, window=window, warmup=Span(records=2**62))
        )
        trainer._state.partial = [NO_WINDOW]
        for part in (first, batches):
            for batch in part:
                trainer.feed(batch)
        trainer.finish()
        trainer._judge.start_judging(trainer.settings)
        learned, judge = trainer._judge, self._judge
        if not learned.judging or not learned.normal.schema.watched:
            raise UserError(f"the reference {self.settings.reference} has no fields to watch")
        judge.normal, judge.judging, judge.version, judge.memory.early = (
            learned.normal,
            True,
            1,
            None,
        )
        self._state.inferred, self._state.held = True, []

    def add_outcomes(self, outcomes: Outcomes) -> None:
        self._judge.model.add(outcomes, self.settings)

    def accept(self) -> list[Alert]:
        return self._judge.accept(self.settings)

    def rollback(self) -> list[Alert]:
        return self._judge.rollback(self.settings)

    def mute(self, until: float, segment: str | None = None) -> list[Alert]:
        return self._judge.mute(until, segment)

    def save(self) -> bytes:
        _ = self.lens  # its version is part of the state
        return pack(self._state)

    def _arrive(self, records: int, rejected: Mapping[str, int], now: float | None) -> list[Alert]:
        state = self._state
        state.records += records
        for why, count in rejected.items():
            state.rejected[why] = state.rejected.get(why, 0) + count
        return [] if now is None else self._judge.hear(now, state.records, self.settings)

    def _hold(self, batch: Batch, now: float | None, alerts: list[Alert]) -> int:
        """Keep records until there are enough to infer the fields from. Returns how many it took."""
        state, window, warmup = self._state, self.settings.window, self.settings.warmup
        span = warmup or Span(
            records=WARMUP_WINDOWS * window.records, seconds=WARMUP_WINDOWS * window.seconds
        )
        enough = min(span.records or MOST_HELD, MOST_HELD if warmup else FIRST_SCORE)
        before = sum(map(len, state.held))
        time = np.concatenate([*(each.time for each in state.held), batch.time])[:enough]
        first = time[~np.isnan(time)][:5]
        if len(first):
            state.began = float(
                first[np.abs(first - np.sort(first)[len(first) // 2]) <= wild(window.seconds)].min()
            )
        beyond = (
            np.flatnonzero(
                (time >= state.began + span.seconds)
                & (
                    time
                    <= np.median(first if len(first) else [0]) + span.seconds + wild(window.seconds)
                )
            )
            if span.seconds
            else []
        )
        beyond = [row for row in beyond if row >= max(before, 1 if warmup else WARMUP_WINDOWS)]
        taken = min([enough, *beyond[:1]]) - before
        if taken > len(batch):
            state.held = (
                [joined([*state.held, batch])] if len(state.held) > 20 else [*state.held, batch]
            )
            return len(batch)
        self._release(joined([*state.held, batch.slice(0, taken)]), now, alerts)
        return taken

    def _release(self, held: Batch, now: float | None, alerts: list[Alert]) -> None:
        state, result = self._state, blank_result(len(held))
        self._judge.normal.schema = infer([held], self.settings)
        state.inferred, state.held = True, []
        self._process(held, 0, now, False, result)
        alerts += result.alerts

    def _process(
        self, batch: Batch, start: int, now: float | None, explain: bool, result: Result
    ) -> None:
        state, settings, n = self._state, self.settings, len(batch)
        whole, batch = result, batch.slice(start, n) if start else batch
        result = Result(result.alerts, result.score[start:], result.novel[start:], {})
        time, watermark, back = state.clock.read(
            batch.partition, batch.time, settings.window.seconds, now
        )
        if math.isnan(state.began) and not np.isnan(time).all():
            state.began = float(time[~np.isnan(time)][0])
        batch = replace(batch, time=time)
        if size := settings.window.records:
            place = state.read + np.arange(len(batch))
            window, first_open = place // size, (place + 1) // size
        else:
            window, first_open = window_of(time, settings), window_of(watermark, settings)
        done = 0
        while done < len(batch):  # more than once only if the schema changes
            rest = Result(result.alerts, result.score[done:], result.novel[done:], {})
            sheet = Sheet(
                batch.slice(done, len(batch)) if done else batch,
                self.schema,
                state.order,
                settings,
                rest,
            )
            count = self._work(sheet, window[done:], first_open[done:], back[done:], explain)
            rest.score[count:], rest.novel[count:] = np.nan, False
            whole.flags.update(
                {start + done + row: flag for row, flag in rest.flags.items() if row < count}
            )
            done += count

    def _work(self, sheet: Sheet, window: Ints, first_open: Ints, back: Mask, explain: bool) -> int:
        """Go through the sheet from cut to cut. Returns how many rows were done under its schema."""
        state, alerts, n = self._state, sheet.result.alerts, len(window)
        cuts = iter(
            [*(np.flatnonzero(np.diff(first_open, prepend=NO_WINDOW) != 0) + 1).tolist(), n]
        )
        at = cut = scored = 0
        lens = self.lens
        while at < n and sheet.schema is self.schema:
            while cut <= at:
                cut = next(cuts)
            stop = min(cut, at + self._until_next_stage(sheet.batch.time[at:cut]))
            if stop > at:
                if lens is not self.lens or stop > scored:
                    begin, lens = at if lens is not self.lens else max(at, scored), self.lens
                    scored = min(n, max(stop, begin + STRETCH))
                    sheet.score(begin, scored, lens, explain)
                if back[stop - 1]:
                    state.open.first = int(first_open[stop - 1])
                for index, rows in groups(window[at:stop], at):
                    self._add(index, sheet.summarise(rows))
                alerts += self._close_before(int(first_open[stop - 1]))
            following = sheet.batch.time[stop] if stop < n else -math.inf
            alerts += self._pass_stages(self._warmup_over(following))
            at = stop
        return at

    def _until_next_stage(self, time: Floats) -> int:
        """How many of the coming records can be taken before the stages need a look."""
        state, judge, warmup = self._state, self._judge, self.settings.warmup
        distances = [len(time), self._glance_every - sum(part.records for part in state.latest)]
        if not judge.judging and warmup and warmup.seconds:
            beyond = np.flatnonzero(time >= state.began + warmup.seconds)
            distances += beyond[:1].tolist() if state.open.parts or judge.warmed else []
        elif not judge.judging and warmup:
            distances += [warmup.records - state.read] * (state.read < warmup.records)
        elif not warmup and state.read < FIRST_SCORE:
            distances.append(FIRST_SCORE - state.read)
        return max(min(distances), 0) or int(state.partial[-1:] == [-NO_WINDOW])

    def _warmup_over(self, time: float) -> bool:
        state, warmup = self._state, self.settings.warmup
        if self._judge.judging or warmup is None:
            return False
        return (
            time >= state.began + warmup.seconds if warmup.seconds else state.read >= warmup.records
        )

    def _pass_stages(self, warmup_over: bool) -> list[Alert]:
        state, judge, settings, alerts = self._state, self._judge, self.settings, list[Alert]()
        if warmup_over:
            first, last = state.open.first, max(state.open.parts, default=state.open.first)
            state.partial = [*state.partial[-4:], last]
            for index in sorted(state.open.parts):
                alerts += self._close(index, state.open.pop(index, self.schema))
            state.open.first = first
            judge.start_judging(settings)
            if not judge.judging:
                state.partial.append(-NO_WINDOW)
        if not settings.warmup and state.read >= FIRST_SCORE and self.model is None:
            judge.start_scoring(
                settings, [p.sample for ps in state.open.parts.values() for p in ps]
            )
        if sum(part.records for part in state.latest) >= self._glance_every:
            part, state.latest = merge(state.latest, 512), []
            part = replace(part, sample=part.sample.sample(512))
            window = windows.closed(0, part, replace(settings, window=Span(records=1)), whole=False)
            alerts += judge.glance(window, settings, state.records - self._unread)
        return alerts

    @property
    def _unread(self) -> int:
        return self._state.records - self._state.read if not self._state.restarted else 0

    @property
    def _glance_every(self) -> int:
        """Records between looks inside a window. Short windows need none."""
        window, recent = self.settings.window, self._judge.memory.recent
        long = window.records >= LONG_WINDOW.records or window.seconds > LONG_WINDOW.seconds
        if not self._judge.judging:
            return 1000 if window.seconds or long else 2**62
        usual = window.records or (recent[-1].summary.records if recent else 0)
        return (
            min(max(usual // 10, GLANCE[0]), GLANCE[1])
            if long and (usual > 5 * GLANCE[0] or not recent)
            else 2**62
            if not window.seconds
            else GLANCE[1]
        )

    def _add(self, index: int, part: Summary) -> None:
        """A late record joins the oldest open window, unless it is more than a window late."""
        state = self._state
        state.read += part.records
        if self._glance_every < 2**62:
            state.latest.append(part)
            if len(state.latest) > 32:
                state.latest = [merge(state.latest, 512)]
        if NO_WINDOW < index < state.open.first:
            state.late += part.records
        if index == NO_WINDOW or index < state.open.first - 1:
            state.unjudged += part.records
        else:
            state.open.add(max(index, state.open.first), part, self.schema)

    def _close_until(self, watermark: float) -> list[Alert]:
        return self._close_before(int(window_of(np.array([watermark]), self.settings)[0]))

    def _close_before(self, first_open: int) -> list[Alert]:
        state, judge, alerts = self._state, self._judge, list[Alert]()
        while due := state.open.due(first_open, self.schema):
            alerts += self._close(*due)
            if not judge.judging and not self.settings.warmup and judge.warmed >= WARMUP_WINDOWS:
                judge.start_judging(self.settings)
        state.open.first = max(state.open.first, first_open)
        return alerts

    def _close(self, index: int, summary: Summary) -> list[Alert]:
        state, judge, schema = self._state, self._judge, self.schema
        window = windows.closed(index, summary, self.settings, whole=False)
        # A window on either side of a silence is cut short by it, and the silence is told.
        follows = abs(window.start - judge.timeline.now.time) < 1e-3 or summary.records < 10
        ends = window.end - summary.times[1] < 20 * (window.end - window.start) / summary.records
        if self.settings.window.seconds and judge.timeline.windows and follows and ends:
            window = replace(window, whole=not {index, NO_WINDOW} & {*state.partial})
        unjudged, state.unjudged, state.latest = state.unjudged, 0, []
        alerts = judge.close(window, self.settings, unjudged, self._live)
        if self.schema is not schema:
            self._follow_schema(schema)
        return alerts

    def _follow_schema(self, old: Schema) -> None:
        self._state.open.conform(old, self.schema)
        self._state.order, self._state.latest = Order(), []

    def snapshot(self) -> Snapshot:
        state, judge, settings = self._state, self._judge, self.settings
        baseline, last = judge.normal.baseline, judge.memory.recent[-1:]
        if (
            self._views[0] != judge.timeline.windows
            and (lately := judge.memory.latest(200)) is not None
        ):
            fields = views.fields(
                self.schema, last[0].summary, lately, baseline if judge.judging else None
            )
            self._views = judge.timeline.windows, fields
        fit = baseline.tracker.fit if baseline else None
        kinds = set(fit.season.tolist()) if fit else set()
        found = {
            "daily": kinds - {seasons.NONE} and settings.window.seconds < seasons.DAY,
            "weekly": kinds - {seasons.NONE, seasons.DAILY},
        }
        active = tuple(incident.alert for incident in judge.incidents.open)
        points = judge.timeline.points
        return Snapshot(
            stream=self.name,
            domain=settings.domain,
            window=str(settings.window),
            stage="judging" if judge.judging else "scoring" if self.model else "warming_up",
            warmup_progress=self._progress(),
            seasons=tuple(name for name, there in found.items() if there),
            notes=(*self._notes(), *judge.model.notes()),
            records=state.records,
            rejected=dict(state.rejected),
            late=state.late,
            novel=state.novel,
            windows=judge.timeline.windows,
            time=self.time,
            novelty_rate=last[0].summary.novel / last[0].summary.scored
            if last and last[0].summary.scored
            else None,
            fields=self._views[1]
            or tuple(
                FieldView(f.name, kind, 0, 0, 0, {}, {}, 0.0, {}, None)
                for kind, group in zip(views.TYPES, self.schema.groups, strict=True)
                for f in group
            ),
            skipped=self.schema.skipped,
            segments=len(baseline.segments.tracked) if baseline and baseline.segments else 0,
            active=active,
            incidents=(*judge.incidents.past, *active),
            evidence=dict(judge.evidence),
            timeline=tuple(points),
            performance=judge.model.performance(settings),
            labels=dict(judge.model.counts),
            mutes=dict(judge.mutes),
            baseline_version=judge.version,
        )

    def _progress(self) -> float:
        state, window, warmup = self._state, self.settings.window, self.settings.warmup
        if self._judge.judging:
            return 1.0
        read = state.read + sum(map(len, state.held))
        latest = max([state.clock.latest, *(np.fmax.reduce(b.time, initial=0) for b in state.held)])
        seconds = float(np.nan_to_num(max(latest - state.began, 0)))
        if warmup:
            done = read / warmup.records if warmup.records else seconds / warmup.seconds
        elif window.records:
            done = read / window.records / WARMUP_WINDOWS
        else:
            done = (
                self._judge.warmed if state.inferred else min(seconds / window.seconds, read)
            ) / WARMUP_WINDOWS
        return min(done, 0.99)

    def _notes(self) -> list[str]:
        state, judge, settings, notes = self._state, self._judge, self.settings, []
        baseline = judge.normal.baseline
        if state.restarted and not judge.judging:
            notes.append(
                "The window, time, segment or reference changed, so the warm-up began again."
            )
        if state.inferred and not self.schema.watched:
            notes.append("No field is watched; name some with `features`.")
        named = {*settings.features, settings.segment, settings.prediction} - {None}
        seen = [*self.schema.places, *self.schema.skipped]
        if absent := sorted(
            n
            for n in named
            if n and state.inferred and not any(s == n or s.startswith(f"{n}.") for s in seen)
        ):
            notes.append(f"No record has had {', '.join(absent)} so far.")
        if state.late > 0.01 * state.records:
            notes.append(
                f"{state.late / state.records:.0%} of the records came after their window had closed."
            )
        if baseline and judge.judging:
            budget, have = settings.windows_in(settings.false_alarm), baseline.tracker.windows
            if have < min(budget / 10, 200):
                notes.append(
                    f"The history of {have:,} windows is too short to confirm a budget of one false "
                    f"alarm in {budget:,.0f}; the thresholds allow for that, and rest on a model."
                )
            if 0 < baseline.tracker.history.seconds < 14 * seasons.DAY:
                notes.append(
                    "Daily seasons are learned from two days of history, weekly ones from two weeks."
                )
        return notes


def _continued(saved: State, fresh: State) -> State:
    """The saved state or, if its baseline no longer fits the settings, only its counts."""
    if saved.setup == fresh.setup:
        return saved
    judge = fresh.judge
    judge.incidents, judge.mutes = saved.judge.incidents, saved.judge.mutes
    judge.timeline.now = replace(judge.timeline.now, record=saved.records)
    counts = {name: getattr(saved, name) for name in ("records", "rejected", "late", "novel")}
    return replace(fresh, **counts, lens_version=saved.lens_version, restarted=True)
