"""What the service relies on, asked of both clients."""

import threading
import time
from contextlib import closing, contextmanager, suppress

import msgspec
import pytest

from deploy.kafka.broker import free_port
from monitor.config import values
from monitor.config.kafka import KafkaSettings
from monitor.errors import UserError
from monitor.kafka.client import Fault, OutOfRange, connect
from monitor.records import Outgoing
from tests.support.broker import until


@pytest.fixture(params=["kafka-python", "librdkafka"])
def library(request):
    return request.param


def client_of(section):
    return connect(msgspec.convert(section, KafkaSettings, dec_hook=values.parse))


@pytest.fixture
def section(kafka, library):
    return kafka.settings(client=library)


@pytest.fixture
def client(section):
    return client_of(section)


def read(consumer, topic, until_offsets):
    """Rows of partition, offset, value, key, headers and time."""
    rows = []

    def done():
        if it := consumer.poll(0.2).get(topic):
            columns = it.partition, it.offset, it.values, it.keys, it.headers, it.timestamp
            rows.extend(zip(*columns, strict=True))
        return all(consumer.positions()[topic, p] == end for p, end in until_offsets.items())

    until(done)
    return sorted(rows, key=lambda row: row[:2])


@contextmanager
def reading(client, offsets):
    with closing(client.consumer()) as consumer:
        consumer.assign(offsets)
        yield consumer


@pytest.mark.parametrize("codec", ["none", "gzip", "snappy", "lz4", "zstd"])
def test_every_codec_is_read_from_the_middle_of_a_batch(kafka, client, codec):
    topic, sent = kafka.topic(), [b"record %d " % i * 9 for i in range(2000)]
    kafka.send(topic, sent, compression_type=codec, linger_ms=200)
    with reading(client, {(topic, 0): 7}) as consumer:
        rows = read(consumer, topic, {0: 2000})
    assert [row[1:3] for row in rows] == list(enumerate(sent))[7:]


def test_a_record_arrives_with_all_its_parts(kafka, client):
    topic, producer = kafka.topic(2), kafka.producer()
    headers = [("trace", b"\x00\xff"), ("void", None), ("é", b"")]
    stamp = int(time.time())
    producer.produce(topic, b"v", b"k", partition=1, timestamp=stamp * 1000 + 250, headers=headers)
    producer.produce(topic, None, b"gone", partition=1, timestamp=stamp * 1000 - 500)
    producer.produce(topic, b"", None, partition=0, timestamp=stamp * 1000)
    assert producer.flush(30) == 0
    with reading(client, {(topic, 0): 0, (topic, 1): 0}) as consumer:
        assert read(consumer, topic, {0: 1, 1: 2}) == [
            (0, 0, b"", None, [], stamp),
            (1, 0, b"v", b"k", headers, stamp + 0.25),
            (1, 1, None, b"gone", [], stamp - 0.5),
        ]


def test_a_new_assignment_replaces_what_was_fetched_ahead(kafka, client):
    one, other = kafka.topic(), kafka.topic()
    kafka.send(one, [b"a", b"b", b"c"])
    kafka.send(other, [b"x"])
    with reading(client, {(one, 0): 0}) as consumer:
        read(consumer, one, {0: 3})
        consumer.assign({})
        assert consumer.poll(0.1) == {}
        consumer.assign({(one, 0): 1})
        assert [row[2] for row in read(consumer, one, {0: 3})] == [b"b", b"c"]
        consumer.assign({(other, 0): 0})
        assert [row[2] for row in read(consumer, other, {0: 1})] == [b"x"]


def test_aborted_and_open_transactions_stay_unseen(real_kafka, client):
    topic = real_kafka.topic()
    producer = real_kafka.producer(transactional_id=topic)
    producer.init_transactions(60)
    for value in (b"aborted", b"kept", b"aborted", b"open"):
        producer.begin_transaction()
        producer.produce(topic, value)
        producer.flush(30)
        if value != b"open":
            (producer.commit_transaction if value == b"kept" else producer.abort_transaction)(30)
    with reading(client, {(topic, 0): 0}) as consumer, closing(client.admin()) as admin:
        assert [row[2] for row in read(consumer, topic, {0: 6})] == [b"kept"]
        assert admin.describe([topic])[topic].end == {0: 6}
        assert admin.describe([topic], committed=False)[topic].end == {0: 7}
    producer.abort_transaction(30)


def test_an_expired_position_is_an_error_not_a_jump(real_kafka, client):
    topic = real_kafka.topic()
    real_kafka.send(topic, [b"x"] * 10)
    real_kafka.expire(topic, 0, before=6)
    with reading(client, {(topic, 0): 2}) as consumer, pytest.raises(OutOfRange):
        read(consumer, topic, {0: 10})
    with closing(client.admin()) as admin:
        assert admin.describe([topic])[topic][1:] == ({0: 6}, {0: 10})


def test_looking_for_a_topic_does_not_create_it(real_kafka, client):
    with closing(client.admin()) as admin:
        assert admin.describe(["mistyped"]) == {}
    assert not real_kafka.partitions("mistyped")


def test_a_topic_keeps_its_id_across_clients_until_it_is_recreated(real_kafka, client):
    topic = f"made-{time.time_ns()}"
    with closing(client.admin()) as admin, closing(client_of(real_kafka.settings()).admin()) as py:
        admin.create(topic, 3, {"cleanup.policy": "compact"})
        until(lambda: real_kafka.is_led(topic))
        before = admin.describe([topic])[topic]
        assert before == py.describe([topic])[topic]
        assert before.end == {0: 0, 1: 0, 2: 0}
        real_kafka.delete(topic)
        real_kafka.topic(3, topic)
        assert admin.describe([topic])[topic].id not in (None, before.id)


def test_offsets_are_committed_for_lag_tools(real_kafka, section, client):
    topic = real_kafka.topic(2)
    real_kafka.committed(section["group"], topic)  # waits until the broker can keep offsets
    with closing(client.admin()) as admin:
        admin.commit({(topic, 1): 42})
    assert real_kafka.committed(section["group"], topic) == {1: 42}


def test_an_oversized_record_does_not_cost_the_others(real_kafka, client):
    topic = real_kafka.topic()
    small, large = Outgoing(topic, b"v", b"k", [("why", b"test")]), Outgoing(topic, b"x" * 2**21)
    with closing(client.producer()) as producer:
        assert producer.write([small, large, small]) == [large]
    written = [(it.key(), it.value(), it.headers()) for it in real_kafka.read(topic)]
    assert written == [(b"k", b"v", [("why", b"test")])] * 2


def test_a_broker_that_is_down_is_a_fault_and_leaks_no_thread(library):
    client = client_of({"bootstrap_servers": f"127.0.0.1:{free_port()}", "client": library})
    before = set(threading.enumerate())
    with pytest.raises(Fault, match=r"(?i)refused"), closing(client.admin()) as admin:
        admin.describe(["any"])
    until(lambda: set(threading.enumerate()) <= before, 10)


def test_an_unknown_option_is_named(section):
    with pytest.raises(UserError, match="fetch_maximum"):
        client_of(section | {"options": {"fetch_maximum": 1}}).admin()


def test_a_slow_poller_joins_and_is_given_added_partitions(real_kafka, client, monkeypatch):
    """The broker delays the first rebalance, so that it ends between two polls."""
    topic, turns = real_kafka.topic(2), [None]

    def has(partitions):
        member.poll(0)
        time.sleep(1.5)
        return turns[-1] and turns[-1].partitions == {(topic, p) for p in range(partitions)}

    with closing(client.member([topic], turns.append)) as member:
        monkeypatch.setattr("monitor.kafka.kafka_python.REQUEST_MS", 0)  # a poll that never waits
        until(lambda: has(2), 30)
        real_kafka.grow(topic, 3)
        until(lambda: has(3))


def test_a_transaction_from_an_ended_turn_writes_nothing(real_kafka, client):
    source, sink, turns = real_kafka.topic(), real_kafka.topic(), []
    with closing(client.producer(transactional_id=sink)) as producer:
        with closing(client.member([source], turns.append)) as member:
            until(lambda: member.poll(0.1) or any(turns))
            [turn] = filter(None, turns)
            producer.transact([Outgoing(sink, b"in turn")], {(source, 0): 0}, turn)
        with pytest.raises(Fault):
            producer.transact([Outgoing(sink, b"too late")], {(source, 0): 0}, turn)
    client.producer(transactional_id=sink).close()
    assert [message.value() for message in real_kafka.read(sink)] == [b"in turn"]


def test_a_deleted_topic_is_not_created_again_by_reading_it(real_kafka, client):
    topic = real_kafka.topic()
    with closing(client.consumer()) as consumer, closing(client.admin()) as admin:
        consumer.assign({(topic, 0): 0})
        consumer.poll(0.5)
        admin.describe([topic])
        real_kafka.delete(topic)
        for _ in range(8):
            with suppress(Fault):
                consumer.poll(0.2)
            with suppress(Fault):
                admin.describe([topic])
    assert real_kafka.partitions(topic) == []
