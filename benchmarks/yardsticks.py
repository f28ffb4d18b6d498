"""What the monitor is timed beside: the consumer that people write by hand, and its parts."""

import json
import time
from collections.abc import Callable, Iterable, Iterator

from kafka import KafkaConsumer, TopicPartition
from river import anomaly, drift, preprocessing, stats

from benchmarks.rig import NUMBERS


def river_loop() -> Callable[[bytes], None]:
    """Half-space trees behind a scaler, and ADWIN and a variance for each number."""
    model = preprocessing.MinMaxScaler() | anomaly.HalfSpaceTrees(seed=0)
    watchers = {name: (drift.ADWIN(), stats.Var()) for name in NUMBERS}

    def take(line: bytes) -> None:
        record = json.loads(line)
        x = {name: record[name] for name in NUMBERS}
        model.score_one(x)
        model.learn_one(x)
        for name, (adwin, variance) in watchers.items():
            adwin.update(x[name])
            variance.update(x[name])

    return take


def polled(servers: str, topic: str, partitions: int, count: int) -> Iterator[bytes]:
    """kafka-python with its own defaults, from the start of a topic."""
    consumer = KafkaConsumer(bootstrap_servers=servers, auto_offset_reset="earliest")
    consumer.assign([TopicPartition(topic, p) for p in range(partitions)])
    while count > 0:
        for records in consumer.poll(1000).values():
            count -= len(records)
            yield from (record.value for record in records)
    consumer.close()


def rate(items: Iterable, take: Callable = lambda _: None) -> float:
    """Items a second, from the first on, so that connecting is left out."""
    items, count = iter(items), 0
    take(next(items))
    began = time.perf_counter()
    for item in items:
        take(item)
        count += 1
    return count / (time.perf_counter() - began)


def river_trees(records: list[dict], trees: int, height: int) -> float:
    """Records a second, scored and learned. They must lie between 0 and 1."""
    model = anomaly.HalfSpaceTrees(n_trees=trees, height=height, seed=0)
    return rate(records, lambda x: (model.score_one(x), model.learn_one(x)))
