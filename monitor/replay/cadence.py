"""Windows that suit the data at hand: where it has no time, is short, or is yet to be watched."""

import math
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from monitor.config.stream import LEAST_COUNT_BUDGET, StreamSettings
from monitor.config.values import Duration, Span
from monitor.core.batch import Batch

# Enough records to show a shift of a fifth of a standard deviation. It is not taken from the
# file's length, since no result may depend on later records.
COUNT_WINDOW = 500
_ROUND = "1s 2s 5s 10s 30s 1m 2m 5m 10m 15m 30m 1h 2h 6h 12h 1d 7d 30d"
ROUND_DURATIONS = [Duration.parse(text) for text in _ROUND.split()]


@dataclass
class Extent:
    """How many records there were, and over what time."""

    records: int = 0
    good: int = 0
    first: float = math.inf
    last: float = -math.inf

    def add(self, batch: Batch) -> None:
        self.records += len(batch)
        self.good += len(batch) - len(batch.rejected)
        self.first = float(np.fmin.reduce(batch.time, initial=self.first))
        self.last = float(np.fmax.reduce(batch.time, initial=self.last))

    @property
    def seconds(self) -> float:
        return max(0, self.last - self.first)


def for_source(settings: StreamSettings) -> tuple[StreamSettings, list[str]]:
    """Outside Kafka, records without a `time` field have no time, so durations become counts."""
    notes = []
    if settings.time is None and settings.window.seconds:
        budget = Span(
            records=max(LEAST_COUNT_BUDGET, round(settings.windows_in(settings.false_alarm)))
        )
        reminder = Span(records=max(1, round(settings.windows_in(settings.reminder))))
        notes.append(
            f"With no --time, a window is {COUNT_WINDOW} records instead of {settings.window}."
        )
        window = Span(records=COUNT_WINDOW)
        settings = replace(settings, window=window, false_alarm=budget, reminder=reminder)
    if settings.time is None and settings.warmup and settings.warmup.seconds:
        notes.append(f"With no --time, the warm-up is the default instead of {settings.warmup}.")
        settings = replace(settings, warmup=None)
    return settings, notes


def round_count(most: float) -> int:
    """The largest of 1, 2, 5, 10, 20 ... that is at most this."""
    power = 10 ** int(math.log10(max(1, most)))
    return int(max(step * power for step in (1, 2, 5) if step * power <= max(1, most)))


def round_duration(most: float) -> Duration:
    return max((each for each in ROUND_DURATIONS if each <= most), default=ROUND_DURATIONS[0])
