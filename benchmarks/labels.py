"""Memory and speed of the late-label join with millions of predictions waiting.

    python -m benchmarks.labels [PENDING]

It runs the real engine, join and state store. Ids are random, labels come in random order, and a
checkpoint is written after every 50,000 records.
"""

import argparse
import resource
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import polars as pl

from monitor.config.load import stream_settings
from monitor.core.arrays import Ints
from monitor.core.batch import Batch
from monitor.core.stream import Stream
from monitor.labels import LabelJoin
from monitor.state.store import Store

BATCH, CHECKPOINT = 10_000, 50_000
LABELS = 500_000
MOST_MB = 500
START, SECONDS = 1_767_571_200, 7 * 86400
SETTINGS = {"domain": "fraud", "time": "ts", "id": "id", "prediction": "score", "label": "fraud"}


def ids(places: Ints) -> pl.Series:
    return "payment-" + pl.Series(places).hash().cast(pl.String)


def predictions(pending: int, rng: np.random.Generator) -> Iterable[Batch]:
    for first in range(0, pending, BATCH):
        places = np.arange(first, min(first + BATCH, pending))
        n, ts = len(places), START + places * (SECONDS / pending)
        columns = {"id": ids(places), "ts": ts, "amount": rng.lognormal(3, 1, n)}
        yield Batch.of(pl.DataFrame(columns | {"score": rng.beta(0.1, 10, n)}), first, ts)


def labels(places: Ints, rng: np.random.Generator) -> Iterable[Batch]:
    for first in range(0, len(places), BATCH):
        part = places[first : first + BATCH]
        frame = pl.DataFrame({"id": ids(part), "fraud": rng.random(len(part)) < 0.01})
        yield Batch.of(frame, first, np.full(len(part), float(START + SECONDS)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pending", nargs="?", type=int, default=5_000_000)
    pending, rng = parser.parse_args().pending, np.random.default_rng(0)
    settings = stream_settings(SETTINGS)
    with tempfile.TemporaryDirectory() as folder, Store(Path(folder)) as store:
        stream = Stream("payments", settings)
        join = LabelJoin(store.db, stream, settings)

        def predict(batch: Batch) -> None:
            stream.feed(batch)
            join.predictions(batch)

        def measure(what: str, take: Callable[[Batch], None], batches: Iterable[Batch]) -> None:
            began, cpu, count = time.monotonic(), time.process_time(), 0
            for batch in batches:
                take(batch)
                count += len(batch)
                if count % CHECKPOINT == 0:
                    store.commit({"stream": stream.save()})
            wall, cpu = time.monotonic() - began, time.process_time() - cpu
            rates = f"{count / wall:,.0f} a second, {count / cpu:,.0f} a second of CPU"
            print(f"{count:,} {what}: {rates}; {stream.snapshot().labels['pending']:,} pending")

        measure("predictions", predict, predictions(pending, rng))
        chosen = rng.choice(pending, min(LABELS, pending), replace=False)
        measure("labels", join.labels, labels(chosen, rng))
        assert stream.snapshot().labels["joined"] == len(chosen)
        disk = (Path(folder) / "state.db").stat().st_size / 1e6
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak_mb = peak / 1e6 if sys.platform == "darwin" else peak * 1024 / 1e6
    print(f"peak memory {peak_mb:,.0f} MB, database {disk:,.0f} MB")
    raise SystemExit(peak_mb >= MOST_MB)


if __name__ == "__main__":
    main()
