"""The latest closed windows, thinned as they age: what alerts are explained with."""

from collections.abc import Sequence

from msgspec.structs import replace

from monitor.core.rows import Rows
from monitor.core.schema import Schema
from monitor.core.summarising.windows import Window

MOST_WINDOWS = 256
FRESH = 8  # windows that keep a large sample
OLD_ROWS = 48  # in each of the others


def keep(recent: list[Window], window: Window, schema: Schema, far: bool) -> None:
    """Unless there is reason to look `far` back, a few windows will do, or many small ones."""
    size, far = schema.rows_in(50_000, 100, 1024), far or window.summary.records < OLD_ROWS
    if recent:
        recent[-1] = thinned(recent[-1], size, 64)
    if far and len(recent) >= FRESH:
        recent[-FRESH] = thinned(recent[-FRESH], min(OLD_ROWS, size // 8), 8)
    recent.append(window)
    del recent[: -MOST_WINDOWS if far else -FRESH]


def rows_of(windows: Sequence[Window]) -> Rows:
    return Rows.join([window.summary.sample for window in windows])


def latest(recent: Sequence[Window], least: int) -> Rows:
    """The rows of the last window, and of as many before it as make this many."""
    count = 0
    for window in reversed(recent):
        count, least = count + 1, least - len(window.summary.sample)
        if least <= 0:
            break
    return rows_of(recent[-count:])


def conformed(windows: Sequence[Window], old: Schema, new: Schema) -> list[Window]:
    return [replace(window, summary=window.summary.conform(old, new)) for window in windows]


def thinned(window: Window, rows: int, strange: int) -> Window:
    summary = window.summary
    if len(summary.sample) <= rows and len(summary.strange) <= strange and not summary.unknown:
        return window
    sample, few = summary.sample.sample(rows), summary.strange.sample(strange)
    return replace(window, summary=replace(summary, sample=sample, strange=few, unknown=[]))
