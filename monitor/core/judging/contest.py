"""Decides between novelty and drift, which each tend to set off the other."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from monitor.core.alerts import Change
from monitor.core.drift import robust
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
LAST = 16  # records at a window's end, which show whether the whole stream has moved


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
        windows = self.closed[-alarm.age :]
        novel, scored = (sum(getattr(w.summary, n) for w in windows) for n in ("novel", "scored"))
        rate, usual = novel / max(scored, 1), max(alarm.expected, 0)
        tell = partial(self._tell, windows, rate, usual)
        finding = Finding(
            "novelty", "", "novelty", alarm.effect, alarm.age, tell, None, alarm.fading
        )
        if incidents.of("novelty"):
            return self.alarms, [finding]
        if novel < LEAST_NOVEL or not len(windows[-1].summary.strange):
            return self.alarms, []

        pattern = self._pattern(windows)
        fields = [change.name for change in pattern.changes]
        # In an ordered stream, strange readings also unsettle the levels of those that follow.
        apart = not ordered and self._apart(windows, pattern, novel, rate)
        lone_value = len(fields) == 1 and any(a.channel.change == "unseen" for a in self.alarms)
        caused = self._caused() if apart and not (lone_value or incidents.of("drift")) else []
        standing = [a for a in self.alarms if a not in caused]
        explained = {a.channel.field for a in standing} | {f.field for f in self.faults} | {*masked}
        explained |= {a.channel.partner or "" for a in standing}
        explained |= drift.told if (drift := incidents.of("drift")) else set()
        explained.discard("")
        if explained and (not apart or not fields or fields[0] in explained):
            self.baseline.tracker.clear([alarm.index])
            return self.alarms, []
        first_days = self.baseline.tracker.first_days
        if first_days and first_days.moving & {*fields[:1]} and not self._identical(windows):
            return self.alarms, []  # an hour of the day that the model has yet to see
        # Drift of any kind makes a few more records novel.
        many = rate >= max(SCATTERED[0], SCATTERED[1] * usual)
        slight = not many and (rate < 2 * usual or not pattern.tight or drift)
        if slight or (not apart and (alarm.age < 3 or len(fields) <= 1 or drift)):
            return self.alarms, []
        self.baseline.tracker.clear([a.index for a in caused])
        return standing, [finding]

    def _apart(self, windows: Sequence[Window], pattern: Pattern, novel: int, rate: float) -> bool:
        """Whether the novel records are a group apart, and not the stream itself on the move."""
        if len(pattern.changes) == 1 and self._fringe(pattern.changes[0]):
            return False
        last = np.concatenate([window.summary.sample.novel for window in self.closed[-LAST:]])
        everyone = max(rate, last[-min(LAST, 2 * novel) :].mean()) > 0.5
        if self.baseline.segments:  # or all of some segments
            rows = recent.rows_of(windows[-8:])
            group = self.baseline.group(rows)
            sizes, novels = np.bincount(group), np.bincount(group, rows.novel)
            everyone |= 2 * novels[(2 * novels > sizes) & (sizes >= 3)].sum() > novels.sum()
        return not everyone or (novel >= 50 and self._identical(windows))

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

    def _tell(self, windows: Sequence[Window], rate: float, usual: float) -> Account:
        share = f"{percent(rate)} of records are novel, where {percent(usual)} is usual"
        if not any(len(window.summary.strange) for window in windows[-32:]):
            return Account(share)
        pattern = self._pattern(windows)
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
