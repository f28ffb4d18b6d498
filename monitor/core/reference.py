"""Makes a reference file into the warm-up of a stream that never ends it."""

import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from monitor.config.stream import StreamSettings
from monitor.config.values import Span
from monitor.core.batch import Batch, joined
from monitor.core.judging.normal import WARMUP_WINDOWS
from monitor.errors import UserError

LEAST_WINDOWS = 2 * WARMUP_WINDOWS
WINDOW = 500  # records, where the stream's own windows cannot be had
IN_ORDER = 0.8  # the share of its times that must rise


class Reference(NamedTuple):
    settings: StreamSettings
    batches: Iterator[Batch]
    ordered: bool  # otherwise it has no times, or they were shuffled and have been taken out

    @classmethod
    def of(cls, batches: Iterable[Batch], settings: StreamSettings) -> "Reference":
        rest, first = filter(len, map(_readable, batches)), list[Batch]()
        while sum(map(len, first)) < WINDOW * LEAST_WINDOWS and (batch := next(rest, None)):
            first.append(batch)
        size = sum(map(len, first)) // LEAST_WINDOWS
        if not size:
            needs = f"needs at least {LEAST_WINDOWS} records"
            raise UserError(f"the reference {settings.reference} {needs}")
        ordered, window = np.mean(np.diff(joined(first).time) >= 0) > IN_ORDER, settings.window
        if not (window.seconds and ordered):
            window = Span(records=min(window.records or WINDOW, size))
        every = itertools.chain(first, rest)
        return cls(
            replace(settings, window=window, warmup=Span(records=2**62)),
            every if ordered else (replace(batch, time=batch.time * np.nan) for batch in every),
            bool(ordered),
        )


def _readable(batch: Batch) -> Batch:
    """A file's bad lines say nothing of the stream."""
    if not batch.rejected:
        return batch
    kept = np.flatnonzero(batch.accepted)
    frame = batch.frame[kept] if batch.frame.width else batch.frame
    return Batch(frame, batch.partition[kept], batch.offset[kept], batch.time[kept])
