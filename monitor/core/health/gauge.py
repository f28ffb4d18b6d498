"""Follows one measure of a model through the ledger, at the pace that its labels allow."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from monitor.config.stream import Kind, StreamSettings
from monitor.core.drift.channels import Reading, Rules, means
from monitor.core.drift.fit import LEAST_WINDOWS
from monitor.core.drift.tracker import Alarm, Tracker
from monitor.core.findings import Finding
from monitor.core.health import onset
from monitor.core.health.delays import Delays
from monitor.core.health.figures import Model
from monitor.core.health.ledger import RECENT, Cohort, Ledger
from monitor.core.health.measures import Measure, typical_error
from monitor.core.health.tally import Table, total

FEWEST_WINDOWS = 4  # in a baseline, however short the stream's warm-up
NEARLY_COMPLETE = 0.99  # of a window's labels, for its overall error to be free of bias
SURE = 2.5  # standard errors by which the count of errors must confirm an alarm
FEWEST_LABELS = 30  # since the onset: a few bad forecasts in a row are no reason to retrain
REVISED = 0.1  # the relative change in the baseline's errors that calls for learning it again
REDATED = (4, 16)  # windows into an incident at which its onset is dated again


class Context(NamedTuple):
    ledger: Ledger
    delays: Delays
    model: Model
    rules: Rules
    settings: StreamSettings
    onset: float  # the first window of a rise that any gauge has confirmed, or infinity


class Gauge(msgspec.Struct):
    measure: Measure
    tracker: Tracker | None = None
    judged: int = 0  # the number of the last window that it has taken
    scale: float = 1.0  # a regressor's typical error
    learned: tuple[int, int] = (0, 0)  # the first and last window of its warm-up
    warm: Table = Table()  # their sums, as they were when learned
    usual: Table = Table()  # and those of the first calm windows after them
    usual_windows: int = 0
    since: int | None = None  # the first window of a confirmed rise
    confirmed: int = 0  # windows since it was confirmed

    def advance(self, now: float, context: Context) -> None:
        """Take the windows whose labels are ripe."""
        if self.since is None and context.delays.counts and self._revised(context):
            self.tracker, self.judged = None, self.learned[0] - 1
        ripe = self._ripe(now, context)
        if self.tracker is None:
            ripe = self._warm_up(ripe, context)
        for cohort in ripe:
            self._step(cohort, context)

    def finding(self, number: int, context: Context) -> Finding | None:
        alarm = self._alarm()
        if self.since is None or alarm is None:
            return None
        before, after = self.usual, total(each.table for each in self._lately(context))
        if after.labelled <= 0:
            return None
        account = self.measure.tell(before, after, context.model, self.scale, context.settings)
        change, age = account.changes[0], number - self.since + 1
        kind: Kind = "concept" if self.measure.of == "errors" else "drift"
        return Finding(
            kind,
            change.name,
            change.change,
            change.effect,
            age,
            lambda: account,
            fading=alarm.fading,
        )

    def _lately(self, context: Context) -> Sequence[Cohort]:
        """The judged windows, back to the onset of a rise."""
        taken = context.ledger.until(self.judged)[-RECENT:]
        return [cohort for cohort in taken if cohort.last >= (self.since or 0)]

    def _ripe(self, now: float, context: Context) -> Sequence[Cohort]:
        errors = self.measure.of == "errors"
        oldest = now - context.delays.wait(
            self.measure.name if errors else None, hurry=errors and not self._mixes(context)
        )
        waiting, ripe = context.ledger.after(self.judged), 0
        for i, cohort in enumerate(waiting):
            if not cohort.complete and context.delays.counts and cohort.window.end > oldest:
                break
            # Windows after the last one with labels may only be waiting for the next batch.
            if cohort.complete or self.measure.is_in(cohort.table):
                ripe = i + 1
        return waiting[:ripe]

    def _warm_up(self, ripe: Sequence[Cohort], context: Context) -> Sequence[Cohort]:
        """Start a tracker if there are windows enough. Returns those that are left to judge."""
        usable = [cohort for cohort in ripe if self.measure.is_in(cohort.table)]
        early = sum(not cohort.window.judging for cohort in usable)
        size = max(early, FEWEST_WINDOWS) if early > FEWEST_WINDOWS / 2 else LEAST_WINDOWS
        if len(usable) < size or not ripe[-1].window.judging:
            return []
        usable = usable[:size]
        self.warm = total(cohort.table for cohort in usable)
        span = (each for each in ripe if usable[0].first <= each.first <= usable[-1].first)
        self.usual = total(cohort.table for cohort in span)
        self.usual_windows, self.judged = size, usable[-1].last
        self.learned = (usable[0].first, self.judged)
        if context.model.task == "regression":
            self.scale = typical_error(self.warm)
        self.tracker = Tracker.of(self.measure.channels(context.model))
        for cohort in usable:
            if self._fair(cohort.table, context):
                reading = self._reading(cohort.table, context)
                self.tracker.learn(reading, cohort.window.time, context.rules)
        if self.tracker.windows:
            self.tracker.refit(context.rules)
        return [cohort for cohort in ripe if cohort.first > self.judged]

    def _step(self, cohort: Cohort, context: Context) -> None:
        self.judged, window = cohort.last, cohort.window
        reading = self._reading(cohort.table, context)
        if self.tracker is None:
            return
        if not reading[0, 0]:  # its predictions still count, or a rare class would seem common
            if self.usual_windows < RECENT and self._alarm() is None and not window.frozen:
                self.usual += cohort.table
            return
        fair = self._fair(cohort.table, context)
        if fair:
            self.tracker.step(reading, window.time, context.rules)
        elif self.since is not None:
            self.tracker.clear(list(range(reading.shape[1])))
        alarm = self._alarm()
        calm = alarm is None and not window.frozen and cohort.last < context.onset
        if fair:
            self.tracker.settle(reading, window.time, context.rules, calm)
        if calm and self.usual_windows < RECENT:
            self.usual, self.usual_windows = self.usual + cohort.table, self.usual_windows + 1
        if alarm is None:
            self.since = None
        elif self.since is None:
            if self._confirms(alarm, context):
                self.since, self.confirmed = self._onset(alarm, context), 0
        else:
            self.confirmed += 1
            if self.confirmed in REDATED:
                self.since = self._onset(alarm, context)

    def _reading(self, table: Table, context: Context) -> Reading:
        return self.measure.reading(table, context.model, self.scale)

    def _fair(self, table: Table, context: Context) -> bool:
        """Of two classes, one may be missing altogether. Their own gauges then do the work."""
        if self._mixes(context) and context.model.positive is not None:
            return table.labelled >= NEARLY_COMPLETE * table.predictions
        return True

    def _mixes(self, context: Context) -> bool:
        """Whether it is a classifier's overall error, which depends on the classes labelled."""
        return self.measure.name is None and context.model.task != "regression"

    def _alarm(self) -> Alarm | None:
        alarms = self.tracker.alarms(np.nan) if self.tracker else []
        return max(alarms, key=lambda alarm: alarm.effect, default=None)

    def _history(self, context: Context) -> list[tuple[Cohort, Reading]]:
        taken = context.ledger.until(self.judged)[-RECENT:]
        read = [(cohort, self._reading(cohort.table, context)) for cohort in taken]
        return [(cohort, reading) for cohort, reading in read if reading[0, 0] > 0]

    def _confirms(self, alarm: Alarm, context: Context) -> bool:
        """Whether there are really more errors, for the number of predictions made.

        Neither labels that are still to come nor a change in the mix of classes can make it so.
        """
        first = self._history(context)[-alarm.age :][0][0].first
        taken = context.ledger.until(self.judged)[-RECENT:]
        recent = total(cohort.table for cohort in taken if cohort.first >= first)
        if recent.labelled < FEWEST_LABELS:
            return False
        before, after = (self._reading(t, context)[:, alarm.index] for t in (self.usual, recent))
        least = 1 + context.settings.min_effect * (2 if self.measure.of == "share" else 1)

        def rose(earlier: float, later: float) -> bool:
            if min(earlier, later) <= 0:
                return False
            old, new = before[1] / earlier, after[1] / later
            both = earlier + later
            variance = (before[2] + after[2]) / both - ((before[1] + after[1]) / both) ** 2
            return bool(
                new >= least * old
                and (new - old) ** 2 >= SURE**2 * variance * (1 / earlier + 1 / later)
            )

        of_all = rose(self.usual.predictions, recent.predictions)
        of_labelled = rose(self.usual.labelled, recent.labelled)
        if self.measure.of == "share":
            return of_all and of_labelled
        return of_all or (of_labelled and context.delays.alike(self.measure.name))

    def _onset(self, alarm: Alarm, context: Context) -> int:
        history = self._history(context)
        count, errors = np.array([reading[:2, alarm.index] for _, reading in history]).T
        age = onset.dated(
            count, errors, alarm.age, context.settings.model.second_opinion == "adwin"
        )
        return history[-age][0].first

    def _revised(self, context: Context) -> bool:
        """Whether labels that came after the warm-up was learned have changed its story."""
        first, last = self.learned
        cohorts = [cohort for cohort in context.ledger.until(last) if cohort.last >= first]
        if self.tracker is None or not cohorts or cohorts[0].first > first:
            return False
        then = self._reading(self.warm, context)
        now = self._reading(total(cohort.table for cohort in cohorts), context)
        changed = bool(np.any(abs(means(now) - means(then)) > REVISED * means(then)))
        return changed or bool(now[0, 0] > 3 * then[0, 0])
