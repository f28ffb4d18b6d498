"""Seeded models whose truth is known, and ways to run their records through a stream."""

import numpy as np
import polars as pl

from monitor.config.load import stream_settings
from monitor.core.batch import Batch
from monitor.core.stream import Stream
from monitor.labels import replayed

HOUR, MONDAY = 3600, 1_767_571_200
PER_HOUR = 500
SETTINGS = {
    "domain": "fraud",
    "time": "ts",
    "window": "1h",
    "warmup": "30h",
    "prediction": "prediction",
    "label": "label",
    "id": "id",
}


def records(hours, **columns):
    n = hours * PER_HOUR
    ts = MONDAY + (np.arange(n) + 0.5) * HOUR / PER_HOUR
    return pl.DataFrame({"id": np.arange(n), "ts": ts, **columns})


def from_hour(hours, hour):
    return np.arange(hours * PER_HOUR) >= hour * PER_HOUR


def classifier(hours, turns=np.inf, shifts=np.inf, probabilities=False, seed=0):
    """From `turns` the true boundary is another. From `shifts` the inputs are."""
    x, z, noise = np.random.default_rng(seed).normal(size=(3, hours * PER_HOUR))
    x, angle = x + from_hour(hours, shifts), 0.4 * from_hour(hours, turns)
    label = np.cos(angle) * x + np.sin(angle) * z + 0.3 * noise > 0
    overconfident = 1 / (1 + np.exp(-12 * x))
    prediction = overconfident if probabilities else (x > 0).astype(int)
    return records(hours, x=x, z=z, prediction=prediction, label=label.astype(int))


def fraud(hours, falls=np.inf, seed=0):
    """One record in 200 is fraud. From `falls` the model's recall is 0.4, not 0.8."""
    rng, n = np.random.default_rng(seed), hours * PER_HOUR
    label = rng.random(n) < 0.005
    called = rng.random(n) < np.where(label, np.where(from_hour(hours, falls), 0.4, 0.8), 0.002)
    score = np.where(called, rng.uniform(0.5, 1, n), rng.beta(0.3, 30, n) / 2)
    return records(hours, x=rng.normal(size=n), prediction=score, label=label)


def regressor(hours, worsens=np.inf, seed=0, unit=1.0):
    rng, n = np.random.default_rng(seed), hours * PER_HOUR
    x, error = rng.normal(100, 30, n), rng.standard_t(3, n) * (1 + from_hour(hours, worsens) / 2)
    return records(hours, x=x, prediction=unit * x, label=unit * (x + error))


def paces(frame):
    """Delays in hours, each of which would bias a count of labels in their order of arrival."""
    rng, n = np.random.default_rng(1), frame.height
    positive, called = frame["label"].to_numpy() == 1, frame["prediction"].to_numpy() == 1
    soon, slow, hour = rng.exponential(1, n), rng.uniform(0, 30, n), np.arange(n) / PER_HOUR
    return {
        "one class sooner": np.where(positive, soon, 20 + slow / 3),
        "one class only": np.where(positive, soon, np.inf),
        "one class speeds up": np.where(positive & (hour > 50), soon, slow),
        "errors sooner": np.where(positive != called, soon, slow),
        "errors later": np.where(positive != called, slow, soon),
        "calls at once, the rest in bulk": np.where(called, soon, 36 - hour % 36),
        "coverage grows": np.where((hour > 50) | (rng.random(n) < 0.3), soon, np.inf),
    }


def split(frame, delay_hours):
    """The records without their labels, and the labels at the moments they became known."""
    labels = frame.select("id", "label", ts=pl.col("ts") + pl.Series(delay_hours * HOUR))
    return frame.drop("label"), labels.filter(pl.col("ts").is_finite())


def batches(frame, size=7_000, first=0):
    for start in range(0, frame.height, size):
        part = frame[start : start + size]
        yield Batch.of(part, first + start, part["ts"].to_numpy().astype(float))


def start(saved=None, **more):
    return Stream("model", stream_settings(SETTINGS | more), saved)


def feed(stream, frame, labels=None, size=7_000):
    """The incidents that fire."""
    parts = batches(frame, size, stream.snapshot().records)
    if labels is None:
        results = map(stream.feed, parts)
    else:
        results = (r for _, r in replayed(stream, stream.settings, parts, batches(labels)))
    return [alert for result in results for alert in result.alerts if alert.status == "firing"]


def hour_of(moment):
    return (moment.timestamp() - MONDAY) / HOUR
