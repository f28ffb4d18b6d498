"""Each interface on small, wide and large inputs, to show what grows faster than it should.

    python -m benchmarks.sweep [files] [api] [service]

Linux only; run it on an idle machine. The largest file takes 5 GB of temporary space.
"""

import gzip
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.rig import EPOCH, cpu_seconds, lines, megabytes, produce, rigged
from monitor import Monitor
from tests.support.service import COMMAND

MILLION, WINDOW, STREAMS = 1_000_000, 5000, 100
Row = tuple[str, str]


def orders(count: int, fields: int = 20, first: int = 0, window: int = WINDOW) -> pl.DataFrame:
    """Less tidy than the records of `speed`: an identifier, a date as text, and fields that are
    heavy-tailed, whole, partly missing or long-tailed categories. `window` come in five minutes."""
    chance, place = np.random.default_rng(first), np.arange(first, first + count)
    kinds = [
        lambda: pl.Series(chance.lognormal(3, 1, count).round(2)),
        lambda: pl.Series(chance.poisson(4, count)),
        lambda: "shop-" + pl.Series(chance.zipf(1.5, count) % 2000).cast(pl.String),
        lambda: pl.Series(chance.standard_t(3, count).round(3)),
        lambda: pl.Series(chance.random(count)).round(3).set(pl.Series(place % 13 == 0), None),
    ]
    at = pl.from_epoch(pl.Series(1000 * EPOCH + 300_000 * place // window), "ms")
    head = {"id": place, "at": at.dt.to_string("%FT%T%.3fZ")}
    return pl.DataFrame(head | {f"f{j}": kinds[j % len(kinds)]() for j in range(fields)})


def files() -> Iterator[Row]:
    with tempfile.TemporaryDirectory(prefix="drift-bench-") as name:
        folder, usual = Path(name), orders(MILLION)

        def saved(frame: pl.DataFrame, name: str = "orders.jsonl") -> Path:
            writers = {".jsonl": frame.write_ndjson, ".parquet": frame.write_parquet}
            writers.get((folder / name).suffix, frame.write_csv)(folder / name)
            return folder / name

        def replay(what: str, count: int, path: Path, *flags: object) -> Row:
            flags = ("--domain", "fraud", "--time", "at", *flags)
            return f"replay, {what}", command(count, "replay", path, *flags)

        replay("to compile the kernels", 1, saved(orders(200_000)))
        yield replay("10,000 records", 10_000, saved(orders(10_000)))
        yield replay("a million", MILLION, path := saved(usual))
        outputs = ("--scores", folder / "scores", "--report", folder / "report")
        yield replay("with `--scores` and `--report`", MILLION, path, *outputs)
        yield replay("200 segments", MILLION, path, "--segment", "f2", "--max-segments", 200)
        with path.open("ab") as more:
            for first in range(MILLION, 15 * MILLION, MILLION):
                orders(MILLION, first=first).write_ndjson(more)
        yield replay("15 million", 15 * MILLION, path)
        spoiled = (line[:50] if row % 100 == 7 else line for row, line in enumerate(lines(usual)))
        path.write_bytes(b"\n".join(spoiled))
        yield replay("1% malformed", MILLION, path)
        yield replay("500 records a window", MILLION, saved(orders(MILLION, window=500)))
        for fields, count in ((3, MILLION), (200, 200_000), (1000, 50_000)):
            yield replay(f"{fields:,} fields", count, saved(orders(count, fields, window=1000)))
        yield replay("Parquet", MILLION, saved(usual, "orders.parquet"))
        yield replay("CSV", MILLION, path := saved(usual, "orders.csv"))
        (packed := folder / "orders.csv.gz").write_bytes(gzip.compress(path.read_bytes(), 1))
        yield replay("CSV in gzip", MILLION, packed)
        truth = usual.select("id", "at", truth=pl.col("f4") > 0.5)
        labels = ("--labels", saved(truth, "labels.parquet"), "--id", "id", "--label", "truth")
        yield replay("a label for each", MILLION, saved(usual), "--prediction", "f4", *labels)
        for count in (5000, 500_000):
            yield f"audit, {count:,} rows", command(count, "audit", saved(usual[:count], "a.csv"))


def command(count: int, *arguments: object) -> str:
    began = time.perf_counter()
    process = subprocess.Popen([COMMAND, *map(str, arguments)], stdout=subprocess.DEVNULL)
    peak = 0.0
    while process.poll() is None:
        peak = max(peak, resident(process.pid))
        time.sleep(0.05)
    seconds = time.perf_counter() - began
    assert process.returncode == 0
    return f"{seconds:.1f} s, {count / seconds:,.0f} records/s, {peak:.0f} MB"


def resident(pid: int) -> float:
    """Megabytes of a process and its children. Pages that they share count for each."""
    try:
        pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    except OSError:  # it has just ended
        return 0
    return pages * os.sysconf("SC_PAGESIZE") / 1e6 + sum(resident(int(it)) for it in children)


def api() -> Iterator[Row]:
    monitor, frame = Monitor(domain="fraud", time="at"), orders(MILLION + 302_000)
    monitor.feed(frame[:200_000])
    frames = frame[200_000:-102_000].iter_slices(10_000)
    yield (
        "`Monitor.feed`, frames of 10,000",
        f"{10_000 / mean(monitor.feed, frames):,.0f} records/s",
    )
    lists = [part.to_dicts() for part in frame[-102_000:-2000].iter_slices(10_000)]
    yield (
        "`Monitor.feed`, lists of 10,000 dicts",
        f"{10_000 / mean(monitor.feed, lists):,.0f} records/s",
    )
    yield (
        "`Monitor.feed`, one dict",
        f"{1000 * mean(monitor.feed, frame[-2000:].to_dicts()):.1f} ms",
    )


def mean(work: Callable, items) -> float:
    """Seconds for each item."""
    seconds = []
    for item in items:
        began = time.perf_counter()
        work(item)
        seconds.append(time.perf_counter() - began)
    return statistics.mean(seconds)


def service() -> Iterator[Row]:
    each, values = 30_000, lines(orders(30_100, window=1000))
    with rigged() as rig:
        topics, producer = [rig.kafka.topic(1) for _ in range(STREAMS)], rig.kafka.producer()
        for topic in topics:
            produce(producer, topic, values[:each], 1)
        streams = {it: {"topic": it, "domain": "fraud", "time": "at"} for it in topics}
        monitor = rig.monitor(kafka=rig.kafka.settings(), streams=streams).start(ready=False)
        began, total = time.perf_counter(), STREAMS * each
        monitor.until(lambda: time.sleep(1) or monitor.metric("records_total") == total, 600)
        rate = total / (time.perf_counter() - began)
        yield "run, 100 streams, a backlog", f"{rate:,.0f} records/s, {megabytes(monitor):,.0f} MB"
        for path in ("/metrics", "/"):
            seconds = mean(monitor.http.get, [monitor.url + path] * 5)
            yield f"the same, `{path}`", f"{seconds:.2f} s"
        monitor.stop()
        yield "the same, a warm start", f"{mean(lambda _: monitor.start(), [0]):.1f} s"
        for what, sent in (("idle", []), ("a record a second in each", topics)):
            time.sleep(5)
            before, began = cpu_seconds(monitor), time.perf_counter()
            for value in values[each : each + 30]:
                for topic in sent:
                    producer.produce(topic, value)
                producer.flush(10)
                time.sleep(1)
            share = (cpu_seconds(monitor) - before) / (time.perf_counter() - began)
            yield f"the same, {what}", f"{share:.0%} of a core"


def main() -> None:
    print("| case | measured |\n|---|---|")
    for part in (files, api, service):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            for row in part():
                print("|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    main()
