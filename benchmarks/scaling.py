"""Two replicas against one, and what a report costs the judge. Run it on an idle machine.

python -m benchmarks.scaling [--records N] [--client librdkafka]
"""

import argparse
import time

import numpy as np

from benchmarks.rig import EPOCH, Rig, counted, cpu_seconds, lines, produce, rigged, table
from monitor.config.load import stream_settings
from monitor.core.batch import Batch
from monitor.core.packing import pack, unpack
from monitor.core.stream import Stream
from monitor.core.summarising.summariser import Delta, Summariser
from tests.support.broker import until

PARTITIONS = 12
WINDOW = 100_000  # records in each five-minute window: a hot topic
WARMUP = 4 * WINDOW
STREAM = {"domain": "fraud", "time": "at", "warmup": "15m"}


def records(count: int):
    return table(count).with_columns(at=EPOCH + np.arange(count) * 300 / WINDOW)


def drain(rig: Rig, values: list[bytes], size: int, client: str) -> tuple[float, float]:
    """Records a second, and microseconds of CPU a record, for a backlog after the warm-up.

    The backlog is written in an open transaction, so that it appears at once to a settled fleet
    and the producer takes no core from it. Size 0 is one process without replica mode.
    """
    topic, section = rig.kafka.topic(PARTITIONS), rig.kafka.settings(client=client)
    config = {
        "kafka": section | {"replicas": size > 0},
        "streams": {"s": STREAM | {"topic": topic}},
    }
    produce(rig.kafka.producer(), topic, values[:WARMUP], PARTITIONS)
    fleet = [rig.monitor(**config).start() for _ in range(max(size, 1))]
    producer = rig.kafka.producer(transactional_id=topic, transaction_timeout_ms=600_000)
    producer.init_transactions(60)
    producer.begin_transaction()
    produce(producer, topic, values[WARMUP:], PARTITIONS)
    until(lambda: counted(fleet) == WARMUP and all(it.metric("partitions") for it in fleet), 180)
    producer.commit_transaction(60)
    began, before = time.perf_counter(), sum(map(cpu_seconds, fleet))
    until(lambda: time.sleep(0.1) or counted(fleet) >= len(values), 600)
    seconds, cpu = time.perf_counter() - began, sum(map(cpu_seconds, fleet)) - before
    assert counted(fleet) == len(values)
    assert not any(it.metric("late_records_total") for it in fleet)
    for monitor in fleet:
        monitor.kill()
    return (len(values) - WARMUP) / seconds, cpu / (len(values) - WARMUP) * 1e6


def judge_cost() -> tuple[float, float]:
    """Milliseconds of CPU and megabytes for each full report, closing the windows included."""
    settings, frame = stream_settings(STREAM), records(10 * WINDOW)
    whole, size = Batch.of(frame, time=frame["at"].to_numpy()), 10_000
    judge, summariser, costs = Stream("s", settings), Summariser(), []
    for start in range(0, len(whole), size):
        sent = pack(summariser.feed(whole.slice(start, start + size), judge.lens, settings)[0])
        began = time.process_time()
        judge.absorb(unpack(sent, Delta))
        costs.append((1000 * (time.process_time() - began), len(sent) / 1e6))
    return tuple(np.mean(costs[len(costs) // 2 :], axis=0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--records", type=int, default=4_000_000)
    parser.add_argument("--client", default="kafka-python", choices=["kafka-python", "librdkafka"])
    given = parser.parse_args()
    print("A report costs the judge {:.1f} ms and has {:.2f} MB.\n".format(*judge_cost()))
    print("| run | records/s | us of CPU a record |\n|---|---|---|")
    values, rates = lines(records(WARMUP + given.records)), []
    with rigged() as rig:
        for size, name in enumerate(("one process", "one replica", "two replicas")):
            rate, cpu = drain(rig, values, size, given.client)
            print(f"| {name} | {rate:,.0f} | {cpu:.1f} |", flush=True)
            rates.append(rate)
    print(f"\nTwo replicas are {rates[2] / rates[1]:.2f} times as fast as one; the target is 1.5.")


if __name__ == "__main__":
    main()
