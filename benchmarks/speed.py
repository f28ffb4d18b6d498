"""Every speed figure in one run, each beside its yardstick. Linux only; run it on an idle machine.

    python -m benchmarks.speed [ROW ...]

Records have 16 numbers and 4 categories. Streams have the `fraud` domain's defaults, and 10,000
records in each five-minute window. Kernels are compiled before anything is timed.
"""

import argparse
import json
import os
import platform
import statistics
import subprocess
import threading
import time
from collections.abc import Iterator
from datetime import datetime
from functools import cached_property
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from benchmarks import yardsticks
from benchmarks.rig import EPOCH, NUMBERS, Rig, cpu_seconds, lines, megabytes, rigged, table
from monitor.config.load import stream_settings
from monitor.core.batch import Batch
from monitor.core.novelty.detectors import half_space_trees
from monitor.core.novelty.kernels import single
from monitor.core.stream import Stream
from tests.support.service import COMMAND, Monitor

RECORDS, PARTITIONS, WINDOW = 1_500_000, 4, 10_000
YARDSTICK_RECORDS = 60_000
SECONDS_APART = 300 / WINDOW
JUDGED = 25 * WINDOW  # records that take a stream past its warm-up
BATCH = 16_384


class Figure(NamedTuple):
    path: str
    measured: str
    target: str
    holds: bool


class Run(NamedTuple):
    rate: float  # records a second, from when it listens until the last one is in a checkpoint
    cpu: float  # microseconds a record
    peak: float  # megabytes


class Bench:
    def __init__(self, rig: Rig, records: int) -> None:
        self.rig, self.records, self.frame = rig, records, table(records)
        self.lines = lines(self.frame)

    def kafka(self) -> Iterator[Figure]:
        ours, poll = self.default_run, yardsticks.rate(self.polled(300_000))
        yield self.beside_by_hand("Kafka to alerts, kafka-python", ours, 4)
        text = f"{ours.rate / poll:.0%} of {poll:,.0f} records/s"
        yield Figure("the same, beside only polling", text, "60%", ours.rate >= 0.6 * poll)

    def librdkafka(self) -> Iterator[Figure]:
        run = self.consume(self.topic, "librdkafka")
        yield self.beside_by_hand("Kafka to alerts, librdkafka", run, 8)
        yield Figure("its memory", f"{run.peak:.0f} MB", "400 MB", run.peak < 400)

    def replay(self) -> Iterator[Figure]:
        path = self.rig.folder / "records.jsonl"
        command = [COMMAND, "replay", path, "--domain", "fraud", "--window", str(WINDOW)]
        for count in (JUDGED, self.records):
            path.write_bytes(b"\n".join(self.lines[:count]))
            rate = count / seconds_of(command)
        yield times("replay of JSON Lines, whole process", rate, self.river_loop, 10)

    def engine(self) -> Iterator[Figure]:
        rate = self.engine_rate(self.frame)
        yield times("the engine alone, on columns, a core", rate, self.river_loop, 20)
        yield Figure("the same", f"{rate:,.0f} records/s", "500,000", rate >= 500_000)

    def segments(self) -> Iterator[Figure]:
        pump = np.random.default_rng(0).integers(0, 400, self.records)
        frame = self.frame.with_columns(pump=pl.Series(pump).cast(pl.String) + "p")
        plain, split = self.engine_rate(frame), self.engine_rate(frame, segment="pump")
        text = f"{split:,.0f} records/s, {split / plain:.0%} of the speed without"
        yield Figure("the engine with 400 segments", text, "50%", split >= plain / 2)

    def engine_rate(self, frame: pl.DataFrame, **settings: str) -> float:
        whole = Batch.of(frame, time=EPOCH + SECONDS_APART * np.arange(self.records))
        for count in (JUDGED, self.records):
            stream = Stream("s", stream_settings({"domain": "fraud", **settings}))
            began = time.process_time()
            for start in range(0, count, BATCH):
                stream.feed(whole.slice(start, min(start + BATCH, count)))
        return count / (time.process_time() - began)

    def trees(self) -> Iterator[Figure]:
        unit = self.frame.select((pl.col(NUMBERS).rank() / self.records).cast(pl.Float32))
        x = single(unit.to_numpy(order="c"))
        model = half_space_trees.HalfSpaceTrees.fit(SimpleNamespace(x=x[:BATCH]))

        def take(start: int) -> None:
            nonlocal model
            points = SimpleNamespace(x=x[start : start + BATCH])
            model.score(points)
            model = model.learn(points)

        rate = BATCH * yardsticks.rate(range(0, self.records - BATCH, BATCH), take)
        size = half_space_trees.TREES, half_space_trees.HEIGHT
        river = yardsticks.river_trees(unit.head(20_000).to_dicts(), *size)
        yield times("{} half-space trees of height {}".format(*size), rate, river, 100)

    def malformed(self) -> Iterator[Figure]:
        spoiled = list(self.lines)
        for row in np.random.default_rng(0).choice(self.records, self.records // 100, False):
            spoiled[row] = spoiled[row][: 1 + row % 250]
        clean, rate = self.default_run.rate, self.consume(self.filled(spoiled)).rate
        text = f"{rate:,.0f} records/s, {rate / clean:.0%} of the clean speed"
        yield Figure("1% malformed records", text, "50%", rate >= clean / 2)

    def latency(self) -> Iterator[Figure]:
        """Half-second windows on the wall clock. A lasting shift gives a reminder in each."""
        load, topic = self.default_run.rate / 2, self.rig.kafka.topic(PARTITIONS)
        shifted = lines(self.frame.head(200_000).with_columns(pl.col("n0") + 1))
        monitor = self.monitor({"s": topic}, window="0.5s", reminder=1).start()
        delays, done = [], threading.Event()

        def listen() -> None:
            with (monitor.folder / "out").open() as output:
                while not done.wait(0.005):
                    for alert in map(json.loads, output.readlines()):
                        if alert["kind"] == "drift":
                            closed = datetime.fromisoformat(alert["time"]).timestamp()
                            delays.append(time.time() - closed)

        threading.Thread(target=listen).start()
        producer, sent, began = self.rig.kafka.producer(), 0, time.monotonic()
        while (elapsed := time.monotonic() - began) < 70:
            values = self.lines if elapsed < 16 else shifted
            for sent in range(sent, due := int(elapsed * load)):  # noqa: B020
                producer.produce(topic, values[sent % len(values)], partition=sent % PARTITIONS)
            sent = due
            producer.poll(0.005)
        done.set()
        monitor.kill()
        middle, worst = np.percentile(delays, [50, 99])
        text = f"{worst:.2f} s at p99, {middle:.2f} s median, {len(delays)} alerts"
        yield Figure(f"window to alert, at {load:,.0f} records/s", text, "1 s", worst < 1)

    def memory(self) -> Iterator[Figure]:
        peak = self.default_run.peak
        yield Figure("memory, one stream at full load", f"{peak:.0f} MB", "400 MB", peak < 400)
        topics = [self.filled(self.lines[k * 1000 :][:JUDGED]) for k in range(9)]
        peaks = []
        for some in (topics[:1], topics):
            monitor = self.monitor({f"s{k}": topic for k, topic in enumerate(some)}).start()
            monitor.counts(len(some) * JUDGED)
            peaks.append(megabytes(monitor))
            monitor.kill()
        each = (peaks[1] - peaks[0]) / (len(topics) - 1)
        yield Figure("each of 8 further streams", f"{each:.0f} MB", "20 MB", each < 20)

    def idle(self) -> Iterator[Figure]:
        monitor = self.monitor({"s": self.filled(self.lines[:JUDGED])}).start()
        monitor.counts(JUDGED)
        monitor.stop()
        began = time.perf_counter()
        monitor.start()
        start = time.perf_counter() - began
        time.sleep(3)
        before = cpu_seconds(monitor)
        time.sleep(15)
        share = (cpu_seconds(monitor) - before) / 15
        monitor.kill()
        yield Figure("idle", f"{share:.1%} of a core", "2%", share < 0.02)
        yield Figure("a warm start, until ready", f"{start:.1f} s", "3 s", start < 3)
        quick = statistics.median(seconds_of([COMMAND, "--help"]) for _ in range(5))
        yield Figure("--help", f"{quick:.2f} s", "0.5 s", quick < 0.5)

    @cached_property
    def topic(self) -> str:
        first = self.monitor({"s": self.filled(self.lines[:JUDGED])}).start()
        first.counts(JUDGED)  # compiles the kernels, and warms the broker
        first.kill()
        return self.filled(self.lines)

    @cached_property
    def default_run(self) -> Run:
        return self.consume(self.topic)

    @cached_property
    def by_hand(self) -> float:
        return yardsticks.rate(self.polled(YARDSTICK_RECORDS), yardsticks.river_loop())

    @cached_property
    def river_loop(self) -> float:
        return yardsticks.rate(self.lines[:YARDSTICK_RECORDS], yardsticks.river_loop())

    def beside_by_hand(self, path: str, run: Run, factor: int) -> Figure:
        figure = times(path, run.rate, self.by_hand, factor)
        return figure._replace(measured=f"{figure.measured}; {run.cpu:.1f} us of CPU a record")

    def polled(self, count: int) -> Iterator[bytes]:
        return yardsticks.polled(self.rig.broker.servers, self.topic, PARTITIONS, count)

    def filled(self, values: list[bytes]) -> str:
        topic = self.rig.kafka.topic(PARTITIONS, config={"retention.ms": "-1"})
        producer = self.rig.kafka.producer()
        for row, value in enumerate(values):
            stamp = int(1000 * (EPOCH + SECONDS_APART * row))
            producer.produce(topic, value, partition=row % PARTITIONS, timestamp=stamp)
        assert producer.flush(120) == 0
        return topic

    def monitor(self, topics: dict[str, str], client: str = "kafka-python", **more) -> Monitor:
        streams = {name: {"topic": it, "domain": "fraud", **more} for name, it in topics.items()}
        return self.rig.monitor(kafka=self.rig.kafka.settings(client=client), streams=streams)

    def consume(self, topic: str, client: str = "kafka-python") -> Run:
        monitor = self.monitor({"s": topic}, client).start(ready=False)
        began, before = time.perf_counter(), cpu_seconds(monitor)
        monitor.until(lambda: time.sleep(0.05) or monitor.metric("records_total") == self.records)
        rate = self.records / (time.perf_counter() - began)
        run = Run(rate, (cpu_seconds(monitor) - before) / self.records * 1e6, megabytes(monitor))
        assert monitor.metric("stage", stage="judging") == 1
        monitor.kill()
        return run


ROWS = (
    "kafka",
    "librdkafka",
    "replay",
    "engine",
    "segments",
    "trees",
    "malformed",
    "latency",
    "memory",
    "idle",
)


def times(path: str, rate: float, yardstick: float, factor: int) -> Figure:
    text = f"{rate:,.0f} records/s, {rate / yardstick:.1f}x River's {yardstick:,.0f}"
    return Figure(path, text, f"{factor}x", rate >= factor * yardstick)


def seconds_of(command: list) -> float:
    began = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"of {', '.join(ROWS)}")
    rows = parser.parse_args().rows or ROWS
    if unknown := set(rows) - set(ROWS):
        parser.error(f"no such row: {min(unknown)}")
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}\n")
    print("| path | measured | target | holds |\n|---|---|---|---|", flush=True)
    with rigged() as rig, threadpool_limits(1):  # one BLAS thread, as the command has
        bench = Bench(rig, RECORDS)
        for row in rows:
            for *texts, holds in getattr(bench, row)():
                print("|", " | ".join([*texts, "yes" if holds else "NO"]), "|", flush=True)


if __name__ == "__main__":
    main()
