"""The outlier topic and the cleaned topic."""

import json

import numpy as np
import pytest

from monitor import outliers
from monitor.config.load import stream_settings
from monitor.core.stream import Stream
from monitor.decoding import Decoder
from monitor.errors import UserError
from monitor.records import Records

ODD, BROKEN, TOMBSTONE = 2500, 2600, 2601
STREAM = {"domain": "fraud", "window": 250, "warmup": 2000, "ignore": ["note"]}


def orders():
    rng = np.random.default_rng(0)
    records = [
        {"cart": {"total": total}, "weight": weight, "email": f"u{i}@example.com", "note": "kept"}
        for i, (total, weight) in enumerate(rng.normal([100, 5], [10, 1], (3000, 2)).tolist())
    ]
    records[ODD] |= {"cart": {"total": 9000}, "weight": 5}
    values = [json.dumps(record).encode() for record in records]
    values[BROKEN], values[TOMBSTONE] = b"{broken", None
    return values


def routed(treatment="flag", **more):
    """What went to each topic, by the record's offset."""
    topics = {"topic": "odd", "cleaned_topic": "clean", "treatment": treatment}
    settings = stream_settings({**STREAM, "topic": "orders", "outliers": topics, **more})
    values, offsets = orders(), np.arange(3000)
    keys, headers = [b"%d" % i for i in offsets], [[("trace", b"t")]] * 3000
    records = Records(values, keys, headers, np.full(3000, 4), offsets, np.zeros(3000))
    decoder, stream = Decoder(settings), Stream("orders", settings)
    batch = decoder.decode(records)
    result = stream.feed(batch, explain=True)
    sent = outliers.route(settings, records, batch, result, stream.lens, decoder.read)
    odd = {json.loads(each.value)["offset"]: each for each in sent if each.topic == "odd"}
    assert sorted(odd) == np.flatnonzero(result.novel).tolist()
    cleaned = [each for each in sent if each.topic == "clean"]
    return odd, {int(each.key or i): each for i, each in enumerate(cleaned)}


def test_an_outlier_says_where_it_is_why_and_who_agrees():
    report = json.loads(routed()[0][ODD].value)
    assert (report["topic"], report["partition"]) == ("orders", 4)
    assert report["features"] == ["cart.total"]
    assert {"mixture", "zscore"} <= {*report["detectors"]}
    assert report["record"] == json.loads(orders()[ODD])


def test_flagging_leaves_every_byte_as_it_was():
    odd, cleaned = routed()
    expected = {i: value for i, value in enumerate(orders()) if i != BROKEN}
    assert {i: each.value for i, each in cleaned.items()} == expected
    marked = [i for i, each in cleaned.items() if "drift-monitor-novel" in dict(each.headers)]
    assert marked == sorted(odd)
    assert dict(cleaned[ODD].headers)["trace"] == b"t"


@pytest.mark.parametrize(
    ("treatment", "total"), [("cap", 130), ("winsorise", 123), ("missing", None)]
)
def test_a_treatment_changes_only_the_strange_value(treatment, total):
    (odd, cleaned), values = routed(treatment), orders()
    expected = json.loads(values[ODD]) | {"cart": {"total": pytest.approx(total, abs=2)}}
    assert json.loads(cleaned[ODD].value) == expected
    for i in {*cleaned} - {*odd, TOMBSTONE}:
        assert json.loads(cleaned[i].value) == json.loads(values[i])
    assert cleaned[TOMBSTONE].value is None


def test_only_outliers_are_weighted_down():
    odd, cleaned = routed("weight")
    del cleaned[TOMBSTONE]
    weights = {i: float(dict(each.headers)["drift-monitor-weight"]) for i, each in cleaned.items()}
    assert [i for i, weight in weights.items() if weight < 1] == sorted(odd)
    assert 0 < weights[ODD] < 0.2


def test_quarantine_moves_outliers_and_drops_nothing():
    odd, cleaned = routed("quarantine")
    assert sorted([*odd, *cleaned, BROKEN]) == list(range(3000))
    with pytest.raises(UserError, match="would be lost"):
        stream_settings({**STREAM, "outliers": {"cleaned_topic": "c", "treatment": "quarantine"}})


@pytest.mark.parametrize("secret", ["cart", "cart.total"])
def test_a_sensitive_value_reaches_neither_topic(secret):
    odd, cleaned = routed(fields={secret: {"sensitive": True}, "email": {"sensitive": True}})
    assert json.loads(odd[ODD].value)["features"] == ["cart.total"]
    assert len(cleaned) == 2998
    for each in (*odd.values(), *cleaned.values()):
        assert (b'"total"' in each.value, b"@" in each.value, each.key) == (False, False, None)
        assert b"kept" in each.value


def test_the_service_writes_both_topics(real_kafka, monitors):
    kafka = real_kafka  # the mock spreads a topic over partitions, which loses the order
    source, odd, clean = (kafka.topic() for _ in range(3))
    kafka.send(source, orders())
    topics = {"topic": odd, "cleaned_topic": clean, "treatment": "cap"}
    stream = {**STREAM, "topic": source, "outliers": topics}
    monitor = monitors(kafka=kafka.settings(), streams={"orders": stream})
    monitor.start().counts(3000)
    monitor.stop()
    assert ODD in [json.loads(message.value())["offset"] for message in kafka.read(odd)]
    cleaned = kafka.read(clean)
    assert len(cleaned) == 2999
    assert json.loads(cleaned[ODD].value())["cart"]["total"] == pytest.approx(130, abs=2)
