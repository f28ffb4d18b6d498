"""From alarms to findings: which fields are to blame, and for what."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from monitor.core.drift import explain
from monitor.core.drift.channels import means
from monitor.core.drift.seasons import DAY
from monitor.core.drift.tracker import Alarm
from monitor.core.drift.whole import NOVELTY, WHOLE, read_whole
from monitor.core.findings import Account, Finding
from monitor.core.judging.baseline import Baseline
from monitor.core.rows import Rows
from monitor.core.summarising.windows import Window

# A field is blamed for its plainest change only; the others mostly follow from it.
PLAINEST = {"unseen": 1.5, "location": 1.5, "dominance": 1.5, "spread": 0.8, "tails": 0.5}


def findings(
    alarms: Sequence[Alarm], baseline: Baseline, closed: Sequence[Window]
) -> list[Finding]:
    """One finding for each field, most to blame first. Novelty is left to `contest`."""
    if not alarms:
        return []
    faulty = {(a.channel.segment, a.channel.field) for a in alarms if a.channel.kind == "quality"}
    direct = {a.channel.field for a in alarms if a.channel.change != "relation"}
    schema = baseline.gauge.schema
    best: dict[tuple[str | None, str, str], Alarm] = {}
    length = closed[-1].end - closed[-1].start
    day = int(DAY // length) if length > 0 else 0
    mix = None if schema.segment is None else schema.categories[schema.segment].name
    for alarm in sorted(
        alarms,
        key=lambda alarm: (
            alarm.channel.kind != "quality",
            alarm.channel.field != mix,
            -_weight(alarm),
        ),
    ):
        channel = alarm.channel
        about = channel.segment, channel.field
        if channel == NOVELTY:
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
            partial(_account, alarm, baseline, closed),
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


def _account(alarm: Alarm, baseline: Baseline, closed: Sequence[Window]) -> Account:
    channel, segments = alarm.channel, baseline.segments
    gauge, windows, c = baseline.gauge, closed[-alarm.age :], alarm.index
    parts = [window.summary.sample for window in windows]
    expected, units, fixed = np.full(len(parts), alarm.expected), None, False
    if segments and channel.segment is not None:
        g, c = segments.names.index(channel.segment), segments.columns[c % len(segments.columns)]
        parts = [Rows.join(parts)]
        parts, expected = [parts[0][baseline.group(parts[0]) == g]], expected[:1]
        if channel.field in gauge.rulers:
            j = gauge.schema.places[channel.field]
            units = float(segments.centre[g, j]), float(segments.scale[g, j])
    elif fit := baseline.tracker.fit:
        expected = np.array([fit.expected(window.local)[c] for window in windows])
        if not fit.season[c]:
            fixed = channel.change != "location" or abs(expected[0]) < 0.05

    rows, sizes = Rows.join(parts), np.array([len(part) for part in parts])
    if channel in WHOLE:
        sizes = np.ones(len(windows), int)
        values = np.array([means(read_whole(w))[WHOLE.index(channel)] for w in windows])
    elif channel.change in ("spread", "relation", "dominance", "words"):  # each window by itself
        values = np.concatenate([baseline.measure(part)[:, c] for part in parts])
    else:
        values = baseline.measure(rows)[:, c]
    window = np.repeat(np.arange(len(sizes)), sizes)
    known = ~np.isnan(values)
    return explain.tell(
        explain.Case(
            alarm, gauge, rows, values[known], expected[window][known], window[known], fixed, units
        )
    )
