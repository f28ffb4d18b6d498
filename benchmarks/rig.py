"""What the Kafka benchmarks share: generated records, a broker on loopback, and gauges."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl

from deploy.kafka.broker import Broker
from tests.support.broker import Kafka
from tests.support.service import Monitor

NUMBERS = [f"n{j}" for j in range(16)]
CATEGORIES = {"c0": 3, "c1": 8, "c2": 20, "c3": 50}  # and how many values each has
EPOCH = 1_700_006_400  # a midnight


def table(count: int, seed: int = 0) -> pl.DataFrame:
    """Steady records of 16 numbers, some skewed and some related, and 4 categories."""
    chance = np.random.default_rng(seed)
    z = chance.normal(size=(len(NUMBERS), count))
    z[1::4] += 0.6 * z[::4]
    z[3::4] = np.exp(z[3::4] / 2)
    numbers = {name: (10 * (j + 1) + (j + 1) * z[j]).round(4) for j, name in enumerate(NUMBERS)}
    words = {
        name: pl.Series([f"value-{k}" for k in range(size)]).gather(
            (size * chance.random(count) ** 2).astype(int)
        )
        for name, size in CATEGORIES.items()
    }
    return pl.DataFrame(numbers | words)


def lines(frame: pl.DataFrame) -> list[bytes]:
    return frame.write_ndjson().encode().splitlines()


def produce(producer, topic: str, values: Iterable[bytes], partitions: int) -> None:
    """In turn to each partition."""
    for count, value in enumerate(values):
        producer.produce(topic, value, partition=count % partitions)
        if count % 500_000 == 499_999:  # or its queue fills up
            producer.flush(240)
    if producer.flush(240):
        raise RuntimeError("the broker did not take the records")


class Rig:
    def __init__(self, folder: Path) -> None:
        self.folder, self.broker = folder, Broker(folder / "broker")
        self.kafka = Kafka(self.broker.servers)
        self.monitors: list[Monitor] = []

    def monitor(self, **config) -> Monitor:
        self.monitors.append(Monitor(self.folder / f"monitor-{len(self.monitors)}", config))
        return self.monitors[-1]


@contextmanager
def rigged() -> Iterator[Rig]:
    """Leaves no process and no file behind."""
    with tempfile.TemporaryDirectory(prefix="drift-bench-") as folder:
        rig = Rig(Path(folder))
        try:
            rig.broker.start()
            yield rig
        finally:
            for monitor in rig.monitors:
                monitor.kill()
            rig.broker.stop(kill=True)


def cpu_seconds(monitor: Monitor) -> float:
    fields = Path(f"/proc/{monitor.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def megabytes(monitor: Monitor, measure: str = "VmHWM") -> float:
    """Resident memory: at its peak or, with VmRSS, now."""
    status = Path(f"/proc/{monitor.process.pid}/status").read_text()
    return int(status.partition(f"{measure}:")[2].split()[0]) * 1024 / 1e6


def counted(monitors: Iterable[Monitor]) -> int:
    """The records in the last checkpoint, according to whichever of them is the judge."""
    counts = [it.metric("records_total") or 0 for it in monitors if it.url or it.listening()]
    return int(max(counts, default=0))
