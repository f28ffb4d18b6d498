"""The rows that a judge keeps: its first windows, to fit on, and its latest, to explain with."""

import msgspec
from msgspec.structs import replace

from monitor.core.rows import Rows
from monitor.core.schema import Schema
from monitor.core.windows import Window

MOST_WINDOWS = 256
FRESH = 8  # windows that keep a large sample
OLD_ROWS = 48  # in each of the others


class Memory(msgspec.Struct):
    early: list[Window] | None = []  # None once the gauge has been made for good
    early_rows: int = 0
    seed: list[Rows] = []  # for the first novelty model
    seed_rows: int = 0
    recent: list[Window] = []

    def keep_early(self, window: Window) -> None:
        if self.early is not None:
            self.early.append(_thinned(window, len(window.summary.sample), 0))
            self.early_rows += len(window.summary.sample) or 1

    def keep_seed(self, rows: Rows, schema: Schema) -> None:
        most = schema.rows_in(1_000_000, 1000, 20_000)
        self.seed.append(rows)
        self.seed_rows += len(rows)
        if len(self.seed) > 100 or sum(map(len, self.seed)) > 2 * most:
            self.seed = [Rows.join(self.seed).sample(most)]

    def keep_recent(self, window: Window, schema: Schema, incident: bool) -> None:
        """Outside an incident, there is little to look back on."""
        recent, size = self.recent, schema.rows_in(50_000, 100, 1024)
        if recent:
            recent[-1] = _thinned(recent[-1], size, 64)
        if len(recent) >= FRESH:
            recent[-FRESH] = _thinned(recent[-FRESH], min(OLD_ROWS, size // 8), 8)
        recent.append(window)
        small = window.summary.records < OLD_ROWS
        del recent[: -MOST_WINDOWS if incident or small else -4 * FRESH]

    def latest(self, least: int) -> Rows | None:
        """The rows of the last window, and of as many before it as make this many."""
        parts: list[Rows] = []
        for window in reversed(self.recent):
            parts.append(window.summary.sample)
            least -= len(window.summary.sample)
            if least <= 0:
                break
        return Rows.join(parts[::-1]) if parts else None

    def conform(self, old: Schema, new: Schema) -> None:
        def conformed(windows: list[Window]) -> list[Window]:
            return [replace(w, summary=w.summary.conform(old, new)) for w in windows]

        self.early, self.recent = self.early and conformed(self.early), conformed(self.recent)
        self.seed = [rows.conform(old, new) for rows in self.seed]


def _thinned(window: Window, rows: int, strange: int) -> Window:
    summary = window.summary
    if len(summary.sample) <= rows and len(summary.strange) <= strange and not summary.unknown:
        return window
    sample, few = summary.sample.sample(rows), summary.strange.sample(strange)
    return replace(window, summary=replace(summary, sample=sample, strange=few, unknown=[]))
