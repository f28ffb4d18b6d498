"""The health of a stream's model, version by version."""

import math
from typing import Literal

import msgspec
import numpy as np
import polars as pl

from monitor.config.health import Task
from monitor.config.stream import StreamSettings
from monitor.core.drift.fit import LEAST_WINDOWS
from monitor.core.findings import Finding
from monitor.core.health import figures
from monitor.core.health.ledger import Cohort, Window
from monitor.core.health.outcomes import FEW_CLASSES, OFTEN_EXACT, Outcomes
from monitor.core.health.tally import HITS, MOST_VERSIONS, SIZED, Table, Tally, by_version
from monitor.core.health.version import Version
from monitor.core.snapshot import Performance

MOST_QUEUED = 25_000  # late labels that are kept as rows until their window closes
RETIRED = 5  # windows without a prediction of a version, while others make them
STALLED = 0.2  # of the usual coverage
OUTCOME = ("version", "prediction", "label", "at", "known", "weight")


class Health(msgspec.Struct):
    versions: dict[str, Version] = {}  # the newest last
    counts: dict[str, int] = {}  # of the label join
    queue: list[pl.DataFrame] = []
    windows: int = 0
    end: float = -math.inf  # of the last closed window
    setup: str = ""  # the settings that give the sums their meaning
    down: bool = False

    def add(self, outcomes: Outcomes, settings: StreamSettings) -> None:
        """Take late labels. They count from the close of the next window."""
        for name, count in outcomes.counts.items():
            self.counts[name] = self.counts.get(name, 0) + count
        if outcomes.frame.height:
            self.queue.append(outcomes.frame.select(OUTCOME))
        if len(self.queue) > 64 or sum(map(len, self.queue)) > 2 * MOST_QUEUED:
            self._credit(settings)

    def close(
        self, tally: Tally, window: Window, task: Task | None, settings: StreamSettings
    ) -> list[Finding]:
        if task is None:
            return []
        setup = repr((task, settings.prediction, settings.label, settings.model.threshold))
        if setup != self.setup:
            self.versions, self.setup = {}, setup
        self._enter(tally, window, task, settings)
        self._credit(settings)
        findings = [
            finding
            for version in self.versions.values()
            for finding in version.judge(self.windows, self.end, settings)
            if version.idle < RETIRED
        ]
        self.down = any(finding.kind == "concept" for finding in findings)
        return _leading(findings)

    def accept(self) -> None:
        """Take the model's present errors for its normal ones."""
        self.down = False
        for version in self.versions.values():
            version.accept()

    def rollback(self) -> None:
        """Undo the last `accept`."""
        for version in self.versions.values():
            version.rollback()

    def verdict(self, windows: int) -> Literal["intact", "down"] | None:
        """How the model has done in this many of the last windows. None until labels say."""
        if self.down:
            return "down"
        since = self.windows - max(windows, 1) + 1
        intact = [each.is_intact(since) for each in self.versions.values() if not each.idle]
        return "intact" if any(intact) else None

    def performance(self, settings: StreamSettings) -> tuple[Performance, ...]:
        return tuple(
            Performance(
                name or None,
                version.realised,
                figures.realised(version.gauges[0].usual, version.model),
                version.estimated,
                version.coverage if settings.label else None,
            )
            for name, version in self.versions.items()
        )

    def point(self) -> dict[str, float]:
        """The newest version's figures, for the timeline."""
        for version in reversed(self.versions.values()):
            if not version.idle:
                guessed = {f"estimated_{name}": value for name, value in version.estimated.items()}
                return version.realised | guessed
        return {}

    def notes(self) -> tuple[str, ...]:
        """Why the model's figures may mean less than they seem to."""
        notes = (_note(version) for version in self.versions.values() if not version.idle)
        return tuple(dict.fromkeys(filter(None, notes)))

    def _enter(self, tally: Tally, window: Window, task: Task, settings: StreamSettings) -> None:
        # A cohort runs up to its end, but a count window's last record is at its end.
        end = float(np.nextafter(window.end, np.inf)) if settings.window.records else window.end
        start, self.end, self.windows = self.end, max(self.end, end), self.windows + 1
        tables = {name: table for name, table in tally.tables.items() if table.predictions}
        for name, version in self.versions.items():
            version.idle = 0 if name in tables else version.idle + bool(tables)
        for name, table in tables.items():
            if name not in self.versions and not self._make_room():
                continue
            version = self.versions.setdefault(name, Version(task))
            cohort = Cohort(self.windows, self.windows, start, window._replace(end=self.end), table)
            version.ledger.enter(cohort)
            version.seen += table

    def _make_room(self) -> bool:
        if len(self.versions) >= MOST_VERSIONS:
            name = max(self.versions, key=lambda each: self.versions[each].idle)
            if self.versions[name].idle:
                del self.versions[name]
        return len(self.versions) < MOST_VERSIONS

    def _credit(self, settings: StreamSettings) -> None:
        """Hand the versions the labels of closed windows."""
        if not self.queue:
            return
        queued = pl.concat(self.queue, rechunk=True)
        closed = queued["at"] < self.end
        if (~closed).sum() > MOST_QUEUED:  # a huge window: its ledger sums them as they come
            closed = closed | True
        ahead = queued.filter(~closed)
        self.queue = [ahead] if ahead.height else []
        for name, outcomes in by_version(queued.filter(closed)):
            if name in self.versions:
                self.versions[name].add(outcomes, settings)


def _leading(findings: list[Finding]) -> list[Finding]:
    """The gauges of one model tell one story, so the clearest speaks for them."""
    concept = [finding for finding in findings if finding.kind == "concept"]
    return sorted(concept or findings, key=lambda finding: (finding.fading, -finding.effect))[:1]


def _note(version: Version) -> str | None:
    seen: Table = version.seen
    if version.task == "probability" and len(seen.counts()) > FEW_CLASSES:
        return (
            "The labels have many values. If the model is a regressor, set model.task: regression."
        )
    if version.task == "classes" and seen.labelled >= 100 and not seen.sums[:, HITS].any():
        return "No prediction has equalled its label. Are the classes spelled alike in both?"
    if version.task == "regression" and seen.labelled >= 100:
        exact = seen.sums[0, SIZED][0] / seen.labelled
        if exact > OFTEN_EXACT:
            return "Predictions often equal their labels. For classes, set model.task: classes."
    if len(version.ledger.cohorts) >= LEAST_WINDOWS and not seen.labelled:
        return "No usable label has come so far, so concept drift cannot be seen."
    usual = version.gauges[0].usual
    if usual.predictions and (version.coverage or 0) < STALLED * usual.labelled / usual.predictions:
        return "Labels have all but stopped, so concept drift would go unseen."
    return None
