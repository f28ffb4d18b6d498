"""Decides between novelty and drift, which each tend to set off the other."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from monitor.core import robust
from monitor.core.alerts import Change
from monitor.core.drift.channels import Reading, means, read
from monitor.core.drift.tracker import Alarm
from monitor.core.drift.whole import NOVELTY
from monitor.core.findings import Account, Finding, percent
from monitor.core.judging import recent
from monitor.core.judging.baseline import Baseline
from monitor.core.judging.incidents import Incidents
from monitor.core.novelty import Learner, Pattern, describe
from monitor.core.rows import Rows
from monitor.core.summarising.summary import MOST_STRANGE
from monitor.core.summarising.windows import Window

LEAST_NOVEL = 5  # records, for a novelty incident
SCATTERED = (0.02, 5.0)  # outliers unlike each other must be this share, and this many times usual
STORM = 4  # times as many, where they are in a field that has storms
LAST = 16  # records at a window's end, which show whether the whole stream has moved


class Rise:
    """An alarm of the novelty rate, with the windows since its onset."""

    def __init__(self, alarm: Alarm, windows: Sequence[Window]) -> None:
        self.alarm, self.windows, self.usual = alarm, windows, max(alarm.expected, 0)
        self.novel = sum(window.summary.novel for window in windows)
        self.rate = self.novel / max(sum(window.summary.scored for window in windows), 1)


@dataclass
class Contest:
    """Novel records are their own incident where they are a group apart, and the rest of the stream
    is as it was. Where the whole stream has moved, it is drift.
    """

    alarms: list[Alarm]
    faults: Sequence[Finding]
    reading: Reading
    baseline: Baseline
    learner: Learner
    closed: Sequence[Window]

    def settle(
        self, incidents: Incidents, ordered: bool, masked: Collection[str]
    ) -> tuple[list[Alarm], list[Finding]]:
        """The alarms that stand, and the finding of novelty if there is one."""
        alarm = next((a for a in self.alarms if a.channel == NOVELTY), None)
        if alarm is None:
            return self.alarms, []
        rise = Rise(alarm, self.closed[-alarm.age :])
        caused = [] if incidents.of("novelty") else self._won(rise, incidents, ordered, masked)
        if caused is None:
            return self.alarms, []
        self.baseline.tracker.clear([a.index for a in caused])
        tell = partial(self._tell, rise)
        found = Finding("novelty", "", "novelty", alarm.effect, alarm.age, tell, None, alarm.fading)
        return [a for a in self.alarms if a not in caused], [found]

    def _won(
        self, rise: Rise, incidents: Incidents, ordered: bool, masked: Collection[str]
    ) -> list[Alarm] | None:
        """The drift alarms that a new incident of novelty takes over; None if it is not one."""
        if rise.novel < LEAST_NOVEL or not len(rise.windows[-1].summary.strange):
            return None
        pattern, drift = self._pattern(rise.windows), incidents.of("drift")
        fields = [change.name for change in pattern.changes]
        # In an ordered stream, strange readings also unsettle the levels of those that follow.
        apart = not ordered and self._apart(rise, pattern)
        lone_value = len(fields) == 1 and any(a.channel.change == "unseen" for a in self.alarms)
        caused = self._caused() if apart and not (lone_value or drift) else []

        explained = self._blamed(caused) | {*masked} | (drift.told if drift else set())
        if explained and (not apart or not fields or fields[0] in explained):
            self.baseline.tracker.clear([rise.alarm.index])
            return None
        excused = self.baseline.tracker.excused(self.closed[-1].local)
        if excused & {*fields[:1]} and not self._identical(rise.windows):
            return None
        # Drift of any kind makes a few more records novel.
        storm = STORM if fields and self.baseline.gauge.stormy.get(fields[0]) else 1
        many = rise.rate >= storm * max(SCATTERED[0], SCATTERED[1] * rise.usual)
        clear = many or (rise.rate >= 2 * rise.usual and pattern.tight and not drift)
        # Where the whole stream is strange, drift has had its chance after three windows.
        unexplained = rise.alarm.age >= 3 and len(fields) > 1 and not drift
        return caused if clear and (apart or unexplained) else None

    def _blamed(self, but: list[Alarm]) -> set[str]:
        """The fields that have a fault, or an alarm other than these."""
        channels = [alarm.channel for alarm in self.alarms if alarm not in but]
        names = [name for c in channels for name in (c.field, c.partner)]
        return {name for name in (*names, *(fault.field for fault in self.faults)) if name}

    def _apart(self, rise: Rise, pattern: Pattern) -> bool:
        """Whether the novel records are a group apart, and not the stream itself on the move."""
        if len(pattern.changes) == 1 and self._fringe(pattern.changes[0]):
            return False
        last = np.concatenate([window.summary.sample.novel for window in self.closed[-LAST:]])
        everyone = max(rise.rate, last[-min(LAST, 2 * rise.novel) :].mean()) > 0.5
        if self.baseline.segments:  # or all of some segments
            rows = recent.rows_of(rise.windows[-8:])
            group = self.baseline.group(rows)
            sizes, novels = np.bincount(group), np.bincount(group, rows.novel)
            everyone |= 2 * novels[(2 * novels > sizes) & (sizes >= 3)].sum() > novels.sum()
        return not everyone or (rise.novel >= 50 and self._identical(rise.windows))

    def _identical(self, windows: Sequence[Window]) -> bool:
        """Whether the novel records vary far less than the stream does, in most of its numbers."""
        gauge = self.baseline.gauge
        numbers = np.concatenate([window.summary.strange.numbers for window in windows[-32:]])
        spread = np.ptp(robust.quantiles(numbers, (0.25, 0.75)), axis=0)
        usual = {name: np.ptp(np.quantile(v, (0.25, 0.75))) for name, v in gauge.references.items()}
        narrow = [
            spread[gauge.schema.places[name]] < each / 2 for name, each in usual.items() if each
        ]
        return len(numbers) >= 4 * LEAST_NOVEL and len(narrow) > 1 and np.mean(narrow) > 0.5

    def _fringe(self, change: Change) -> bool:
        """Whether the novel values are merely the edge of where the stream is now."""
        schema = self.baseline.gauge.schema
        if change.name not in self.baseline.gauge.rulers or schema.segment is not None:
            return False
        rows = recent.latest(self.closed, 30)
        values = rows.numbers[:, schema.places[change.name]]
        low, high = robust.quantiles(values, (0.25, 0.75))
        novel = robust.quantile(np.append(values[rows.novel], np.nan), 0.5)
        return bool(low - 2.5 * (high - low) < novel < high + 2.5 * (high - low))

    def _pattern(self, windows: Sequence[Window]) -> Pattern:
        strange = Rows.join([window.summary.strange for window in windows[-32:]])
        strange = strange.sample(MOST_STRANGE).conform(
            self.baseline.gauge.schema, self.learner.schema
        )
        return describe(strange, self.learner.model, self.learner.schema)

    def _tell(self, rise: Rise) -> Account:
        share = f"{percent(rise.rate)} of records are novel, where {percent(rise.usual)} is usual"
        if not any(len(window.summary.strange) for window in rise.windows[-32:]):
            return Account(share)
        pattern = self._pattern(rise.windows)
        return Account(f"{share}: {pattern.phrase}", pattern.changes)

    def _caused(self) -> list[Alarm]:
        """The drift alarms that are mostly the doing of the novel records."""
        drifts = [a for a in self.alarms if a.channel.kind == "drift" and a.channel.field]
        drifts = [a for a in drifts if a.channel.segment is None]
        rows = self.closed[-1].summary.sample
        if not drifts or np.mean(rows.novel) > 0.9:
            return drifts
        others = means(read(self.baseline.measure(rows[~rows.novel])))
        theirs = means(self.reading)[: len(others)] - others
        return [a for a in drifts if not theirs[a.index] / a.shift < 0.5]
