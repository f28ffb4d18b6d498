"""Twenty million records with ever-new identifiers: memory and speed must level off.

python -m benchmarks.soak [--records N]
"""

import argparse
import sys

import numpy as np
import polars as pl

from benchmarks.rig import EPOCH, counted, cpu_seconds, lines, megabytes, produce, rigged, table

STEP, PARTITIONS = 500_000, 4
SECONDS_APART = 0.03  # 10,000 records in each five-minute window
WARM = 0.2  # the share of the run after which memory must be flat
FLAT = 1.1


def records(first: int) -> list[bytes]:
    """`order` never repeats, and `user` is a category whose values keep changing."""
    number = pl.Series(np.arange(first, first + STEP))
    user = number // 50 + np.random.default_rng(first).integers(0, 200, STEP)
    fresh = {"order": "order-" + number.cast(str), "user": "user-" + user.cast(str)}
    return lines(table(STEP, seed=first).with_columns(at=EPOCH + number * SECONDS_APART, **fresh))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--records", type=int, default=20_000_000)
    steps = range(0, parser.parse_args().records, STEP)
    with rigged() as rig:
        topic, memory = rig.kafka.topic(PARTITIONS), []
        stream = {"topic": topic, "domain": "fraud", "time": "at"}
        monitor = rig.monitor(kafka=rig.kafka.settings(), streams={"s": stream}).start()
        producer = rig.kafka.producer(compression_type="lz4")
        print("| records | MB | us of CPU a record | series | state, MB |\n|---|---|---|---|---|")
        for first in steps:
            before, total = cpu_seconds(monitor), first + STEP
            produce(producer, topic, records(first), PARTITIONS)
            monitor.until(lambda total=total: counted([monitor]) >= total)
            cpu = (cpu_seconds(monitor) - before) / STEP * 1e6
            memory.append(megabytes(monitor, "VmRSS"))
            text = monitor.http.get(f"{monitor.url}/metrics").text
            series, state = text.count("\ndrift_monitor_"), (monitor.state / "state.db").stat()
            row = f"{total:,} | {memory[-1]:.0f} | {cpu:.1f} | {series} | {state.st_size / 1e6:.0f}"
            print(f"| {row} |", flush=True)
        exact, peak = counted([monitor]) == total, megabytes(monitor)
    warm = memory[int(WARM * len(memory)) :]
    quarter = max(1, len(warm) // 4)
    early, late = np.median(warm[:quarter]), np.median(warm[-quarter:])
    print(
        f"\nAfter the first {WARM:.0%}: {min(warm):.0f} to {max(warm):.0f} MB; peak {peak:.0f} MB."
    )
    print(f"Medians of its first and last quarter: {early:.0f} and {late:.0f} MB.")
    print(f"Every record counted once: {exact}.")
    sys.exit(not (exact and late <= FLAT * early))


if __name__ == "__main__":
    main()
