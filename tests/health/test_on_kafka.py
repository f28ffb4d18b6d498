"""Late labels on their own topic, through the real service."""

import numpy as np
import polars as pl

from tests.health.models import HOUR, MONDAY, SETTINGS, classifier, split


def test_a_turned_boundary_with_late_shuffled_labels_across_a_kill(real_kafka, monitors):
    rng, frame = np.random.default_rng(1), classifier(80, turns=55)
    records, labels = split(frame, rng.uniform(5, 15, frame.height))
    labels = pl.concat([labels, labels[::10]]).sample(fraction=1, shuffle=True, seed=0)
    topic, labels_topic = real_kafka.topic(1), real_kafka.topic(3)
    stream = SETTINGS | {"topic": topic, "labels": {"topic": labels_topic}}
    monitor = monitors(kafka=real_kafka.settings(), streams={"model": stream})

    def send(start, stop):
        hours = ((pl.col("ts") - MONDAY) / HOUR).is_between(start, stop)
        real_kafka.send(labels_topic, labels.filter(hours).to_dicts(), lambda index: index % 3)
        real_kafka.send(topic, records.filter(hours).to_dicts())

    send(0, 58)
    monitor.start().until(lambda: monitor.metric("records_total"))
    monitor.kill()  # most likely in mid-stream, with thousands of predictions waiting
    monitor.start()
    send(58, 100)
    monitor.counts(frame.height)
    monitor.until(lambda: monitor.metric("label_join_total", outcome="joined") == frame.height)
    # A verdict is given when a window closes.
    real_kafka.send(topic, [{**records.row(-1, named=True), "ts": MONDAY + 80.5 * HOUR}])
    monitor.until(lambda: monitor.alerts(kind="concept"))

    assert [alert["kind"] for alert in monitor.alerts(status="firing")] == ["concept"]
    assert "2026-01-07T05" <= monitor.alerts()[0]["since"] < "2026-01-07T10"  # hour 55 is 07:00
    repeats = frame.height // 10 + 1
    monitor.until(lambda: monitor.metric("label_join_total", outcome="repeated") == repeats)
