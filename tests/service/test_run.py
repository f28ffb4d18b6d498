"""`drift-monitor run` against a broker."""

import json
import time

import pytest

from tests.service.records import STREAM, payments


@pytest.mark.parametrize("client", ["kafka-python", "librdkafka"])
def test_shuttle_data_is_judged_and_survives_a_kill(kafka, monitors, client):
    if client == "librdkafka" and not kafka.real:
        pytest.skip("this client asks a controller about topics, and the mock has none")
    from river.datasets import Shuttle

    readings = list(Shuttle())
    calm = [x for x, anomaly in readings if not anomaly][:30_000]
    strange = [x for x, anomaly in readings if anomaly][:300]
    attack = [x for pair in zip(strange, calm[20_000:], strict=False) for x in pair]
    shifted = [x | {"f1": x["f1"] + 12} for x in calm[26_000:]]
    topic, spread = kafka.topic(3), lambda index: index % 3
    stream = {"topic": topic, "domain": "fraud", "window": 500, "warmup": 12_000}
    monitor = monitors(kafka=kafka.settings(client=client), streams={"shuttle": stream})

    kafka.send(topic, calm[:14_000], spread)
    monitor.start().counts(14_000)
    kafka.send(topic, calm[14_000:20_000], spread)
    monitor.until(lambda: monitor.metric("records_total") > 14_000)
    kafka.send(topic, calm[:400], spread)  # too few to be saved at once, and so lost with the kill
    time.sleep(0.5)
    monitor.kill()
    monitor.start()
    assert monitor.metric("stage", stage="judging") == 1
    monitor.counts(20_400)
    assert not monitor.alerts(kind="novelty")

    kafka.send(topic, attack, spread)
    monitor.until(lambda: monitor.metric("alert_active", stream="shuttle", kind="novelty"))
    kafka.send(topic, calm[20_300:26_000] + shifted, spread)
    monitor.counts(20_400 + 600 + 5700 + 4000)
    assert monitor.metric("alert_active", stream="shuttle", kind="drift") == 1
    assert monitor.metric("feature_drift", feature="f1") >= 1
    monitor.stop()
    assert monitor.alerts(kind="drift")[-1]["features"][0]["name"] == "f1"
    assert len(monitor.alerts(kind="novelty", status="firing")) >= 1


def test_a_clean_stop_repeats_nothing_and_commits_for_lag_tools(real_kafka, monitors):
    topic, section = real_kafka.topic(2), real_kafka.settings()
    alerts = real_kafka.topic()
    real_kafka.send(topic, payments(0, 4000) + payments(4000, 1000, shift=2), lambda i: i % 2)
    monitor = monitors(
        kafka=section,
        streams={"pay": STREAM | {"topic": topic}},
        deliveries={"bus": {"type": "kafka", "topic": alerts}},
    )
    monitor.start().counts(5000)
    second = monitor.command("run")
    assert second.returncode == 2
    assert "another monitor is using" in second.stderr
    monitor.until(lambda: real_kafka.committed(section["group"], topic) == {0: 2500, 1: 2500})
    monitor.stop()
    said = monitor.alerts()
    assert [a["features"][0]["name"] for a in monitor.alerts(kind="drift", status="firing")] == [
        "amount"
    ]
    monitor.start().counts(5000)
    assert monitor.metric("late_records_total") == 0
    monitor.stop()
    assert monitor.alerts() == said
    assert [json.loads(message.value()) for message in real_kafka.read(alerts)] == said


def test_bad_and_strange_records_go_to_their_topics(real_kafka, monitors):
    topic, dead, strange = (real_kafka.topic() for _ in range(3))
    good = payments(0, 4000)
    good[3500]["fee"] = 9e6
    real_kafka.send(topic, [*good[:10], b"{broken", None, *good[10:]])
    routes = {"input": {"dead_letter_topic": dead}, "outliers": {"topic": strange}}
    stream = STREAM | routes | {"topic": topic}
    monitor = monitors(kafka=real_kafka.settings(), streams={"pay": stream})
    monitor.start().counts(4002)
    monitor.stop()
    [letter] = real_kafka.read(dead)
    assert letter.value() == b"{broken"
    assert dict(letter.headers())["drift-monitor-offset"] == b"10"
    assert any(b"9000000" in message.value() for message in real_kafka.read(strange))


def test_streams_keep_their_own_places_in_one_topic(kafka, monitors):
    topic = kafka.topic()
    kafka.send(topic, payments(0, 1500))
    streams = {"new": STREAM | {"topic": topic, "start": "latest"}}
    monitor = monitors(kafka=kafka.settings(), streams=streams)
    monitor.start().kill()
    kafka.send(topic, payments(1500, 1200))
    streams["all"] = STREAM | {"topic": topic}
    monitor.start().counts(2700, stream="all")
    monitor.counts(1200, stream="new")


def test_a_topic_and_its_partitions_may_come_later(real_kafka, monitors):
    topic = f"later-{time.time_ns()}"
    stream = STREAM | {"topic": topic, "start": "latest"}
    monitor = monitors(kafka=real_kafka.settings(), streams={"pay": stream}).start()
    assert monitor.metric("paused") == 1
    assert f"the topic {topic} does not exist" in monitor.log()
    assert not real_kafka.partitions(topic)
    real_kafka.send(real_kafka.topic(1, topic), payments(0, 1000))
    monitor.counts(1000)
    real_kafka.grow(topic, 3)
    real_kafka.send(topic, payments(1000, 1000), partition=2)
    monitor.counts(2000)
    assert (monitor.metric("partitions"), monitor.metric("paused")) == (3, 0)


def test_an_operators_command_outlives_a_kill(kafka, monitors):
    monitor = monitors(kafka=kafka.settings(), streams={"pay": STREAM | {"topic": kafka.topic()}})
    assert monitor.start().operate("pay", "rollback").is_client_error
    assert monitor.operate("pay", "mute", duration="1h").is_success
    monitor.kill()
    assert monitor.start().metric("muted") == 1
