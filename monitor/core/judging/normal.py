"""What a stream has learned to be normal, and how it comes to: from the warm-up, from calm windows,
and from an incident that is accepted."""

from collections.abc import Sequence

import msgspec
import numpy as np
from msgspec.structs import replace

from monitor.config.stream import StreamSettings
from monitor.core.alerts import Alert
from monitor.core.drift.past import PINNED_WINDOWS
from monitor.core.judging import recent
from monitor.core.judging.baseline import Baseline
from monitor.core.novelty import Learner
from monitor.core.quality.absence import Absence
from monitor.core.quality.stuck import Stuck
from monitor.core.rows import Rows
from monitor.core.schema import Schema
from monitor.core.summarising.windows import Window

# By default, windows are judged after this many of them and this many records, or after PATIENCE.
WARMUP_WINDOWS, WARMUP_RECORDS, PATIENCE = 20, 200, 100
LEAST_TO_SCORE = 100  # records
LEAST_TO_MEASURE = 100  # values of a field that comes late
REFRESH = 1.5  # times the history, at which a young stream's novelty model starts afresh
FEWEST_SEED = 1000  # rows, however wide they are
FAIR_GAUGE = 500
GOOD_GAUGE = 3000  # records; until a gauge is made from this many, it is made again as they come


class Normal(msgspec.Struct):
    schema: Schema
    baseline: Baseline | None = None
    learner: Learner | None = None
    stuck: Stuck = msgspec.field(default_factory=lambda: Stuck.of(0))
    absence: Absence = msgspec.field(default_factory=Absence)
    early: list[Window] | None = []  # the first windows; None once the gauge is made for good
    early_rows: int = 0
    gauged: int = 0  # the rows that the gauge was made from
    seed: list[Rows] = []  # for the first novelty model, and the next ones while seasons unfold
    unordered: bool = False  # from a reference without an order, and not yet met with the stream
    scored_at: int = 0  # the windows that there were when it was fitted

    @property
    def windows(self) -> int:
        """How many there are to learn from."""
        return self.baseline.tracker.windows if self.baseline else len(self.early or ())

    @property
    def progress(self) -> float:
        """Through the default warm-up, which is over at 1."""
        rows = min(self.windows / WARMUP_WINDOWS, self.early_rows / WARMUP_RECORDS)
        return max(rows, self.windows / PATIENCE)

    @property
    def young(self) -> bool:
        return self.baseline is None or self.baseline.tracker.past.young

    def warm_up(self, window: Window, settings: StreamSettings) -> None:
        self._keep_seed(window.summary.sample)
        if self.baseline:
            self.baseline.learn(window, settings)
            self.follow_runs(window.summary.sample, judging=False)
            return
        self._keep_early(window)
        if self.early_rows >= self.schema.rows_in(1_000_000, 1500, 20_000):
            if self.learner:
                self.start_scoring(settings)
            self._make_baseline(settings)
            self.early = None

    def start_scoring(self, settings: StreamSettings, more: Sequence[Rows] = ()) -> None:
        """Fit a novelty model afresh, if the seed and `more` have rows enough."""
        parts = [*self.seed, *more]
        if sum(map(len, parts)) >= (1 if settings.warmup else LEAST_TO_SCORE):
            rows = Rows.sample_of(parts, self._seed_rows)
            self.learner, self.scored_at = Learner.start(rows, self.schema, settings), self.windows

    def end_warmup(self, settings: StreamSettings) -> None:
        unscored = self.learner is None
        self.start_scoring(settings)  # a model of only its first records would flag the rest
        if unscored and self.baseline and self.learner:
            _, novel = self.learner.model.score(Rows.join(self.seed))
            self.baseline.expect_novelty(novel, settings)
        (self.baseline or self._make_baseline(settings)).refit(settings)
        if self.gauged >= GOOD_GAUGE or settings.warmup:
            self.early = None

    def meet_stream(self, windows: Sequence[Window]) -> None:
        """Once the stream has shown some rows, see what a shuffled reference could not tell."""
        if self.unordered and self.baseline and len(rows := recent.latest(windows, 30)) >= 30:
            self.unordered = False
            self.baseline.allow_wandering(rows)

    def follow_runs(self, rows: Rows, judging: bool) -> None:
        """Note which signals stand still, and which segments say nothing."""
        assert self.baseline is not None
        group = self.baseline.group(rows)
        self.stuck.follow(rows, group, judging)
        if self.baseline.segments:
            self.absence.follow(group, len(self.baseline.segments.names), judging)

    def learn(self, window: Window, settings: StreamSettings, alarmed: list[str]) -> None:
        """Take a calm window, less the segments that are in an incident."""
        assert self.baseline is not None
        rows = self.baseline.without(window.summary.sample, alarmed)
        unfolding = settings.unfolding and self.young
        if self.learner is None or unfolding:
            self._keep_seed(rows)
        if self.learner is None or (unfolding and self.windows >= REFRESH * self.scored_at):
            # The hours that were new to the old model were calm, though it took them for novel.
            self.start_scoring(settings)
        elif len(rows):
            self.learner.learn(rows.conform(self.schema, self.learner.schema), settings)
        self.seed = self.seed if unfolding or self.learner is None else []
        if self.early is None or alarmed:
            return
        self._keep_early(window)
        due = self.early_rows >= min(3 * self.gauged, 2 * GOOD_GAUGE)
        if due and self.baseline.drift < 0.6:  # not while a change may be under way
            self._make_baseline(settings).refit(settings)
        if self.gauged >= GOOD_GAUGE or self.early_rows > 8 * GOOD_GAUGE or len(self.early) > 700:
            self.early = None

    def learn_states(
        self, alerts: list[Alert], windows: Sequence[Window], settings: StreamSettings
    ) -> None:
        """Early on, a machine's state that has come and gone is one that it had yet to show."""
        if settings.ordered and self.baseline and self.windows < PINNED_WINDOWS:
            over = (
                a for a in alerts if a.kind == "drift" and a.cause == "recovered" and not a.segment
            )
            names = {change.name for alert in over for change in alert.features}
            self.baseline.remake(
                names & self.baseline.gauge.categories.keys() - {settings.segment or ""},
                windows,
                settings,
            )

    def keep_first_time(self, window: Window, settings: StreamSettings) -> None:
        """Drift on a stream's first day or weekends may be its season, which is nothing novel."""
        if self.gauged >= FAIR_GAUGE:
            self.early = None  # to start again from them would be to forget this
        if (
            settings.unfolding
            and self.baseline
            and self.baseline.tracker.may_be_season(window.local)
        ):
            self._keep_seed(window.summary.sample)
            self.scored_at = 0

    def measure_late_fields(self, windows: Sequence[Window], settings: StreamSettings) -> None:
        """Begin to watch the fields that have by now shown enough values."""
        if self.baseline and self.baseline.gauge.lacking:
            counts = recent.rows_of(windows).present(self.schema).sum(axis=0)
            shown = dict(zip((field.name for field in self.schema.watched), counts, strict=True))
            names = {n for n in self.baseline.gauge.lacking if shown[n] >= LEAST_TO_MEASURE}
            self.baseline.remake(names, windows, settings)

    def conform(self, schema: Schema, windows: Sequence[Window], settings: StreamSettings) -> None:
        """Go over to another schema, which `windows` already have."""
        old, self.schema = self.schema, schema
        self.early = self.early and recent.conformed(self.early, old, schema)
        self.seed = [rows.conform(old, schema) for rows in self.seed]
        if self.baseline:
            self.baseline.conform(schema)
            self.stuck.conform(old.numbers_in(schema))
        if self.learner and not {*self.learner.schema.watched} <= {*schema.watched}:
            self.rescore(windows, settings)

    def rescore(self, windows: Sequence[Window], settings: StreamSettings) -> None:
        """Fit the novelty model afresh, on these windows."""
        self.learner, self.seed = None, []
        if windows:
            self._keep_seed(recent.rows_of(windows))
            self.start_scoring(settings)

    @property
    def _seed_rows(self) -> int:
        most = 8000 if self.schema.segment is None else 20_000
        return self.schema.rows_in(800_000, FEWEST_SEED, most)

    def _keep_seed(self, rows: Rows) -> None:
        self.seed.append(rows)
        # Later fits are frequent, and make do with half.
        most = max(self._seed_rows // 2, FEWEST_SEED) if self.learner else self._seed_rows
        if len(self.seed) > 100 or sum(map(len, self.seed)) > 1.3 * most:
            self.seed = [Rows.sample_of(self.seed, most)]

    def _keep_early(self, window: Window) -> None:
        assert self.early is not None
        self.early.append(recent.thinned(window, len(window.summary.sample), 0))
        self.early_rows += len(window.summary.sample)

    def _make_baseline(self, settings: StreamSettings) -> Baseline:
        windows, again = self._scored(self.early or []), self.baseline is not None
        self.baseline = Baseline.of(windows, self.schema, settings)
        self.stuck, self.gauged = Stuck.of(len(self.schema.numbers)), self.early_rows
        self.absence = Absence()
        for count, window in enumerate(windows, 1):
            self.baseline.learn(window, settings, own=True)
            self.follow_runs(window.summary.sample, judging=False)
            if again and count == max(WARMUP_WINDOWS, len(windows) // 3):
                self.baseline.refit(settings)  # so that the anchor stays at the start
        return self.baseline

    def _scored(self, windows: list[Window]) -> list[Window]:
        """With the novelty that they would have shown, so that its usual rate is known at once."""
        if self.learner is None or (self.baseline and all(w.summary.scored for w in windows)):
            return windows
        rows = recent.rows_of(windows).conform(self.schema, self.learner.schema)
        ends = np.cumsum([len(window.summary.sample) for window in windows])
        flags = np.split(self.learner.model.score(rows)[1], ends[:-1])
        return [
            replace(w, summary=replace(w.summary, novel=int(novel.sum()), scored=len(novel)))
            for w, novel in zip(windows, flags, strict=True)
        ]
