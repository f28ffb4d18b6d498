"""Replicas, through what a user does with them. `make chaos` adds the faults."""

import msgspec
import numpy as np
import pytest

from tests.service.records import START, STREAM, payments
from tests.support.broker import until


def spread(index):
    return index % 4


def fleet(monitors, size, section, stream):
    section = section | {"replicas": True, "session_timeout": "6s"}
    return [monitors(kafka=section, streams={"pay": stream}) for _ in range(size)]


def settle(replicas, partitions=4):
    """Waits until they share the partitions. Returns the judge, then the others."""

    def settled():
        shares = [it.until(it.listening) and it.metric("partitions") for it in replicas]
        judges = [it for it in replicas if it.metric("stream_info")]
        done = all(shares) and sum(shares) == partitions and all(it.ready() for it in replicas)
        return done and len(judges) == 1 and judges[0]

    judge = until(settled, 180, lambda: "\n".join(it.log() for it in replicas))
    return [judge, *(it for it in replicas if it is not judge)]


@pytest.mark.parametrize("client", ["kafka-python", "librdkafka"])
def test_two_replicas_give_one_verdict_and_either_can_be_asked(real_kafka, monitors, client):
    topic, dead = real_kafka.topic(4), real_kafka.topic()
    stream = STREAM | {"topic": topic, "segment": "country", "input": {"dead_letter_topic": dead}}
    replicas = fleet(monitors, 2, real_kafka.settings(client=client), stream)
    judge, other = settle([it.launch() for it in replicas])
    real_kafka.send(topic, [*payments(0, 8000), b"{", *payments(8000, 2000, shift=2)], spread)
    judge.counts(10_001)
    assert judge.metric("late_records_total") == 0
    assert other.metric("records_total") is None  # or a sum over replicas would count twice
    [alert] = judge.until(lambda: judge.alerts(kind="drift", status="firing"))
    assert (alert["features"][0]["name"], other.alerts()) == ("amount", [])
    other.until(lambda: other.summary()["streams"]["pay"]["incidents"])
    assert [message.value() for message in real_kafka.read(dead)] == [b"{"]

    assert other.operate("pay", "rollback").status_code == 409
    assert other.operate("pay", "mute", duration="1h", segment="de").is_success
    judge.kill()
    real_kafka.send(topic, payments(10_000, 1000, shift=2), spread)
    other.counts(11_001)
    assert other.metric("muted_segments") == other.metric("alert_active", kind="drift") == 1
    assert {it["id"] for it in other.alerts(kind="drift")} <= {alert["id"]}
    assert not other.state.exists()


def test_one_process_becomes_replicas_with_its_baseline_and_pending_labels(real_kafka, monitors):
    topic, truth, section = real_kafka.topic(4), real_kafka.topic(2), real_kafka.settings()
    roles = {"id": "order", "prediction": "risk", "label": "fraud", "labels": {"topic": truth}}
    stream = STREAM | roles | {"topic": topic}
    risk = np.random.default_rng(0).random(9000)
    orders = [it | {"order": f"o{i}", "risk": risk[i]} for i, it in enumerate(payments(0, 9000))]
    labels = [
        {"order": f"o{i}", "fraud": int(risk[i] > 0.5), "at": START + i / 10 + 1}
        for i in range(9000)
    ]
    real_kafka.send(topic, orders[:5000], spread)
    real_kafka.send(truth, labels[:2000])
    single = monitors(kafka=section, streams={"pay": stream}).start()
    single.counts(5000)
    single.config["kafka"] = section | {"replicas": True}
    assert "another monitor is using" in single.command("topics").stderr
    single.stop()
    assert "copied the baselines" in single.command("topics").stdout

    judge, other = settle([it.launch() for it in fleet(monitors, 2, section, stream)])
    assert judge.metric("stage", stage="judging") == 1
    assert judge.metric("records_total") == 5000
    real_kafka.send(topic, orders[5000:], spread)
    real_kafka.send(truth, labels[2000:7000], lambda index: index % 2)
    judge.counts(9000)
    judge.until(lambda: join_counts(real_kafka, section).get("joined") == 7000)
    other.kill()  # the survivor must rebuild this one's share of the pending predictions
    real_kafka.send(truth, labels[7000:], lambda index: index % 2)
    judge.until(lambda: join_counts(real_kafka, section).get("joined", 0) >= 9000)
    assert join_counts(real_kafka, section) == {"joined": 9000}
    assert not judge.alerts(status="firing")


def join_counts(kafka, section):
    saved = [it for it in kafka.read(f"{section['group']}.state") if it.key() == b"snapshot/pay"]
    counts = msgspec.msgpack.decode(saved[-1].value())["labels"]
    return {what: count for what, count in counts.items() if count}


def test_latest_means_the_same_moment_for_every_replica(real_kafka, monitors):
    topic = real_kafka.topic(4)
    real_kafka.send(topic, payments(0, 2000), spread)
    stream = STREAM | {"topic": topic, "start": "latest"}
    first, second = fleet(monitors, 2, real_kafka.settings(), stream)
    first.start().stop()
    real_kafka.send(topic, payments(2000, 1200), spread)
    second.start().counts(1200)


def test_state_from_a_newer_release_is_refused_untouched(real_kafka, monitors):
    section = real_kafka.settings()
    [replica] = fleet(monitors, 1, section, STREAM | {"topic": real_kafka.topic()})
    assert "created the topic" in replica.command("topics").stdout
    state, producer = f"{section['group']}.state", real_kafka.producer()
    producer.produce(state, b"?", b"stream/pay", headers=[("format", b"999")])
    producer.flush(30)
    done = replica.command("run")
    assert (done.returncode, "newer release" in done.stderr) == (2, True)
    assert len(real_kafka.read(state)) == 1


@pytest.mark.parametrize("client", ["kafka-python", "librdkafka"])
def test_topics_that_would_lose_the_state_are_refused(real_kafka, monitors, client):
    section = real_kafka.settings(client=client)
    for name in ("state", "summaries"):
        real_kafka.topic(1, f"{section['group']}.{name}")  # as a broker makes one unasked
    [replica] = fleet(monitors, 1, section, STREAM | {"topic": real_kafka.topic()})
    said = replica.command("check").stdout
    assert "state would lose state with cleanup.policy=delete; set it to compact" in said
    assert "summaries would lose state with retention.ms=604800000; set it to -1" in said
    done = replica.command("run")
    assert (done.returncode, "cleanup.policy=delete" in done.stderr) == (2, True)


def test_a_new_window_and_stream_are_rolled_out_without_losing_or_mixing_records(
    real_kafka, monitors
):
    topic, section = real_kafka.topic(4), real_kafka.settings()
    stream = STREAM | {"topic": topic}
    [old] = fleet(monitors, 1, section, stream)
    real_kafka.send(topic, payments(0, 4000), spread)
    old.start().counts(4000)
    [new] = fleet(monitors, 1, section, stream | {"window": "20s"})
    new.config["streams"]["more"] = STREAM | {"topic": real_kafka.topic()}
    new.start()  # ready, whichever of them is the judge
    until(lambda: old.metric("paused") or new.metric("paused", stream="pay"))
    real_kafka.send(topic, payments(4000, 8000), spread)
    old.stop()
    new.counts(12_000)
    assert (new.metric("paused"), new.metric("stage", stage="judging")) == (0, 1)
    assert not old.alerts() + new.alerts()
