"""What can go wrong around a running monitor. None of it may be silent, or cost a record."""

import json
import os
import resource

import pytest

from deploy.kafka.broker import Broker
from tests.service.records import START, STREAM, payments
from tests.support.broker import Kafka, need_real_broker

CLIENTS = ["kafka-python", "librdkafka"]
BOTH_CLIENTS = pytest.mark.parametrize("client", CLIENTS)


def watching(kafka, monitors, topic, client="kafka-python", **settings):
    stream = STREAM | settings | {"topic": topic}
    return monitors(kafka=kafka.settings(client=client), streams={"pay": stream})


def test_a_broker_that_is_down_never_looks_healthy(monitors, tmp_path):
    need_real_broker()
    broker = Broker(tmp_path / "broker")
    kafka = Kafka(broker.servers)
    both = [watching(kafka, monitors, "pay", client) for client in CLIENTS]
    try:
        for monitor in both:
            monitor.start(ready=False)
            assert not monitor.ready()
        broker.start()
        kafka.send(kafka.topic(2, "pay"), payments(0, 2000), lambda i: i % 2)
        for monitor in both:
            monitor.counts(2000)
        broker.stop(kill=True)
        for monitor in both:
            monitor.until(lambda m=monitor: m.metric("broker_reachable") == 0)
            assert not monitor.ready()
            assert monitor.metric("lag_records") is None
            assert monitor.http.get(f"{monitor.url}/healthz").is_success
        broker.start()
        kafka.send("pay", payments(2000, 2000), lambda i: i % 2)
        for monitor in both:
            monitor.counts(4000)
            monitor.until(monitor.ready)
            assert monitor.metric("offset_jumps_total") == 0
    finally:
        broker.stop(kill=True)


def test_a_partition_without_a_leader_pauses_its_stream_alone(monitors, tmp_path):
    need_real_broker()
    first = Broker(tmp_path / "first")
    second = first.beside(tmp_path / "second", node=2)
    try:
        kafka = Kafka(first.start().servers)
        second.start()
        for topic, nodes in (("safe", [[1], [1]]), ("frail", [[1], [2]])):
            kafka.send(kafka.topic(name=topic, nodes=nodes), payments(0, 1000), lambda i: i % 2)
        streams = {topic: STREAM | {"topic": topic} for topic in ("safe", "frail")}
        both = [monitors(kafka=kafka.settings(client=it), streams=streams) for it in CLIENTS]
        for monitor in [it.start() for it in both]:
            monitor.counts(1000, stream="frail")
        second.stop()
        kafka.send("safe", payments(1000, 1000), lambda i: i % 2)
        for monitor in both:
            monitor.until(lambda m=monitor: m.metric("paused", stream="frail"))
            monitor.counts(2000, stream="safe")
            assert "frail has no leader" in str(monitor.summary()["problems"])
        second.start()
        kafka.send("frail", payments(1000, 1000), lambda i: i % 2)
        for monitor in both:
            monitor.counts(2000, stream="frail")
            assert monitor.metric("paused") == monitor.metric("late_records_total") == 0
    finally:
        first.stop(kill=True)
        second.stop(kill=True)


@BOTH_CLIENTS
def test_expired_records_and_a_recreated_topic_are_reported(real_kafka, monitors, client):
    topic = real_kafka.topic()
    real_kafka.send(topic, payments(0, 1000))
    monitor = watching(real_kafka, monitors, topic, client).start()
    monitor.counts(1000)
    monitor.stop()
    real_kafka.send(topic, payments(1000, 2000))
    real_kafka.expire(topic, 0, before=1700)
    monitor.start().counts(2300)
    assert "offsets 1,000 to 1,699 expired unread" in monitor.log()
    assert monitor.metric("offset_jumps_total") == 1

    real_kafka.delete(topic)
    real_kafka.send(real_kafka.topic(1, topic), payments(3000, 1500))
    monitor.counts(3800)
    assert "the topic was recreated" in monitor.log()
    assert monitor.metric("offset_jumps_total") == 2


def test_aborted_transactions_are_not_counted(real_kafka, monitors):
    topic = real_kafka.topic()
    producer = real_kafka.producer(transactional_id=topic)
    producer.init_transactions(60)
    for end in (
        producer.abort_transaction,
        producer.commit_transaction,
        producer.abort_transaction,
    ):
        producer.begin_transaction()
        for _ in range(1100):
            producer.produce(topic, b'{"at": %d, "amount": 1}' % START)
        producer.flush(30)
        end(30)
    watching(real_kafka, monitors, topic).start().counts(1100)


def test_uneven_partitions_and_wild_clocks_make_no_record_late(real_kafka, monitors):
    """Partition 0 is megabytes long, 1 is a single fetch, and 2 is idle."""
    topic, records = real_kafka.topic(3), payments(0, 60_000)
    for index in range(5000, 60_000, 5000):
        records[index + 1]["at"] += 10 * 365 * 86400
    real_kafka.send(topic, records, lambda index: int(index % 20 == 0))
    monitor = watching(real_kafka, monitors, topic).start()
    monitor.counts(60_000)
    assert monitor.metric("late_records_total") <= 11
    assert 560 <= monitor.metric("windows_total") <= 600
    assert not monitor.alerts(kind="drift")


def test_a_full_disk_stops_the_monitor_and_loses_nothing(kafka, monitors):
    topic = kafka.topic()
    monitor = watching(kafka, monitors, topic).start()
    limit = (monitor.state / "state.db-wal").stat().st_size
    resource.prlimit(monitor.process.pid, resource.RLIMIT_FSIZE, (limit, limit))
    kafka.send(topic, payments(0, 4000))
    assert monitor.process.wait(120) == 2
    assert "error: cannot write the state" in monitor.log()
    assert "Traceback" not in monitor.log()
    monitor.start().counts(4000)


def test_a_truncated_checkpoint_is_made_good_from_the_topic(kafka, monitors):
    topic = kafka.topic()
    kafka.send(topic, payments(0, 4000))
    monitor = watching(kafka, monitors, topic).start()
    monitor.counts(4000)
    monitor.stop()
    os.truncate(monitor.state / "state.db", 10_000)
    monitor.start().counts(4000)
    assert "LAST GOOD COPY" in monitor.log()


def test_a_changed_config_keeps_the_count_and_what_still_fits(kafka, monitors):
    topic = kafka.topic()
    kafka.send(topic, payments(0, 4000))
    monitor = watching(kafka, monitors, topic).start()
    monitor.counts(4000)
    monitor.stop()
    monitor.config["streams"]["pay"]["min_effect"] = 0.2
    assert monitor.start().metric("stage", stage="judging") == 1
    monitor.stop()
    monitor.config["streams"]["pay"]["ignore"] = ["fee"]
    kafka.send(topic, payments(4000, 4000))
    monitor.start().counts(8000)
    assert monitor.metric("feature_drift", feature="amount") is not None
    assert monitor.metric("feature_drift", feature="fee") is None


def test_a_topic_that_cannot_be_written_pauses_its_stream_alone(real_kafka, monitors):
    topic = real_kafka.topic()
    # A compacted topic refuses records without a key.
    dead = real_kafka.topic(config={"cleanup.policy": "compact"})
    real_kafka.send(topic, [b"{broken", *payments(0, 1000)])
    monitor = watching(real_kafka, monitors, topic, input={"dead_letter_topic": dead})
    monitor.config["streams"]["other"] = STREAM | {"topic": topic}
    monitor.start().until(lambda: monitor.metric("paused", stream="pay"))
    real_kafka.send(topic, payments(1000, 1000))
    monitor.counts(2001, stream="other")
    assert monitor.metric("records_total", stream="pay") == 1001
    monitor.kill()

    real_kafka.delete(dead)
    real_kafka.topic(1, dead)
    monitor.start().counts(2001, stream="pay")
    assert [message.value() for message in real_kafka.read(dead)] == [b"{broken"]


def test_a_registry_outage_pauses_the_stream_and_rejects_nothing(kafka, monitors, registry):
    number = registry.register("pay-value", {"schema": "{}", "schemaType": "JSON"})["id"]
    framed = [b"\0" + number.to_bytes(4) + json.dumps(it).encode() for it in payments(1000, 2000)]
    topic, registry.outage = kafka.topic(), 503
    kafka.send(topic, payments(0, 1000))
    monitor = watching(kafka, monitors, topic)
    monitor.config["schema_registry"] = {"url": registry.url}
    monitor.start().counts(1000)
    kafka.send(topic, framed)
    monitor.until(lambda: monitor.metric("paused") and monitor.metric("lag_records") == 2000)
    monitor.stop()
    monitor.start().until(lambda: monitor.metric("paused"))
    registry.outage = None
    monitor.counts(3000)
    assert not monitor.metric("rejected_records_total")
    assert monitor.metric("paused") == 0
