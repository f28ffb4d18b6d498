"""Replays a file beside its labels, each of which is held back until it became known."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import pairwise

import numpy as np
import polars as pl

from monitor.config.stream import StreamSettings
from monitor.core.alerts import Result
from monitor.core.batch import Batch
from monitor.core.stream import Stream
from monitor.core.summarising.windows import window_of
from monitor.errors import UserError
from monitor.labels.join import LabelJoin


def replayed(
    stream: Stream,
    settings: StreamSettings,
    batches: Iterable[Batch],
    label_batches: Iterable[Batch],
    explain: bool = False,
) -> Iterator[tuple[Batch, Result]]:
    """Feed the stream window by window. Labels that came after the last record are never seen."""
    with closing(sqlite3.connect("")) as db:  # a temporary file
        join = LabelJoin(db, stream, settings)
        labels = _in_order(join, label_batches, settings)
        known, given, now = labels["known"].fill_null(-np.inf).to_numpy(), 0, -np.inf
        for batch in batches:
            for part in _by_window(batch, settings):
                # A count window closes on its last record, and a time window on the next one's
                # first, so this is the latest moment that the coming verdict may know of.
                times = part.time if settings.window.records else part.time[:1]
                if not settings.time:
                    now = np.inf
                elif len(times := times[np.isfinite(times)]):
                    now = times[-1]
                due = max(given, int(np.searchsorted(known, now, side="right")))
                if due > given:
                    join.take(labels[given:due])
                given = due
                result = stream.feed(part, explain=explain)
                join.predictions(part)
                yield part, result


def _in_order(join: LabelJoin, batches: Iterable[Batch], settings: StreamSettings) -> pl.DataFrame:
    parts, columns = [], set()
    for batch in batches:
        parts.append(join.read(batch))
        columns.update(batch.frame.columns)
    if not any(map(len, parts)):
        raise UserError("the file of labels has no records")
    for name in (settings.id, settings.label, settings.time):
        if name and name not in columns:
            raise UserError(f"the labels have no field {name!r}; they have {sorted(columns)[:20]}")
    labels = pl.concat(parts)
    for column, name in (("key", settings.id), ("label", settings.label)):
        if labels[column].null_count() == labels.height:
            raise UserError(f"the labels' field {name!r} is empty in every record")
    return labels.sort("known", maintain_order=True)


def _by_window(batch: Batch, settings: StreamSettings) -> Iterator[Batch]:
    if settings.window.records:
        window = batch.offset // settings.window.records
    else:
        window = window_of(batch.time, settings)
    latest = np.maximum.accumulate(window)
    cuts = [0, *(np.flatnonzero(np.diff(latest)) + 1).tolist(), len(batch)]
    return (batch.slice(start, stop) for start, stop in pairwise(cuts) if stop > start)
