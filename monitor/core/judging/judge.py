"""Takes a stream's closed windows one by one, and says what is wrong."""

import msgspec
from msgspec.structs import replace

from monitor.config.stream import StreamSettings
from monitor.core import health
from monitor.core.alerts import Alert
from monitor.core.drift.first_weeks import may_pass
from monitor.core.findings import Finding
from monitor.core.judging import blame, recent, views
from monitor.core.judging.baseline import GROSS, Baseline
from monitor.core.judging.contest import Contest
from monitor.core.judging.diagnosis import diagnose
from monitor.core.judging.faults import Faults
from monitor.core.judging.incidents import Incidents, Mark, Moment
from monitor.core.judging.normal import Normal
from monitor.core.judging.timeline import Timeline
from monitor.core.packing import pack, unpack
from monitor.core.quality import placeholders
from monitor.core.quality.newcomers import Newcomers
from monitor.core.quality.rejects import unreadable
from monitor.core.quality.silence import Silence, no_data
from monitor.core.schema import Schema
from monitor.core.snapshot import Histogram
from monitor.core.summarising.windows import Window
from monitor.errors import UserError

MOST_SPARES = 2  # earlier baselines that can be rolled back to
STREAM = ""  # in `mutes`, the whole stream


class Judge(msgspec.Struct):
    name: str
    normal: Normal
    version: int = 0  # of the baseline; 0 in the warm-up
    spares: list[bytes] = []
    windows: list[Window] = []  # the recent ones
    timeline: Timeline = msgspec.field(default_factory=Timeline)
    incidents: Incidents = msgspec.field(default_factory=Incidents)
    model: health.Health = msgspec.field(default_factory=health.Health)
    faults: Faults = msgspec.field(default_factory=Faults)
    silence: Silence = msgspec.field(default_factory=Silence)
    newcomers: Newcomers = msgspec.field(default_factory=Newcomers)
    mutes: dict[str, float] = {}
    evidence: dict[str, dict[str, Histogram]] = {}

    @property
    def baseline(self) -> Baseline | None:
        """None until windows are judged."""
        return self.normal.baseline if self.version else None

    def close(self, window: Window, settings: StreamSettings, unjudged: int) -> list[Alert]:
        """`unjudged` records came too late for any window."""
        alerts = self._gap(window, settings)
        self.timeline.advance(window, unjudged)
        window = self._heard(window)
        far = bool(self.incidents.open or (self.baseline and self.baseline.gauge.lacking))
        recent.keep(self.windows, window, self.normal.schema, far)
        if STREAM in self.mutes:
            self._concept(health.Tally(), window, settings)
        elif self.baseline:
            alerts += self._judge(window, self.baseline, settings) + self._accept_lasting(settings)
        else:
            self._concept(window.summary.tally, window, settings)
            if not (found := unreadable(window.summary)):
                self.normal.warm_up(window, settings)
            alerts += self._tell(found, settings)
        drift = self.baseline.drift if self.baseline else 0.0
        self.timeline.plot(window, drift, self.model.point(), live=self.silence.heard is not None)
        self.conform(self.newcomers.adopt(window.summary, self.normal.schema, settings), settings)
        if self.timeline.windows % (4 if len(self.windows) < 64 else 64) == 0:
            self.normal.measure_late_fields(self.windows, settings)
        return alerts

    def end_warmup(self, settings: StreamSettings) -> None:
        if self.normal.windows:
            self.normal.end_warmup(settings)
            self.version = 1

    def _judge(self, window: Window, baseline: Baseline, settings: StreamSettings) -> list[Alert]:
        normal, schema, summary = self.normal, self.normal.schema, window.summary
        normal.follow_runs(summary.sample, judging=True)
        normal.meet_stream(self.windows)
        window = self.faults.follow(window, baseline)
        faults = self.faults.findings(baseline, normal.stuck, settings.label)
        masked = self.faults.mask(faults, baseline)
        absent = settings.ordered and normal.absence.suspected
        if settings.segment and (self.mutes or absent):
            masked.add(settings.segment)  # the mix lacks them

        apart = bool(self.incidents.of("novelty")) and not self.incidents.of("drift")
        reading = baseline.step(window, settings, masked, self._calm, apart)
        frozen = normal.stuck.suspects(schema.numbers, baseline.names)
        alarms = baseline.alarms(window.local, frozen)
        if converted := self.faults.converted(alarms, baseline, self.windows, self.incidents):
            alarms = [alarm for alarm in alarms if not alarm.is_drift_of(converted)]
            masked |= {name for _, name in converted}
            faults = self.faults.findings(baseline, normal.stuck, settings.label)
        faults += normal.absence.findings(baseline.names) if absent else []
        found: list[Finding] = []
        if normal.learner:
            contest = Contest(alarms, faults, reading, baseline, normal.learner, self.windows)
            alarms, found = contest.settle(self.incidents, settings.ordered, masked)
        found = [*faults, *blame.findings(alarms, baseline, self.windows), *found]
        doubtful = not baseline.gauge.rulers.keys().isdisjoint(masked)
        found = self._with_concept(found, doubtful, window, settings)
        faulty = {f.field for f in found if f.kind == "quality" and f.segment is None}
        alerts = self._tell(found + self.newcomers.findings(summary, schema, settings), settings)

        baseline.settle(reading, window.local, settings, self._calm, faulty)
        usual = self._calm and not (settings.unfolding and baseline.tracker.unmet(window.local))
        if usual and not faulty and masked <= {settings.segment}:
            normal.learn(window, settings, [a.segment for a in self.incidents.active if a.segment])
            normal.learn_states(alerts, self.windows, settings)
        elif not usual and not faulty and not self.incidents.of("novelty"):
            normal.keep_first_time(window, settings)
        return alerts

    def _with_concept(
        self, found: list[Finding], doubtful: bool, window: Window, settings: StreamSettings
    ) -> list[Finding]:
        """A model that is fed false inputs is no worse than it was, and is not judged by them."""
        own = {name for name in (settings.prediction, settings.label) if name}
        faults = (f for f in found if f.kind == "quality" and f.field not in own and not f.segment)
        fed_badly = doubtful or any(fault.effect >= GROSS and fault.field for fault in faults)
        tally = health.Tally() if fed_badly else window.summary.tally
        concept = self._concept(tally, window, settings)
        excused = own if fed_badly else own - {settings.prediction} if concept else set()
        if fed_badly and self.baseline:
            self.baseline.tracker.clear(self.baseline.drift_of(own))
        return [f for f in found if f.kind != "drift" or f.field not in excused] + concept

    def glance(self, window: Window, settings: StreamSettings, record: int) -> list[Alert]:
        """Look at the latest part of an open window, for gross faults only."""
        window, found = self._heard(window), unreadable(window.summary)
        if baseline := self.baseline:
            found = self.faults.peek(window, baseline, self.normal.stuck, settings.label)
            found += blame.findings(baseline.peek(window, settings), baseline, [window])
        if not found:
            return []
        start = replace(self.timeline.now, time=window.start)
        end = replace(self.timeline.after(window), record=record)
        return self._tell(found, settings, (start, end))

    def _concept(
        self, tally: health.Tally, window: Window, settings: StreamSettings
    ) -> list[Finding]:
        end = window.end if window.end == window.end else self.timeline.now.record - 1
        place = health.Window(end, window.local, bool(self.version), not self._calm)
        return self.model.close(tally, place, self.normal.schema.task, settings)

    @property
    def _calm(self) -> bool:
        return not (self.incidents.of("drift") or self.incidents.of("novelty"))

    def conform(self, schema: Schema, settings: StreamSettings) -> None:
        if schema is not self.normal.schema:
            self.windows = recent.conformed(self.windows, self.normal.schema, schema)
            self.faults.units = self.faults.units.kept_for(schema)
            self.normal.conform(schema, self.windows, settings)

    def _tell(
        self, found: list[Finding], settings: StreamSettings, span: tuple[Mark, Mark] | None = None
    ) -> list[Alert]:
        """Findings are of the last closed window, or else of a `span` outside any."""
        if STREAM in self.mutes or not (found or self.incidents.open or self.incidents.ended):
            return []
        found = [finding for finding in found if finding.segment not in self.mutes]
        timeline = self.timeline
        now = span[1] if span else timeline.now

        def onset(age: int) -> Mark:
            return span[0] if span and age <= 1 else timeline.onset(age - bool(span))

        moment = Moment(
            self.name, settings, now, onset, lambda lead: diagnose(lead, found, self.model)
        )
        alerts = self.incidents.update(found, moment, window=span is None)
        for alert in alerts:
            if alert.status != "resolved" and not alert.segment and self.baseline and self.windows:
                kept = {each.id for each in (*self.incidents.past, *self.incidents.active)}
                self.evidence = {key: each for key, each in self.evidence.items() if key in kept}
                self.evidence[alert.id] = views.evidence(alert, self.baseline.gauge, self.windows)
        return alerts

    def hear(self, now: float, record: int) -> list[Alert]:
        """Records have arrived, by the wall clock."""
        self.silence.hear(now)
        return self.incidents.end_silence(replace(self.timeline.now, record=record, time=now))

    def listen(self, now: float, record: int, settings: StreamSettings) -> list[Alert]:
        """Every partition has been read to its end."""
        heard = self.silence.heard = self.silence.heard or now
        if now - heard <= self.silence.limit(settings.window.seconds):
            return []
        self.silence.told = True
        start, end = (replace(self.timeline.now, record=record, time=t) for t in (heard, now))
        return self._tell([no_data(now - heard)], settings, (start, end))

    def _gap(self, window: Window, settings: StreamSettings) -> list[Alert]:
        """A silence that is found only when it is over, as in a replay."""
        if (gap := self.silence.gap(window, settings.window.seconds)) is None:
            return []
        start, end = (replace(self.timeline.now, time=time) for time in gap)
        alerts = self._tell([no_data(gap[1] - gap[0])], settings, (start, end))
        return alerts + self.incidents.end_silence(end)

    def _accept_lasting(self, settings: StreamSettings) -> list[Alert]:
        """Only drift is accepted unasked: a lasting attack or fault is still one."""
        if settings.baseline != "following" or self.incidents.of("novelty"):
            return []
        drifts = (
            each for each in self.incidents.open if each.alert.kind == "drift" and not each.lull
        )
        lasting = [each.alert for each in drifts if each.standing >= settings.accept_after]
        if lasting and settings.unfolding and self.normal.young:
            length, time = settings.window.seconds, self.windows[-1].local
            lasting = [alert for alert in lasting if not may_pass(alert.windows * length, time)]
        return self.accept(lasting, settings) if lasting else []

    def accept(self, ended: list[Alert], settings: StreamSettings) -> list[Alert]:
        normal, baseline = self.normal, self.baseline
        if baseline is None or not ended:
            raise UserError(f"stream {self.name} has no open incident, so nothing to accept")
        normal.early = None
        self.spares, self.version = [*self.spares, pack(normal)][-MOST_SPARES:], self.version + 1
        whole = {alert.kind: alert.windows for alert in ended if alert.segment is None}
        if whole.keys() - {"concept"} and self.windows:
            windows = self.windows[-max(whole.values()) :]
            windows = windows[len(windows) > 2 :]  # the first is part old, part new
            converted = {*self.faults.units.faults} if "quality" in whole else set()
            baseline.accept(windows, settings, {*whole}, converted)
            normal.rescore(windows, settings)
        if any(alert.kind == "quality" for alert in ended):
            normal.stuck.accept()
            normal.absence.accept()
            self.faults = Faults()
        self.model.accept()
        if baseline.segments and (names := [alert.segment for alert in ended if alert.segment]):
            baseline.segments.restart(names, baseline.gauge)
        return self.incidents.close(ended, "accepted", self.timeline.now)

    def rollback(self, settings: StreamSettings) -> None:
        if not self.spares:
            raise UserError(f"stream {self.name} has no earlier baseline to roll back to")
        schema, self.normal = self.normal.schema, unpack(self.spares.pop(), Normal)
        self.normal.conform(schema, self.windows, settings)
        self.model.rollback()
        self.version += 1

    def mute(self, until: float, segment: str | None) -> list[Alert]:
        baseline = self.baseline
        if not until:
            self.mutes.pop(segment or STREAM, None)
            return []
        if segment and baseline and not (baseline.segments and segment in baseline.segments.names):
            raise UserError(f"stream {self.name} has no segment {segment!r}")
        self.mutes[segment or STREAM] = until
        if baseline:
            baseline.clear(segment)
        ended = [alert for alert in self.incidents.active if segment in (None, alert.segment)]
        return self.incidents.close(ended, "muted", self.timeline.now)

    def _heard(self, window: Window) -> Window:
        """The window without placeholders, and without the records of muted segments."""
        if not (baseline := self.normal.baseline):
            return window
        window = replace(window, summary=placeholders.marked(window.summary, baseline.gauge.reach))
        if not self.mutes.keys() - {STREAM}:
            return window
        summary = window.summary
        sample, strange = (
            baseline.without(r, [*self.mutes]) for r in (summary.sample, summary.strange)
        )
        counts = {"novel": int(sample.novel.sum()), "scored": len(sample) * bool(summary.scored)}
        summary = replace(summary, sample=sample, strange=strange, **counts)
        return replace(window, summary=summary, whole=False)
