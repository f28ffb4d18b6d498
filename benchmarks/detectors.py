"""Accuracy and cost of each novelty detector and each domain's ensemble, and clean flag rates.

    python benchmarks/detectors.py [FOLDER]

FOLDER holds CSV files with a `label` column, 1 for an anomaly. Without it, tables that River and
scikit-learn ship are used, with one class at a time as the anomaly. Each table goes through the
engine twice for each seed, without its labels: with the anomalies scattered, the warm-up included,
and with all of them in one campaign after a clean start.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from river import datasets
from scipy.signal import lfilter
from sklearn.datasets import load_digits
from sklearn.metrics import roc_auc_score

from monitor.api import Monitor
from monitor.config.load import stream_settings
from monitor.config.novelty import DETECTORS, ONE_VIEW
from monitor.config.stream import presets
from monitor.core.batch import Batch
from monitor.core.novelty import Learner
from monitor.core.summarising.encoding import encode
from monitor.core.summarising.inference import infer
from monitor.core.summarising.order import Order

SEEDS = (11, 12)
WARMUP, WINDOW = 1000, 250
MOST_NORMAL, ANOMALIES = 10_000, 0.05
IN_CONTEXT = ("categories", "cook", "smoothed", "hourly")  # plain tables have nothing for these
MONDAY = 1_767_571_200

Rng = np.random.Generator
Settings = dict[str, Any]
NEEDS: dict[str, Settings] = {"cook": {"target": "column_0"}, "smoothed": {"ordered": True}}


def bundled() -> Iterator[pl.DataFrame]:
    def table(records: Any, *anomalies: object) -> Iterator[pl.DataFrame]:
        inputs, classes = zip(*records, strict=True)
        frame = pl.DataFrame(inputs, infer_schema_length=None)
        for anomaly in anomalies:
            yield frame.with_columns(label=np.array(classes) == anomaly)

    digits = load_digits()
    pixels = (dict(zip(digits.feature_names, line, strict=True)) for line in digits.data.tolist())
    yield from table(zip(pixels, digits.target, strict=True), 0, 4, 7)
    yield from table(datasets.ImageSegments(), "sky", "foliage", "brickface")
    yield from table(datasets.Bananas(), False)
    yield from table(datasets.Shuttle(), 1)


def orders(table: pl.DataFrame, rng: Rng) -> Iterator[pl.DataFrame]:
    label = table["label"].to_numpy() > 0
    normal = rng.permutation(np.flatnonzero(~label))[:MOST_NORMAL]
    odd = rng.permutation(np.flatnonzero(label))[: int(ANOMALIES * len(normal))]
    yield table[rng.permutation(np.r_[normal, odd])]
    middle = (len(normal) + WARMUP) // 2
    before, during, after = np.split(normal, [middle - len(odd), middle + len(odd)])
    yield table[np.r_[before, rng.permutation(np.r_[during, odd]), after]]


def accuracy(tables: list[pl.DataFrame], settings: Settings) -> list[float]:
    """The mean ROC AUC, scattered and in a campaign."""

    def auc(stream: pl.DataFrame) -> float:
        monitor = Monitor(**settings, window=WINDOW, warmup=WARMUP)
        scores = monitor.feed(stream.drop("label")).score
        return float(roc_auc_score(stream["label"][WARMUP:], scores[WARMUP:]))

    runs = (orders(table, np.random.default_rng(seed)) for table in tables for seed in SEEDS)
    return list(np.mean([list(map(auc, run)) for run in runs], axis=0))


def cost(written: Settings) -> list[float]:
    """Microseconds of CPU to score a record of 16 numbers and 4 categories, and ms for a fit."""
    rng, n = np.random.default_rng(0), 26_000
    frame = pl.DataFrame(rng.normal(size=(n, 16))).with_columns(
        pl.Series(f"c{k}", rng.integers(0, k, n)).cast(pl.String) + "x" for k in (3, 10, 30, 200)
    )
    settings, batch = stream_settings(written), Batch.of(frame, time=60.0 * np.arange(n))
    schema = infer([batch], settings)
    rows = Order().follow(encode(batch, schema, "UTC"), None, settings.ordered)
    model, later = Learner.start(rows[:6000], schema, settings).model, rows[6000:]
    fit = quickest(lambda: Learner.start(rows[:6000], schema, settings))
    return [1e6 * quickest(lambda: model.score(later)) / len(later), 1e3 * fit]


def quickest(work: Callable[[], object]) -> float:
    def seconds() -> float:
        start = time.process_time()
        work()
        return time.process_time() - start

    return min(seconds() for _ in range(3))


def clean_streams(rng: Rng, n: int = 40_000) -> Iterator[tuple[str, pl.DataFrame, Settings]]:
    def noise(*width: int) -> Any:
        return rng.normal(size=(n, *width))

    counted = {"domain": "fraud", "window": 500}
    skewed = pl.DataFrame(np.exp(1.3 * noise(5))).with_columns(
        shop=pl.Series(rng.zipf(1.3, n)).cast(pl.String) + "x"
    )
    yield "20 normal fields", pl.DataFrame(noise(20)), counted | {"warmup": 1000}
    yield "log-normal fields and a long-tailed category", skewed, counted | {"warmup": 1000}
    slow = pl.DataFrame(lfilter([1], [1, -0.99], noise(8), axis=0))
    for warmup in (1000, 20_000):
        name = f"8 sensors with lag-one correlation 0.99, warm-up {warmup:,}"
        yield name, slow, {"domain": "physical", "window": 500, "warmup": warmup}
    ts = MONDAY + 300.0 * np.arange(n // 4)
    daily = pl.DataFrame({"ts": ts, "load": 5 * np.sin(ts / 86400 * 2 * np.pi) + noise()[: n // 4]})
    timed = {"domain": "physical", "time": "ts", "warmup": "5d"}
    yield "a daily cycle, 12 records an hour, warm-up 5 days", daily, timed
    pump = np.arange(n) % 500
    pumps = pl.DataFrame({"pump": pump, "flow": 1.02**pump * (1 + 0.02 * noise())})
    segmented = {"domain": "physical", "window": 2000, "warmup": 20_000, "segment": "pump"}
    yield "500 segments of different levels, warm-up 20,000", pumps, segmented


def flag_rates() -> dict[str, list[float]]:
    rates: dict[str, list[float]] = {}
    for seed in range(8):
        for name, frame, settings in clean_streams(np.random.default_rng(seed)):
            result = Monitor(**settings).feed(frame)
            rates.setdefault(name, []).append(result.novel[np.isfinite(result.score)].mean())
    return rates


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    folder = parser.parse_args().folder
    tables = (
        [pl.read_csv(p, infer_schema_length=None) for p in sorted(folder.glob("*.csv*"))]
        if folder
        else list(bundled())
    )

    print("| detector | scattered | campaign | µs a record | ms a fit |\n|---|---|---|---|---|")
    for name in (*presets(), *DETECTORS):
        settings: Settings = {"domain": name}
        if name in DETECTORS:
            names = [name, "zscore"] if name in ONE_VIEW else [name]
            settings = {"domain": "fraud", "novelty": {"detectors": names}}
        aucs = ["", ""] if name in IN_CONTEXT else [f"{a:.3f}" for a in accuracy(tables, settings)]
        score, fit = cost(settings | NEEDS.get(name, {}))
        print(f"| `{name}` | {' | '.join(aucs)} | {score:.2f} | {fit:.0f} |", flush=True)

    print("\n| clean stream | flagged, mean | least | most |\n|---|---|---|---|")
    for name, rates in flag_rates().items():
        print(f"| {name} | {np.mean(rates):.2%} | {min(rates):.2%} | {max(rates):.2%} |")


if __name__ == "__main__":
    main()
