"""One version of a model: its ledger, its own baseline, and its figures."""

import math
from collections.abc import Sequence
from itertools import islice

import msgspec
import polars as pl

from monitor.config.health import Task
from monitor.config.stream import StreamSettings
from monitor.core.drift.channels import Rules
from monitor.core.findings import Finding
from monitor.core.health import figures
from monitor.core.health.delays import Delays
from monitor.core.health.figures import Figures, Model
from monitor.core.health.gauge import FEWEST_LABELS, Context, Gauge
from monitor.core.health.ledger import RECENT, Cohort, Ledger
from monitor.core.health.measures import Measure
from monitor.core.health.outcomes import spelled
from monitor.core.health.tally import POOLED, Pairs, Table, total

MOST_CLASSES_WATCHED = 8  # each on its own; all are in the overall error
ENOUGH_RECORDS, ENOUGH_POSITIVES = 2000, 50  # for figures that do not jump about
# Rare errors matter even when they are few standard deviations. A gauge asks for a relative rise.
EFFECT_SHARE = 0.1
BREWING = 0.8  # of the evidence for an alarm


class Version(msgspec.Struct):
    task: Task
    ledger: Ledger = msgspec.field(default_factory=Ledger)
    delays: Delays = msgspec.field(default_factory=Delays)
    gauges: list[Gauge] = []  # the first is of all errors
    replaced: list[Gauge] = []  # by the last acceptance
    seen: Table = Table()  # every label so far
    positive: str | None = None
    heard: float = 0.0  # the latest moment at which a label became known
    idle: int = 0  # windows in which only other versions have predicted
    realised: Figures = {}
    estimated: Figures = {}
    coverage: float | None = None

    @property
    def model(self) -> Model:
        return Model(self.task, self.positive)

    def add(self, outcomes: pl.DataFrame, settings: StreamSettings) -> None:
        """Take late labels."""
        pairs = Pairs.of(outcomes, self.task, settings.model.threshold)
        weight, at, known = (outcomes[name].to_numpy() for name in ("weight", "at", "known"))
        self.ledger.add(pairs, weight, at)
        self.seen += pairs.tables(weight, 0 * pairs.line)[0]
        self.delays.add(pairs, (known - at).clip(0, settings.labels.retention), weight)
        self.heard = max(self.heard, float(known.clip(at).max()))

    def judge(self, number: int, end: float, settings: StreamSettings) -> list[Finding]:
        """Call at the close of each window, once the ledger has it."""
        self._choose_gauges(settings)
        context = self._context(settings)
        for gauge in self.gauges:
            gauge.advance(min(end, self.heard), context)
        self._take_figures(end)
        self.delays.fade()
        # A window may ripen only at the end of the retention, and is needed for a while after.
        oldest = end - 2 * settings.labels.retention
        self.ledger.trim(min(gauge.judged for gauge in self.gauges), oldest)
        return [found for gauge in self.gauges if (found := gauge.finding(number, context))]

    def is_intact(self, since: int) -> bool:
        """Whether labels from this window on have been judged, and nothing is brewing in them."""
        overall = self.gauges[0]
        judged = (
            each for each in self.ledger.until(overall.judged)[-RECENT:] if each.last >= since
        )
        if overall.tracker is None or sum(each.table.labelled for each in judged) < FEWEST_LABELS:
            return False
        return bool(overall.tracker.evidence.max() < BREWING)

    def accept(self) -> None:
        """Learn a new baseline from the windows since the onset, for slower gauges too."""
        self.replaced = []
        if onsets := [gauge.since for gauge in self.gauges if gauge.since]:
            self.replaced = self.gauges
            self.gauges = [Gauge(gauge.measure, judged=max(onsets) - 1) for gauge in self.gauges]

    def rollback(self) -> None:
        self.gauges, self.replaced = self.replaced or self.gauges, []

    def _context(self, settings: StreamSettings) -> Context:
        rules = Rules.of(settings)
        rules = rules._replace(
            budget=rules.budget * len(self.gauges), min_effect=rules.min_effect * EFFECT_SHARE
        )
        onset = min((gauge.since for gauge in self.gauges if gauge.since), default=math.inf)
        return Context(self.ledger, self.delays, self.model, rules, settings, onset)

    def _choose_gauges(self, settings: StreamSettings) -> None:
        positive = figures.positive_class(self.seen, self.task)
        if settings.model.positive is not None:
            positive = spelled(str(settings.model.positive))
        if positive != self.positive and self.task == "probability":
            self.gauges, self.replaced = [], []  # what they took for errors were hits
        self.positive = positive
        wanted = [Measure("errors")]
        if self.task != "regression":
            names = [name for name in self.seen.counts() if name != POOLED]
            names.sort(key=lambda name: name != positive)
            if self.delays.counts and positive in names:  # the stream's judge never sees these
                wanted.append(Measure("share", positive))
            wanted += [Measure("errors", name) for name in names[:MOST_CLASSES_WATCHED]]
        known = {gauge.measure: gauge for gauge in self.gauges}
        self.gauges = [known.get(measure) or Gauge(measure) for measure in wanted]

    def _take_figures(self, end: float) -> None:
        cohorts, wait = self.ledger.cohorts, self.delays.wait(None)
        ripe = (it for it in reversed(cohorts) if it.window.end <= end - wait or it.complete)
        due = [*islice(ripe, RECENT)][::-1]
        covered = total(each.table for each in (due or cohorts)[-20:])
        self.coverage = (
            min(1.0, covered.labelled / covered.predictions) if covered.predictions else None
        )
        since = min((gauge.since for gauge in self.gauges if gauge.since), default=0)
        due = [each for each in due if each.last >= since] or due
        self.realised = figures.realised(self._enough(due, labelled=True), self.model)
        recent = self._enough(cohorts, labelled=False)
        self.estimated = figures.estimated(recent, self.gauges[0].usual, self.model)

    def _enough(self, cohorts: Sequence[Cohort], labelled: bool) -> Table:
        """The sums of as few of the latest windows as give steady figures."""
        counts = self.seen.counts()
        share = counts.get(self.positive or "", self.seen.labelled) / max(self.seen.labelled, 1)
        needed = max(ENOUGH_RECORDS, ENOUGH_POSITIVES / (share or 1))
        sums, size = Table(), 0.0
        for cohort in reversed(cohorts[-RECENT:]):
            sums += cohort.table
            size += cohort.table.labelled if labelled else cohort.table.predictions
            if size >= needed:
                break
        return sums
