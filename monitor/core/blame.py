"""From alarms to findings, such that one cause makes one incident."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from monitor.core.baseline import NOVELTY, WHOLE, Baseline, Look
from monitor.core.drift import explain, robust
from monitor.core.drift.channels import means
from monitor.core.drift.seasons import DAY
from monitor.core.drift.tracker import Alarm
from monitor.core.findings import Account, Finding, percent
from monitor.core.incidents import Incidents
from monitor.core.novelty import Learner, Pattern, describe
from monitor.core.rows import Rows
from monitor.core.summary import MOST_STRANGE
from monitor.core.windows import Window

# A field is blamed for its plainest change only; the others mostly follow from it.
PLAINEST = {"unseen": 1.5, "location": 1.5, "dominance": 1.5, "spread": 0.8, "tails": 0.5}
LEAST_NOVEL = 5  # records, for a novelty incident
SCATTERED = (0.02, 5.0)  # outliers unlike each other must be this share, and this many times usual
LAST = 16  # records at a window's end, which show whether the whole stream has moved


def findings(
    alarms: Sequence[Alarm], baseline: Baseline, recent: Sequence[Window]
) -> list[Finding]:
    """One finding for each field, most to blame first. Novelty is left to `novelty`."""
    faulty = {(a.channel.segment, a.channel.field) for a in alarms if a.channel.kind == "quality"}
    direct = {a.channel.field for a in alarms if a.channel.change != "relation"}
    schema, best = baseline.gauge.schema, {}
    length = recent[-1].end - recent[-1].start
    day = int(DAY // length) if length > 0 else 0
    mix = None if schema.segment is None else schema.categories[schema.segment].name
    for alarm in sorted(alarms, key=lambda alarm: (alarm.channel.field != mix, -_weight(alarm))):
        channel = alarm.channel
        about = channel.segment, channel.field
        if channel is NOVELTY or channel == NOVELTY:
            continue
        if channel.kind == "drift" and channel.field and about in faulty:
            continue
        if channel.change == "relation" and {channel.field, channel.value} & direct:
            continue
        best.setdefault((*about, channel.kind), alarm)
    return [
        Finding(
            alarm.channel.kind,
            alarm.channel.field,
            alarm.channel.change,
            alarm.effect,
            alarm.age,
            partial(_account, alarm, baseline, recent),
            alarm.channel.segment,
            alarm.fading,
            alarm.shift > 0,
            day * alarm.seasonal,
        )
        for alarm in best.values()
    ]


def _weight(alarm: Alarm) -> float:
    rose = alarm.shift > 0 or alarm.channel.change != "share"  # the other shares had to fall
    weight = alarm.effect * PLAINEST.get(alarm.channel.change, 1) * (1 if rose else 0.7)
    return weight / (100 if alarm.fading else 1)


def _account(alarm: Alarm, baseline: Baseline, recent: Sequence[Window]) -> Account:
    channel, segments = alarm.channel, baseline.segments
    windows = recent[-alarm.age :]
    rows = Rows.join([window.summary.sample for window in windows])
    if segments and channel.segment is not None:
        g, usual = segments.names.index(channel.segment), None
        rows, column = (
            rows[baseline.group(rows) == g],
            segments.columns[alarm.index % len(segments.columns)],
        )
        if channel.field in baseline.gauge.rulers:
            j = baseline.gauge.schema.places[channel.field]
            usual = float(segments.centre[g, j]), float(segments.scale[g, j])
        mean = float(robust.mean(baseline.measure(rows)[:, column]))
        case = explain.Case(alarm, baseline.gauge, rows, mean, alarm.expected, False, usual)
        return explain.tell(case)

    fit, c = baseline.tracker.fit, alarm.index
    assert fit is not None
    counts = np.array([len(window.summary.sample) + 1e-9 for window in windows])
    expected = float(np.average([fit.expected(w.local)[c] for w in windows], weights=counts))
    mean = expected + alarm.shift
    if channel in WHOLE:
        seen = np.array(
            [means(baseline.read_whole(window))[WHOLE.index(channel)] for window in windows]
        )
        mean = float(robust.mean(seen, counts)) if robust.count(seen) else mean
    elif channel.change not in ("relation", "direction") and len(rows):
        seen = np.concatenate([baseline.measure(w.summary.sample)[:, c] for w in windows[-32:]])
        mean = float(robust.mean(seen)) if robust.count(seen) else mean
    elif channel.change == "relation":
        seen = baseline.measure(windows[-1].summary.sample)[:, c]
        mean = float(robust.mean(seen)) if len(seen) >= 100 and robust.count(seen) else mean
    fixed = not fit.season[c] and (channel.change != "location" or abs(expected) < 0.05)
    return explain.tell(explain.Case(alarm, baseline.gauge, rows, mean, expected, fixed))


def novelty(
    alarms: list[Alarm],
    faults: Sequence[Finding],
    look: Look,
    baseline: Baseline,
    learner: Learner,
    recent: Sequence[Window],
    incidents: Incidents,
    ordered: bool,
) -> tuple[list[Alarm], list[Finding]]:
    """Decide between novelty and drift, which each tend to set off the other.

    Novel records are their own incident where they are a group apart, and the rest of the stream
    is as it was. Returns the alarms that stand, and the finding of novelty if there is one.
    """
    alarm = next((a for a in alarms if a.channel == NOVELTY), None)
    if alarm is None:
        return alarms, []
    windows, window = recent[-alarm.age :], recent[-1]
    novel, scored = (sum(getattr(w.summary, n) for w in windows) for n in ("novel", "scored"))
    rate, usual = novel / max(scored, 1), max(alarm.expected, 0)

    def pattern() -> Pattern:
        strange = Rows.join([w.summary.strange for w in windows[-32:]]).sample(MOST_STRANGE)
        strange = strange.conform(baseline.gauge.schema, learner.schema)
        return describe(strange, learner.model, learner.schema)

    def tell() -> Account:
        if not sum(len(w.summary.strange) for w in windows[-32:]):
            return Account(f"novel records: {percent(rate)}")
        seen = pattern()
        share = f"{percent(rate)} of records are novel, where {percent(usual)} is usual"
        return Account(f"{share}: {seen.phrase}", seen.changes)

    finding = Finding("novelty", "", "novelty", alarm.effect, alarm.age, tell, None, alarm.fading)
    drifts = [a for a in alarms if a.channel.kind == "drift" and a.channel.field]
    caused = _caused_by_novel(drifts, look, baseline, window)
    if not incidents.of("novelty"):
        if novel < LEAST_NOVEL or not len(window.summary.strange):
            return alarms, []
        seen = pattern()
        fields = [change.name for change in seen.changes]
        everyone = max(rate, window.summary.sample.novel[-LAST:].mean()) > 0.5
        apart = not ordered and (not everyone or (seen.tight and len(fields) > 1))
        lone_value = len(fields) == 1 and any(a.channel.change == "unseen" for a in drifts)
        if not apart or lone_value or incidents.of("drift"):
            caused = []
        explained = {a.channel.field for a in alarms if a not in caused and a.channel.field}
        explained |= {fault.field for fault in faults}
        if explained and (not apart or not fields or fields[0] in explained):
            baseline.tracker.clear([alarm.index])
            return alarms, []
        slight = rate < max(SCATTERED[0], SCATTERED[1] * usual)
        if (slight and not seen.tight) or rate < 2 * usual or (not apart and alarm.age < 3):
            return alarms, []
    baseline.tracker.clear([a.index for a in caused if a.channel.segment is None])
    return [a for a in alarms if a not in caused], [finding]


def _caused_by_novel(
    drifts: list[Alarm], look: Look, baseline: Baseline, window: Window
) -> list[Alarm]:
    """The alarms that the records which are not novel give no ground for."""
    rows, tracker = window.summary.sample, baseline.tracker
    if not drifts or not rows.novel.any():
        return []
    if np.mean(rows.novel) > 0.9:
        return drifts
    rest = baseline.read_rows(rows[~rows.novel])
    without, with_them = (tracker.residuals(each, window.local) for each in (rest, look.reading))
    return [
        alarm
        for alarm in drifts
        if alarm.channel.segment is not None
        or not abs(without[alarm.index]) > 0.4 * max(abs(with_them[alarm.index]), abs(alarm.shift))
    ]
