"""Takes a stream's closed windows one by one, and says what is wrong."""

from functools import partial

import msgspec
import numpy as np
from msgspec.structs import replace

from monitor.config.stream import StreamSettings
from monitor.core import blame, health, views
from monitor.core.alerts import Alert, Change, Diagnosis
from monitor.core.baseline import NOVELTY, Baseline
from monitor.core.batch import Batch
from monitor.core.findings import Account, Finding, percent
from monitor.core.incidents import Incidents, Mark, Moment
from monitor.core.inference import widened
from monitor.core.memory import Memory
from monitor.core.novelty import Learner
from monitor.core.packing import pack, unpack
from monitor.core.quality.silence import Silence, no_data
from monitor.core.quality.stuck import Stuck
from monitor.core.quality.units import Units
from monitor.core.rows import Rows
from monitor.core.schema import Schema
from monitor.core.snapshot import Histogram, Point
from monitor.core.summary import MOST_UNKNOWN, Summary, first_rows
from monitor.core.timeline import Timeline
from monitor.core.windows import Window
from monitor.errors import UserError

WARMUP_WINDOWS = 20
LEAST_TO_SCORE = 100  # records
GOOD_GAUGE = 3000  # records; until a gauge is made from this many, it is made again as they come
MOST_SPARES = 2  # earlier baselines that can be rolled back to
GROSS = 0.7  # the effect of a fault that does not wait for its window to close
SENSOR_FAULTS = ("stuck", "invalid")


class Normal(msgspec.Struct):
    """All that accepting a new normal changes, and rolling back restores."""

    schema: Schema
    baseline: Baseline | None = None
    learner: Learner | None = None
    stuck: Stuck = msgspec.field(default_factory=Stuck)


class Judge(msgspec.Struct):
    name: str
    normal: Normal
    judging: bool = False
    version: int = 0  # of the baseline
    spares: list[bytes] = []
    gauged: int = 0  # the rows that the gauge was made from
    memory: Memory = msgspec.field(default_factory=Memory)
    timeline: Timeline = msgspec.field(default_factory=Timeline)
    incidents: Incidents = msgspec.field(default_factory=Incidents)
    model: health.Health = msgspec.field(default_factory=health.Health)
    units: Units = msgspec.field(default_factory=Units)
    silence: Silence = msgspec.field(default_factory=Silence)
    mending: list[str] = []  # fields that were broken in the last window
    unknown: list[Batch] = []
    unknown_windows: int = 0
    mutes: dict[str, float] = {}
    evidence: dict[str, dict[str, Histogram]] = {}

    def close(
        self, window: Window, settings: StreamSettings, unjudged: int, live: bool
    ) -> list[Alert]:
        alerts = self._gap(window, settings)
        self.timeline.advance(window, unjudged)
        window = self._unmuted(window)
        self.memory.keep_recent(window, self.normal.schema, bool(self.incidents.open))
        if "" in self.mutes:
            self._model_findings(
                replace(window, summary=replace(window.summary, tally=health.Tally())), settings
            )
        elif self.judging:
            alerts += self._judge(window, settings)
        else:
            self._warm_up(window, settings)
            alerts += self._tell(_all_rejected(window.summary), settings, self.timeline.now, True)
        self._plot(window, live)
        return alerts

    # The warm-up

    def _warm_up(self, window: Window, settings: StreamSettings) -> None:
        normal, memory = self.normal, self.memory
        self._model_findings(window, settings)
        if 2 * sum(window.summary.refused.values()) > window.summary.records:
            return  # a broken feed is no baseline
        if normal.learner is None:
            memory.keep_seed(window.summary.sample, normal.schema)
        if normal.baseline:
            normal.baseline.learn(window, settings)
            self._follow_runs(window.summary.sample, False)
        else:
            memory.keep_early(window)
            if memory.early_rows >= normal.schema.rows_in(1_500_000, 1500, 40_000):
                self._make_baseline(settings)
                memory.early = None
        self._adopt(window, settings)

    @property
    def warmed(self) -> int:
        """The windows that there are to learn from."""
        baseline = self.normal.baseline
        return baseline.tracker.windows if baseline else len(self.memory.early or ())

    def start_scoring(
        self, settings: StreamSettings, more: list[Rows], least: int = LEAST_TO_SCORE
    ) -> None:
        """Fit the first novelty model, on the closed windows and on `more` rows."""
        parts = self.memory.seed + more
        if self.normal.learner is None and sum(map(len, parts)) >= least:
            rows = Rows.join(parts).sample(self.normal.schema.rows_in(1_000_000, 1000, 20_000))
            self.normal.learner = Learner.start(rows, self.normal.schema, settings)
            self.memory.seed = []

    def start_judging(self, settings: StreamSettings) -> None:
        if not self.warmed:
            return
        self.start_scoring(settings, [], 1 if settings.warmup else LEAST_TO_SCORE)
        if self.normal.baseline is None:
            self._make_baseline(settings)
        assert self.normal.baseline is not None
        self.normal.baseline.refit(settings)
        self.judging, self.version = True, 1
        if self.gauged >= GOOD_GAUGE or settings.warmup or settings.reference:
            self.memory.early = None

    def _make_baseline(self, settings: StreamSettings) -> None:
        normal, windows = self.normal, self.memory.early or []
        normal.baseline = Baseline.of(windows, normal.schema, settings)
        normal.stuck = Stuck.of(len(normal.schema.numbers))
        for count, window in enumerate(self._scored(windows), 1):
            normal.baseline.learn(window, settings, own=True)
            self._follow_runs(window.summary.sample, False)
            if self.judging and count == WARMUP_WINDOWS:
                normal.baseline.refit(settings)  # the anchor stays where it was
        self.gauged = self.memory.early_rows

    def _scored(self, windows: list[Window]) -> list[Window]:
        """With the novelty that they would have shown, so that its usual rate is known at once."""
        learner = self.normal.learner
        if learner is None or all(window.summary.scored for window in windows):
            return windows
        rows = Rows.join([window.summary.sample for window in windows])
        novel = learner.model.score(rows.conform(self.normal.schema, learner.schema))[1]
        ends = np.cumsum([len(window.summary.sample) for window in windows])
        return [
            w
            if w.summary.scored
            else replace(w, summary=replace(w.summary, novel=int(n.sum()), scored=len(n)))
            for w, n in zip(windows, np.split(novel, ends[:-1]), strict=True)
        ]

    # Judging

    def _judge(self, window: Window, settings: StreamSettings) -> list[Alert]:
        normal, rows, recent = self.normal, window.summary.sample, self.memory.recent
        baseline = normal.baseline
        assert baseline is not None
        self._follow_runs(rows, True)
        self.units.follow(rows, normal.schema, baseline.usual, partial(baseline.jolt, window.local))
        faults = self._faults(normal.stuck, self.units)
        # A window in which a fault began or ended is part broken too.
        broken = [fault.field for fault in faults if fault.segment is None]
        masked = {*broken, *self.mending, *self.units.doubts}
        self.mending = broken
        if normal.schema.segment is not None and self.mutes:
            masked |= {normal.schema.categories[normal.schema.segment].name}

        look = baseline.step(window, settings, masked, self._calm)
        if masked:
            baseline.tracker.clear(
                [baseline.tracker.channels.index(NOVELTY)] * (not self.incidents.of("novelty"))
            )
        alarms = baseline.alarms(window.local, {(f.segment, f.field) for f in faults})
        if settings.labels.topic is None and settings.label:
            alarms = [
                a
                for a in alarms
                if (a.channel.field, a.channel.change) != (settings.label, "missing")
                or a.effect > GROSS
            ]
        found: list[Finding] = []
        if normal.learner:
            alarms, found = blame.novelty(
                alarms,
                faults,
                look,
                baseline,
                normal.learner,
                recent,
                self.incidents,
                settings.ordered,
            )
        found = [*faults, *blame.findings(alarms, baseline, recent), *found]
        if concept := self._model_findings(window, settings):
            found = [f for f in found if (f.kind, f.field) != ("drift", settings.label)] + concept
        faulty = {f.field for f in found if f.kind == "quality" and f.segment is None}
        schema = normal.schema
        found += self._news(window, settings)
        alerts = self._tell(found, settings, self.timeline.now, True)

        calm = self._calm
        baseline.settle(look, window, settings, calm, faulty)
        if calm and not faulty and not masked:
            self._learn(window, settings)
        if schema is normal.schema:
            self._adopt(window, settings)
        return alerts + self._accept_lasting(settings)

    @property
    def _calm(self) -> bool:
        return not (self.incidents.of("drift") or self.incidents.of("novelty"))

    def _follow_runs(self, rows: Rows, judging: bool) -> None:
        assert self.normal.baseline is not None
        self.normal.stuck.follow(rows, self.normal.baseline.group(rows), judging)

    def _faults(self, stuck: Stuck, units: Units) -> list[Finding]:
        schema, baseline = self.normal.schema, self.normal.baseline
        names: list[str | None] = (
            [*baseline.segments.names] if baseline and baseline.segments else [None]
        )
        found = units.findings(schema) + stuck.findings(schema.numbers, names)
        return [fault for fault in found if fault.segment not in self.mutes]

    def _model_findings(self, window: Window, settings: StreamSettings) -> list[Finding]:
        end = window.end if window.end == window.end else self.timeline.now.record - 1
        place = health.Window(
            end, window.local, self.judging, bool(self.incidents.open) and not self._calm
        )
        return self.model.close(window.summary.tally, place, self.normal.schema.task, settings)

    def _learn(self, window: Window, settings: StreamSettings) -> None:
        normal, memory, rows = self.normal, self.memory, window.summary.sample
        assert normal.baseline is not None
        if alarmed := [i.alert.segment for i in self.incidents.open if i.alert.segment]:
            assert normal.baseline.segments is not None
            rows = rows[
                ~np.isin(normal.baseline.segments.names, alarmed)[normal.baseline.group(rows)]
            ]
        if normal.learner is None:
            memory.keep_seed(rows, normal.schema)
            self.start_scoring(settings, [])
        elif len(rows):
            normal.learner.learn(rows.conform(normal.schema, normal.learner.schema), settings)
        memory.keep_early(window)
        steady = not self.incidents.open and normal.baseline.tracker.evidence.max() < 0.6
        if (
            memory.early is not None
            and steady
            and memory.early_rows >= min(3 * self.gauged, 2 * GOOD_GAUGE)
        ):
            self._make_baseline(settings)
            normal.baseline.refit(settings)
            if self.gauged >= GOOD_GAUGE or len(memory.early) > 500:
                memory.early = None
        elif memory.early_rows > 8 * GOOD_GAUGE:
            memory.early = None

    def glance(self, window: Window, settings: StreamSettings, records: int) -> list[Alert]:
        """Look at the latest part of an open window, for gross faults only."""
        if "" in self.mutes:
            return []
        window, baseline = self._unmuted(window), self.normal.baseline
        found = _all_rejected(window.summary)
        if self.judging and baseline:
            rows, units = window.summary.sample, unpack(pack(self.units), Units)
            units.follow(
                rows, self.normal.schema, baseline.usual, partial(baseline.jolt, window.local)
            )
            alarms = baseline.peek(window, settings)
            gross = [a for a in alarms if a.channel.kind == "quality" and a.effect >= GROSS]
            found = self._faults(self.normal.stuck.peek(rows, baseline.group(rows)), units)
            found += blame.findings([a._replace(age=1) for a in gross], baseline, [window])
        now = replace(self.timeline.after(window), record=records, time=window.summary.times[1])
        start = replace(self.timeline.now, time=window.summary.times[0])
        return self._tell(found, settings, now, False, start)

    # Silence

    def hear(self, now: float, record: int, settings: StreamSettings) -> list[Alert]:
        """Records have arrived, by the wall clock."""
        self.silence.heard, incident = now, self.incidents.of("quality")
        if incident is None or "(no_data)" not in incident.told:
            return []
        incident.told.remove("(no_data)")
        mark = replace(self.timeline.now, record=record, time=now)
        return self.incidents.close(
            lambda a: a is incident.alert and not incident.told, "recovered", mark
        )

    def listen(self, now: float, record: int, settings: StreamSettings) -> list[Alert]:
        """Every partition has been read to its end."""
        heard = self.silence.heard = self.silence.heard or now
        if now - heard <= self.silence.limit(settings.window.seconds) or "" in self.mutes:
            return []
        self.silence.told, mark = True, replace(self.timeline.now, record=record)
        found = [no_data(now - heard)]
        return self._tell(
            found, settings, replace(mark, time=now), False, replace(mark, time=heard)
        )

    def _gap(self, window: Window, settings: StreamSettings) -> list[Alert]:
        """A silence that is found only when it is over, as in a replay."""
        gap = self.silence.gap(window, settings.window.seconds)
        if gap is None or "" in self.mutes:
            return []
        start, end = (replace(self.timeline.now, time=time) for time in gap)
        alone = self.incidents.of("quality") is None
        alerts = self._tell([no_data(gap[1] - gap[0])], settings, end, False, start)
        if incident := self.incidents.of("quality"):
            incident.told.discard("(no_data)")
        return alerts + self.incidents.close(
            lambda a: alone and a.cause == "no_data" and not a.segment, "recovered", end
        )

    # Fields that come later

    def _news(self, window: Window, settings: StreamSettings) -> list[Finding]:
        """New fields are worth a word where most records carry them."""
        summary, known = window.summary, {n for batch in self.unknown for n in batch.frame.columns}
        counts: dict[str, int] = {}
        for batch in summary.unknown:
            for column in batch.frame.get_columns():
                counts[column.name] = counts.get(column.name, 0) + column.count()
        most = min(summary.accepted, MOST_UNKNOWN) / 2
        return [
            Finding("quality", name, "new_field", 0.0, 1, lambda name=name: _new_field(name))  # type: ignore[misc]
            for name, count in sorted(counts.items())
            if count >= max(most, 3)
            and name not in known
            and name not in self.normal.schema.places
            and role_is_open(name, settings)
        ]

    def _adopt(self, window: Window, settings: StreamSettings) -> None:
        """Add to the schema the fields that have shown enough values, and begin to measure them."""
        self.unknown = first_rows(self.unknown + window.summary.unknown)
        self.unknown_windows += bool(self.unknown)
        values = sum(map(len, self.unknown))
        if values >= MOST_UNKNOWN or (self.unknown_windows >= WARMUP_WINDOWS and values >= 20):
            schema = widened(self.normal.schema, self.unknown, settings)
            self.unknown, self.unknown_windows = [], 0
            if schema != self.normal.schema:
                self.conform(schema, settings)
        baseline = self.normal.baseline
        if baseline and baseline.gauge.lacking and self.timeline.windows % 4 == 0:
            recent = self.memory.recent
            counts = sum(w.summary.sample.present(self.normal.schema).sum(axis=0) for w in recent)
            enough = {
                f.name
                for f, n in zip(self.normal.schema.watched, np.atleast_1d(counts), strict=True)
                if n >= 100
            }
            if names := [name for name in baseline.gauge.lacking if name in enough]:
                baseline.make(names, recent)

    def conform(self, schema: Schema, settings: StreamSettings) -> None:
        normal, old = self.normal, self.normal.schema
        self.memory.conform(old, schema)
        normal.schema = schema
        normal.stuck.conform(old.numbers_in(schema) if normal.baseline else np.empty(0, int))
        self.units = Units({n: f for n, f in self.units.faults.items() if n in schema.places})
        if normal.baseline:
            normal.baseline.conform(schema)
        if normal.learner and not {*normal.learner.schema.watched} <= {*schema.watched}:
            self._relearn(self.memory.recent, settings)

    # Incidents

    def _tell(
        self,
        found: list[Finding],
        settings: StreamSettings,
        now: Mark,
        window: bool,
        start: Mark | None = None,
    ) -> list[Alert]:
        if not found and not self.incidents.open:
            return []
        found = [finding for finding in found if finding.segment not in self.mutes]
        onset = self.timeline.onset if start is None else lambda _: start
        kinds = {f.kind for f in found if f.segment is None and f.cause != "new_field"}
        moment = Moment(self.name, settings, now, onset, lambda lead: self._diagnosis(lead, kinds))
        alerts = self.incidents.update(found, moment, window)
        for alert in alerts:
            if alert.status != "resolved" and alert.segment is None:
                self._keep_evidence(alert)
        return alerts

    def _diagnosis(self, lead: Finding, kinds: set[str]) -> Diagnosis:
        if lead.kind == "quality":
            return "sensor_fault" if lead.cause in SENSOR_FAULTS else "broken_feed"
        if lead.kind == "novelty":
            return "new_pattern"
        if lead.kind == "concept":
            if "quality" in kinds:
                return "broken_feed"
            return "input_shift_performance_down" if "drift" in kinds else "concept_drift"
        match self.model.verdict(lead.age):
            case "down":
                return "input_shift_performance_down"
            case "intact":
                return "input_shift_performance_intact"
        return "unknown"

    def _keep_evidence(self, alert: Alert) -> None:
        baseline, recent = self.normal.baseline, self.memory.recent[-min(alert.windows, 64) :]
        if baseline and recent:
            rows = Rows.join([window.summary.sample for window in recent])
            fields = {field.name: field for field in self.normal.schema.watched}
            blamed = [fields[c.name] for c in alert.features[:3] if c.name in fields]
            drawn = {f.name: views.histogram(baseline.gauge, f, rows) for f in blamed}
            kept = {a.id for a in self.incidents.past} | {i.alert.id for i in self.incidents.open}
            self.evidence = {key: each for key, each in self.evidence.items() if key in kept}
            self.evidence[alert.id] = {name: each for name, each in drawn.items() if each}

    def _plot(self, window: Window, live: bool) -> None:
        summary, baseline = window.summary, self.normal.baseline
        drift = baseline.drift if baseline and self.judging else 0.0
        rate = summary.novel / summary.scored if summary.scored else None
        time = window.end if window.end == window.end else None
        point = Point(
            self.timeline.now.record, time, summary.records, drift, rate, self.model.point()
        )
        self.timeline.plot(point, live)

    # Operators

    def _accept_lasting(self, settings: StreamSettings) -> list[Alert]:
        """Only drift is accepted unasked: a lasting attack or fault is still one."""
        if settings.baseline != "following" or self.incidents.of("novelty"):
            return []
        lasting = [
            incident.alert
            for incident in self.incidents.open
            if incident.alert.kind == "drift" and incident.age >= settings.accept_after
        ]
        return self._accept(lasting, settings) if lasting else []

    def accept(self, settings: StreamSettings) -> list[Alert]:
        ended = [i.alert for i in self.incidents.open if i.alert.cause != "no_data"]
        if not ended or not self.judging:
            raise UserError(
                f"stream {self.name} has no open incident, so there is nothing to accept"
            )
        return self._accept(ended, settings)

    def _accept(self, ended: list[Alert], settings: StreamSettings) -> list[Alert]:
        normal, baseline = self.normal, self.normal.baseline
        assert baseline is not None
        self.spares, self.version = [*self.spares, pack(normal)][-MOST_SPARES:], self.version + 1
        self.memory.early = None
        whole = {alert.kind: alert for alert in ended if alert.segment is None}
        if whole.keys() - {"concept"}:
            windows = self.memory.recent[-max(alert.windows for alert in whole.values()) :]
            windows = windows[len(windows) > 2 :]  # the first is part old, part new
            baseline.accept(
                windows, settings, set(whole), [*self.units.faults] * ("quality" in whole)
            )
            self._relearn(windows, settings)
        if any(alert.kind == "quality" for alert in ended):
            normal.stuck.accept()
            self.units, self.mending = Units(), []
        if "concept" in whole:
            self.model.accept(settings)
        if baseline.segments and (names := [a.segment for a in ended if a.segment]):
            baseline.segments.restart(names, baseline.gauge.channels, normal.schema)
        return self.incidents.close(lambda alert: alert in ended, "accepted", self.timeline.now)

    def _relearn(self, windows: list[Window], settings: StreamSettings) -> None:
        rows = Rows.join([window.summary.sample for window in windows]) if windows else None
        self.normal.learner, self.memory.seed = None, []
        if rows:
            self.memory.keep_seed(
                replace(rows, novel=np.zeros(len(rows), bool)), self.normal.schema
            )
            self.start_scoring(settings, [], 1 if settings.warmup else LEAST_TO_SCORE)

    def rollback(self, settings: StreamSettings) -> list[Alert]:
        if not self.spares:
            raise UserError(f"stream {self.name} has no earlier baseline to roll back to")
        schema, self.normal = self.normal.schema, unpack(self.spares.pop(), Normal)
        old, self.version = self.normal.schema, self.version + 1
        self.memory.conform(schema, old)
        self.conform(schema, settings)
        return []

    def mute(self, until: float, segment: str | None) -> list[Alert]:
        baseline = self.normal.baseline
        segments = baseline.segments if baseline else None
        if not until:
            self.mutes.pop(segment or "", None)
            return []
        if segment and self.judging and (segments is None or segment not in segments.names):
            raise UserError(f"stream {self.name} has no segment {segment!r}")
        self.mutes[segment or ""] = until
        if baseline:
            baseline.clear(segment)
        return self.incidents.close(
            lambda a: segment in (None, a.segment), "muted", self.timeline.now
        )

    def _unmuted(self, window: Window) -> Window:
        schema, summary = self.normal.schema, window.summary
        if not self.mutes.keys() - {""} or schema.segment is None:
            return window
        baseline = self.normal.baseline

        def heard(rows: Rows) -> Rows:
            if baseline and baseline.segments:
                return rows[~np.isin(baseline.segments.names, [*self.mutes])[baseline.group(rows)]]
            return rows[~np.isin(rows.words[:, schema.segment], [*self.mutes])]

        sample = heard(summary.sample)
        counts = {"novel": int(sample.novel.sum()), "scored": len(sample) * bool(summary.scored)}
        summary = replace(summary, sample=sample, strange=heard(summary.strange), **counts)
        return replace(window, summary=summary, whole=False)


def role_is_open(name: str, settings: StreamSettings) -> bool:
    from monitor.core.inference import ROLES, role

    return role(name, settings) not in ROLES


def _new_field(name: str) -> Account:
    return Account(f"{name} is a new field", (Change(name, "new_field", 0.0, 0.0, 1.0),))


def _all_rejected(summary: Summary) -> list[Finding]:
    """Needs no baseline: no healthy feed is mostly unreadable."""
    refused = summary.refused
    share = sum(refused.values()) / summary.records
    if share <= 0.5 or summary.records < 10:
        return []
    why = max(refused, key=refused.__getitem__).replace("_", " ")
    account = Account(f"{percent(share)} of records are rejected, mostly as {why}")
    return [Finding("quality", "", "rejected", 2 * share, 1, lambda: account)]
