"""Seeded streams, and a short way to run them through the engine."""

from datetime import UTC, datetime

import numpy as np
import polars as pl
from scipy.signal import lfilter

from monitor.config.load import stream_settings
from monitor.core.batch import Batch
from monitor.core.stream import Stream

HOUR, DAY = 3600, 86400
MONDAY = datetime(2026, 1, 5, tzinfo=UTC).timestamp()
COUNTED = {"window": 200, "warmup": 8000}
TIMED = {"time": "ts", "window": "1h"}


def start(saved=None, **settings):
    return Stream("test", stream_settings({"domain": "fraud", **settings}), saved)


def batch_of(columns, first=0):
    frame = pl.DataFrame(columns, nan_to_null=True)
    time = frame["ts"].cast(pl.Float64).to_numpy().copy() if "ts" in frame else None
    return Batch.of(frame, first, time)


def feed(stream, columns, size=50_000, now=None):
    batch = batch_of(columns, stream.snapshot().records)
    parts = (batch.slice(at, min(at + size, len(batch))) for at in range(0, len(batch), size))
    return [alert for part in parts for alert in stream.feed(part, now).alerts]


def run(columns, **settings):
    stream = start(**settings)
    return feed(stream, columns) + stream.finish()


def firing(alerts):
    return [alert for alert in alerts if alert.status == "firing"]


def story(alerts):
    """Each incident's start and end, as (status, kind, the field most to blame)."""
    return [
        (alert.status, alert.kind, alert.features[0].name if alert.features else None)
        for alert in alerts
        if alert.status != "updated"
    ]


def normals(n, seed=0, names="abc"):
    rng = np.random.default_rng(seed)
    return {name: rng.normal(size=n) for name in names}


def sensor(n, memory, seed=0):
    """Unit variance, with this correlation between neighbours."""
    noise = np.random.default_rng(seed).normal(size=n + 5000)
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], noise)[5000:]


def times(days, per_hour, seed=0):
    n = int(days * 24 * per_hour)
    return MONDAY + np.sort(np.random.default_rng(seed).uniform(0, days * DAY, n))


def cycle(ts, seed=0):
    """Highest at noon, and lower at the weekend."""
    weekend = (ts - MONDAY) % (7 * DAY) >= 5 * DAY
    noise = np.random.default_rng(seed + 1).normal(0, 3, len(ts))
    return 50 - 10 * np.cos(2 * np.pi * ts / DAY) - 8 * weekend + noise
