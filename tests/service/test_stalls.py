"""No stall is silent: neither a consumer that hands out nothing, nor a group that never settles."""

from contextlib import closing

import msgspec

from monitor.config import values
from monitor.config.kafka import KafkaSettings
from monitor.kafka.client import connect
from monitor.kafka.probe import Probe
from monitor.service import kafka_source
from monitor.service.kafka_source import Feed, KafkaSource
from tests.service.records import STREAM
from tests.support.broker import until


def test_a_stuck_consumer_is_reported_and_replaced(kafka, monkeypatch):
    topic = kafka.topic()
    kafka.send(topic, [b"a", b"b"])
    client = connect(msgspec.convert(kafka.settings(), KafkaSettings, dec_hook=values.parse))
    stuck, sound = client.consumer(), client.consumer
    monkeypatch.setattr(stuck, "poll", lambda timeout: {})
    monkeypatch.setattr(client, "consumer", lambda: stuck)
    monkeypatch.setattr(kafka_source, "STALL_SECONDS", 1)
    with (
        closing(Probe(client, [topic])) as probe,
        closing(KafkaSource(client, probe, [Feed("s", topic)], {})) as source,
    ):
        until(lambda: source.poll(0.1) or source.problem)
        assert "though records are waiting" in source.problem
        monkeypatch.setattr(client, "consumer", sound)
        [read] = until(lambda: source.poll(0.1))
        assert (read.records.values, source.problem) == ([b"a", b"b"], None)


def test_a_replica_that_the_group_turns_away_is_not_ready_and_says_why(real_kafka, monitors):
    section = real_kafka.settings(replicas=True, session_timeout="0.5s")  # below the broker's least
    monitor = monitors(kafka=section, streams={"pay": STREAM | {"topic": real_kafka.topic()}})
    monitor.start(ready=False).until(lambda: "InvalidSessionTimeout" in monitor.log())
    monitor.until(lambda: "InvalidSessionTimeout" in str(monitor.summary()["problems"]))
    assert not monitor.ready()
