"""Follows the faults that have a rule of their own, and keeps them from passing for drift."""

from collections.abc import Sequence
from functools import partial
from statistics import NormalDist

import msgspec
import numpy as np
from msgspec.structs import replace

from monitor.core import robust
from monitor.core.arrays import Floats
from monitor.core.drift.tracker import Alarm
from monitor.core.findings import Finding
from monitor.core.judging.baseline import Baseline
from monitor.core.judging.incidents import Incidents
from monitor.core.judging.recent import rows_of
from monitor.core.quality.stuck import Stuck
from monitor.core.quality.units import Suspect, Units
from monitor.core.rows import Rows
from monitor.core.summarising.windows import Window

JOLT = 5.0  # standard errors
BELL = np.array([NormalDist().inv_cdf(k / 40) for k in range(1, 40)])  # scores, as they are spread


class Faults(msgspec.Struct):
    units: Units = msgspec.field(default_factory=Units)
    mending: list[str] = []  # fields that were broken in the last window

    def follow(self, window: Window, baseline: Baseline) -> Window:
        """Returns the window without the values that a segment sends in a wrong unit."""
        rows, gauge = window.summary.sample, baseline.gauge
        self.units.follow(rows, gauge.schema, gauge.ends, partial(_jolt, baseline, window.local))
        if not self.units.local:
            return window
        rows = self.units.follow_segments(rows, gauge.schema, baseline.group(rows), baseline.names)
        return replace(window, summary=replace(window.summary, sample=rows))

    def findings(self, baseline: Baseline, stuck: Stuck | None, label: str | None) -> list[Finding]:
        schema = baseline.gauge.schema
        frozen = stuck.findings(schema.numbers, baseline.names) if stuck else []
        # Labels that are all one class for a while are no fault.
        return self.units.findings(schema) + [fault for fault in frozen if fault.field != label]

    def mask(self, found: list[Finding], baseline: Baseline) -> set[str]:
        """The fields whose drift cannot be judged in this window. One in which a fault ends is
        part broken too."""
        broken = [fault.field for fault in found if fault.segment is None]
        masked, self.mending = {*broken, *self.mending, *self.units.doubts}, broken
        if broken:
            baseline.tracker.clear(baseline.drift_of(broken))
        return masked

    def converted(
        self, alarms: list[Alarm], baseline: Baseline, closed: Sequence[Window], told: Incidents
    ) -> set[tuple[str | None, str]]:
        """The segments and numbers whose new drift is, or may yet prove, a change of unit."""
        new = {}
        for alarm in alarms:
            segment, name = alarm.channel.segment, alarm.channel.field
            incident = told.of("drift", segment)
            old = (incident and name in incident.told) or name in self.units.drifting
            if alarm.channel.change in ("location", "spread", "tails") and not old:
                new[segment, name] = alarm
        fresh = (alarm for alarm in new.values() if not alarm.fading)
        if converted := self.units.examine(_suspect(baseline, it, closed) for it in fresh):
            baseline.forget(converted - {*self.units.deferred})
        return converted

    def peek(
        self, window: Window, baseline: Baseline, stuck: Stuck, label: str | None
    ) -> list[Finding]:
        """What a part of a window shows. Nothing is remembered."""
        copy, rows = Faults(self.units.copy()), window.summary.sample
        copy.follow(window, baseline)
        return copy.findings(baseline, stuck.peek(rows, baseline.group), label)


def _jolt(baseline: Baseline, time: float, name: str, rows: Rows) -> Floats | None:
    """What a number's values should be like now, if those of the rows are far from it."""
    fit, gauge, c = baseline.tracker.fit, baseline.gauge, baseline.gauge.location(name)
    values = baseline.judged(rows)[0].numbers[:, gauge.schema.places[name]]
    scores = gauge.rulers[name].score(values)
    if fit is None or not fit.ready[c] or not (n := float(robust.count(scores))):
        return None
    sd = np.sqrt(fit.within[c] / n + fit.between[c]) * fit.sd[0, c]
    far = abs(robust.mean(scores) - fit.expected(time)[c]) >= max(JOLT * sd, 1)
    return _usual(baseline, time, name) if far else None


def _suspect(baseline: Baseline, alarm: Alarm, closed: Sequence[Window]) -> Suspect:
    name, segment, segments = alarm.channel.field, alarm.channel.segment, baseline.segments
    rows, j = rows_of(closed[-alarm.age :]), baseline.gauge.schema.places[name]
    if segments is None or segment is None:
        usual = _usual(baseline, closed[-1].local, name)
        return Suspect(None, name, alarm.age, rows.numbers[:, j], usual)
    g = segments.names.index(segment)
    usual = segments.centre[g, j] + segments.scale[g, j] * baseline.gauge.rulers[name].value(BELL)
    return Suspect(segment, name, alarm.age, rows.numbers[baseline.group(rows) == g, j], usual)


def _usual(baseline: Baseline, time: float, name: str) -> Floats:
    """A number's baseline, scaled to its season."""
    fit, gauge, c = baseline.tracker.fit, baseline.gauge, baseline.gauge.location(name)
    usual = gauge.references[name]
    if fit is None or not fit.season[c] or baseline.segments or usual[0] < 0:
        return usual
    now, median = gauge.rulers[name].value(fit.expected(time)[c]), np.median(usual)
    return usual * (now / median if median else 1)
