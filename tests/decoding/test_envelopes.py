import base64

from tests.decoding.helpers import NOW, decode, rows

ROW = {"id": 1, "city": "Oslo"}


def binary(number):
    return base64.b64encode(number.to_bytes(4, signed=True)).decode()


def change(op, after=ROW, **source):
    source = {"connector": "postgresql", "ts_ms": int(NOW - 60) * 1000, **source}
    return {"before": None, "after": after, "source": source, "op": op, "ts_ms": int(NOW) * 1000}


FIELDS = [
    {"field": "id", "type": "int32"},
    {
        "field": "price",
        "type": "bytes",
        "name": "org.apache.kafka.connect.data.Decimal",
        "parameters": {"scale": "2"},
    },
    {"field": "born", "type": "int32", "name": "io.debezium.time.Date"},
    {"field": "at", "type": "int64", "name": "io.debezium.time.MicroTimestamp"},
]
WRITTEN = {"id": 1, "price": binary(-3310), "born": 365, "at": int(NOW) * 10**6}
MEANT = {"id": 1, "price": -33.1, "born": "1971-01-01T00:00:00Z", "at": "2026-03-02T10:05:00Z"}


def test_connect_records_are_read_by_their_schema():
    schema = {"type": "struct", "fields": FIELDS}
    payloads = [WRITTEN, {"price": 2.5}, None, {"price": "%%"}, "text"]
    found = rows(decode([{"schema": schema, "payload": payload} for payload in payloads]))
    assert found == [MEANT, {"price": 2.5}, "tombstone", "malformed", "not_an_object"]


def test_debezium_inside_connect():
    schema = {"type": "struct", "fields": [{"field": "after", "type": "struct", "fields": FIELDS}]}
    assert rows(decode([{"schema": schema, "payload": change("u", WRITTEN)}])) == [MEANT]


def test_creates_updates_and_the_first_snapshot_are_records_and_deletes_are_not():
    events = [change("c"), change("u"), change("r", snapshot="true"), change("d", None), None]
    assert rows(decode(events)) == [ROW, ROW, ROW, "deleted", "tombstone"]


def test_snapshot_rows_can_be_left_out_and_incremental_ones_always_are():
    assert rows(decode([change("r", snapshot="incremental")])) == ["snapshot"]
    events = [change("r", snapshot="true"), change("c")]
    assert rows(decode(events, input={"snapshot_rows": False})) == ["snapshot", ROW]


def test_a_decimal_that_carries_its_scale():
    after = {"price": {"scale": 3, "value": binary(1250)}}
    assert rows(decode([change("c", after)])) == [{"price": 1.25}]


def test_the_envelopes_times_can_be_the_event_time():
    assert decode([change("c")], time="source.ts_ms").time[0] == NOW - 60
    assert decode([change("c")], time="ts_ms").time[0] == NOW


def test_flattened_deletes():
    assert rows(decode([ROW | {"__deleted": "false"}, ROW | {"__deleted": "true"}])) == [
        ROW,
        "deleted",
    ]


def test_one_envelope_among_plain_records():
    assert rows(decode([ROW] * 99 + [change("c")] + [ROW] * 99)) == [ROW] * 199


def test_records_that_only_share_a_key_with_an_envelope_are_left_alone():
    plain = [{"schema": "v2", "payload": 5}, {"op": "c", "source": "web", "after": 1}]
    assert rows(decode(plain[:1])) + rows(decode(plain[1:])) == plain
