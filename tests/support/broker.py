"""Kafka for tests. Import the fixtures in a folder's conftest.py.

`kafka` is a real broker or, without Java and Maven, librdkafka's mock. `real_kafka` skips where
only the mock is to be had. With CI set, both fail without a real broker.
"""

import atexit
import json
import os
import shutil
import tempfile
import time
import uuid
from functools import cache
from pathlib import Path

import confluent_kafka
import pytest
from confluent_kafka.admin import AdminClient, NewPartitions, NewTopic, OffsetSpec

from deploy.kafka.broker import Broker, NoBroker, jars

WAIT = 60


class Kafka:
    """What a test does to a broker, through a client that shares no code with the monitor."""

    def __init__(self, servers, real=True):
        self.servers, self.real = servers, real
        self.config = {"bootstrap.servers": servers, "log_level": 0}
        self.admin = AdminClient(self.config)

    def settings(self, **more):
        """The `kafka` section of a config, with a group of its own."""
        mocked = not self.real and more.get("client") != "librdkafka"
        return {
            "bootstrap_servers": self.servers,
            "group": f"group-{uuid.uuid4().hex[:8]}",
            "options": {"api_version": [2, 3]} if mocked else {},
            **more,
        }

    def topic(self, partitions=1, name=None, config=None, nodes=None):
        """A new topic's name. The mock's topics always have four partitions.

        `nodes` lists the brokers of each partition.
        """
        name = name or f"topic-{uuid.uuid4().hex[:8]}"
        if self.real:
            new = NewTopic(name, partitions, 1, config=config or {})
            if nodes:
                new = NewTopic(name, len(nodes), replica_assignment=nodes)
            self.admin.create_topics([new])[name].result(WAIT)
        else:
            self.producer().list_topics(name, WAIT)
        until(lambda: self.is_led(name))
        return name

    def is_led(self, topic):
        """Whether the broker has caught up with the topic's creation."""
        places = [confluent_kafka.TopicPartition(topic, p) for p in self.partitions(topic)]
        asked = places and self.admin.list_offsets(dict.fromkeys(places, OffsetSpec.latest()))
        return asked and not any(answer.exception() for answer in asked.values())

    def partitions(self, topic):
        found = self.admin.list_topics(timeout=WAIT).topics.get(topic)
        return sorted(found.partitions) if found else []

    def grow(self, topic, partitions):
        self.admin.create_partitions([NewPartitions(topic, partitions)])[topic].result(WAIT)
        until(lambda: len(self.partitions(topic)) == partitions)

    def delete(self, topic):
        self.admin.delete_topics([topic])[topic].result(WAIT)
        until(lambda: not self.partitions(topic))

    def expire(self, topic, partition, before):
        """Drop the records before an offset, as retention does."""
        place = confluent_kafka.TopicPartition(topic, partition, before)
        for future in self.admin.delete_records([place]).values():
            future.result(WAIT)

    def producer(self, **config):
        more = {key.replace("_", "."): value for key, value in config.items()}
        safe = {"enable.idempotence": True, "queue.buffering.max.messages": 0}
        safe["allow.auto.create.topics"] = not self.real
        return confluent_kafka.Producer({**self.config, **safe, **more})

    def send(self, topic, records, partition=0, **config):
        """Dicts go as JSON, bytes and None as they are. `partition` may take the index."""
        producer, failures = self.producer(**config), []
        producer.list_topics(topic, WAIT)
        for index, record in enumerate(records):
            value = json.dumps(record).encode() if isinstance(record, dict) else record
            where = partition(index) if callable(partition) else partition
            report = lambda error, _: error and failures.append(error)  # noqa: E731
            producer.produce(topic, value, partition=where, on_delivery=report)
        assert producer.flush(WAIT) == 0
        assert not failures

    def read(self, topic):
        """Every committed message now in the topic."""
        config = {"group.id": "reader", "enable.auto.commit": False, "enable.partition.eof": True}
        consumer = confluent_kafka.Consumer({**self.config, **config, "fetch.wait.max.ms": 20})
        unread, messages = set(self.partitions(topic)), []
        start = confluent_kafka.OFFSET_BEGINNING
        consumer.assign([confluent_kafka.TopicPartition(topic, p, start) for p in unread])
        while unread:
            message = consumer.poll(WAIT)
            if not message.error():
                messages.append(message)
            elif message.error().code() == confluent_kafka.KafkaError._PARTITION_EOF:
                unread.discard(message.partition())
        consumer.close()
        return messages

    def committed(self, group, topic):
        """The group's offset in each partition where it has one."""
        consumer = confluent_kafka.Consumer({**self.config, "group.id": group})
        places = [confluent_kafka.TopicPartition(topic, p) for p in self.partitions(topic)]
        found = consumer.committed(places, WAIT)
        consumer.close()
        return {place.partition: place.offset for place in found if place.offset >= 0}


def until(condition, seconds=WAIT, explain=lambda: ""):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s\n{explain()}"
        time.sleep(0.05)
    return value


@cache
def _obstacle():
    try:
        jars()
    except NoBroker as error:
        return str(error)
    return None


def need_real_broker():
    if _obstacle():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no real Kafka: {_obstacle()}")


@cache
def _shared():
    """One broker for the whole run, however many folders import the fixtures."""
    if _obstacle() and not os.environ.get("CI"):
        host = confluent_kafka.Producer({"test.mock.num.brokers": 1, "log_level": 0})
        atexit.register(host.flush, 0)  # the mock lives as long as its client
        [mock] = host.list_topics(timeout=WAIT).brokers.values()
        return Kafka(f"{mock.host}:{mock.port}", real=False)
    need_real_broker()
    folder = Path(tempfile.mkdtemp(prefix="kafka-"))
    broker = Broker(folder)
    atexit.register(shutil.rmtree, folder)
    atexit.register(broker.stop, kill=True)
    return Kafka(broker.start().servers)


@pytest.fixture
def kafka():
    return _shared()


@pytest.fixture
def real_kafka():
    need_real_broker()
    return _shared()
