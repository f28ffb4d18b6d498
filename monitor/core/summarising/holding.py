"""A stream's first records, held until there are enough to tell what its fields are."""

import math

import msgspec
import numpy as np

from monitor.config.stream import StreamSettings
from monitor.config.values import Span
from monitor.core.arrays import Floats
from monitor.core.batch import Batch, joined
from monitor.core.judging.normal import PATIENCE, WARMUP_RECORDS, WARMUP_WINDOWS
from monitor.core.summarising.clock import wild

FIRST_SCORE = 1000  # records after which they are scored, by default
MOST_HELD = 5000


class Holding(msgspec.Struct):
    """It lets go no later than the warm-up's first stage ends, so nothing waits on it."""

    batches: list[Batch] = []

    def __len__(self) -> int:
        return sum(map(len, self.batches))

    def take(self, batch: Batch, settings: StreamSettings) -> tuple[int, bool]:
        """How many of the batch's records it took, and whether it now has enough."""
        before = len(self)
        time = np.concatenate([*(each.time for each in self.batches), batch.time[:MOST_HELD]])
        wanted = max(_enough(time, settings) - before, 0)
        if len(self.batches) > 20:
            self.batches = [joined(self.batches)]
        self.batches.append(batch.slice(0, min(wanted, len(batch))))
        return len(self.batches[-1]), wanted <= len(batch)

    def seconds(self, window: float) -> float:
        """The event time that it has seen pass."""
        time = np.concatenate([each.time for each in self.batches] or [np.empty(0)])
        return float(np.nan_to_num(np.fmax.reduce(time[-3:], initial=0) - beginning(time, window)))


def beginning(time: Floats, window: float) -> float:
    """The first time that is not wild; NaN if there is none."""
    first = time[~np.isnan(time)][:5]
    if not len(first):
        return math.nan
    return float(first[np.abs(first - np.sort(first)[len(first) // 2]) <= wild(window)][0])


def _enough(time: Floats, settings: StreamSettings) -> int:
    window = settings.window
    elapsed = time - beginning(time, window.seconds)
    if len(time) > 1:  # a lone wild time ends nothing
        elapsed[1:][np.diff(elapsed) > wild(window.seconds)] = 0
        elapsed[0] = 0

    def records(span: Span, times: int = 1) -> int:
        beyond = np.flatnonzero(elapsed >= span.seconds * times)
        return span.records * times or (int(beyond[0]) if len(beyond) else MOST_HELD)

    if settings.warmup:
        return min(records(settings.warmup), MOST_HELD)
    usual = max(records(window, WARMUP_WINDOWS), WARMUP_RECORDS)
    return min(FIRST_SCORE, usual, max(records(window, PATIENCE), WARMUP_WINDOWS))
