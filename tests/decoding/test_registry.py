"""Every record here was written by confluent-kafka's own serializers."""

import base64
import json
import random
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from confluent_kafka.schema_registry import (
    Schema,
    SchemaReference,
    SchemaRegistryClient,
    header_schema_id_serializer,
)
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.confluent.type import decimal_pb2  # noqa: F401
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format

from monitor.config.formats import RegistrySettings
from monitor.config.values import Secret
from monitor.decoding import Decoder, Paused
from tests.decoding.helpers import NOW, records, rows, settings

AMOUNT = {"name": "amount", "type": "double"}
PAYMENT = {"amount": 1.5}
SHOP = """name: "shop.proto" package: "test" syntax: "proto3"
    message_type { name: "Shop" field { name: "city" number: 1 type: TYPE_STRING } }"""
ORDERS = """name: "orders.proto" package: "test" syntax: "proto3"
    dependency: ["shop.proto", "google/protobuf/timestamp.proto", "confluent/type/decimal.proto"]
    enum_type { name: "Kind" value { name: "CARD" number: 0 } value { name: "CASH" number: 1 } }
    message_type { name: "First" field { name: "amount" number: 1 type: TYPE_DOUBLE } }
    message_type { name: "Outer" nested_type { name: "Order"
        field { name: "count" number: 1 type: TYPE_INT64 }
        field { name: "kind" number: 2 type_name: ".test.Kind" }
        field { name: "shop" number: 3 type_name: ".test.Shop" }
        field { name: "at" number: 4 type_name: ".google.protobuf.Timestamp" }
        field { name: "price" number: 5 type_name: ".confluent.type.Decimal" }
        field { name: "vector" number: 6 type: TYPE_FLOAT label: LABEL_REPEATED } } }"""


def context():
    return SerializationContext("payments", MessageField.VALUE, [])


def client(registry):
    return SchemaRegistryClient({"url": registry.url})


def avro(registry, *fields, references=(), **conf):
    text = json.dumps({"type": "record", "name": "Payment", "fields": list(fields)})
    serialize = AvroSerializer(client(registry), Schema(text, "AVRO", list(references)), conf=conf)
    return lambda record, where=None: serialize(record, where or context())


def protobuf(registry, message):
    return ProtobufSerializer(type(message), client(registry))(message, context())


@pytest.fixture(scope="module")
def messages():
    pool = descriptor_pool.Default()
    for text in (SHOP, ORDERS):
        file = text_format.Parse(text, descriptor_pb2.FileDescriptorProto())
        pool.AddSerializedFile(file.SerializeToString())
    kinds = (pool.FindMessageTypeByName(name) for name in ("test.First", "test.Outer.Order"))
    return [message_factory.GetMessageClass(kind) for kind in kinds]


def decoder(url, stream=None, **login):
    return Decoder(stream or settings(), RegistrySettings(url=Secret(url), **login))


def read(registry, values, headers=None):
    return rows(decoder(registry.url).decode(records(values, headers)))


def test_avro_with_logical_and_nested_types(registry):
    shop = {"type": "record", "name": "Shop", "fields": [{"name": "city", "type": "string"}]}
    price = {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}
    write = avro(
        registry,
        {"name": "price", "type": price},
        {"name": "at", "type": {"type": "long", "logicalType": "timestamp-millis"}},
        {"name": "shop", "type": ["null", shop]},
        {"name": "vector", "type": {"type": "array", "items": "float"}},
    )
    at = datetime.fromtimestamp(NOW, UTC)
    value = write({"price": Decimal("33.10"), "at": at, "shop": {"city": "Oslo"}, "vector": [0.5]})
    batch = decoder(registry.url, settings(time="at")).decode(records([value]))
    expected = {
        "price": "33.10",
        "at": "2026-03-02T10:05:00Z",
        "shop.city": "Oslo",
        "vector": [0.5],
    }
    assert rows(batch) == [expected]
    assert batch.time[0] == NOW


def test_an_evolving_schema_beside_plain_json_is_fetched_once_a_version(registry):
    old, new = avro(registry, AMOUNT), avro(registry, AMOUNT, {"name": "fee", "type": "int"})
    values = [old(PAYMENT), new(PAYMENT | {"fee": 2}), PAYMENT] * 50
    registry.asked.clear()
    reader = decoder(registry.url)
    for _ in range(2):
        assert rows(reader.decode(records(values))) == [PAYMENT, PAYMENT | {"fee": 2}, PAYMENT] * 50
    assert registry.asked == ["/schemas/ids/1", "/schemas/ids/2"]


def test_avro_that_refers_to_another_subject(registry):
    shop = {"type": "record", "name": "Shop", "fields": [{"name": "city", "type": "string"}]}
    client(registry).register_schema("shops/v1", Schema(json.dumps(shop), "AVRO"))
    reference = SchemaReference("Shop", "shops/v1", 1)
    write = avro(registry, {"name": "shop", "type": "Shop"}, references=[reference])
    assert read(registry, [write({"shop": {"city": "Oslo"}})]) == [{"shop.city": "Oslo"}]


def test_debezium_in_avro(registry):
    def struct(name, *fields):
        return {"type": "record", "name": name, "fields": list(fields)}

    write = avro(
        registry,
        {"name": "after", "type": ["null", struct("Value", AMOUNT)]},
        {"name": "source", "type": struct("Source", {"name": "ts_ms", "type": "long"})},
        {"name": "op", "type": "string"},
    )
    events = [
        {"after": row, "source": {"ts_ms": 1}, "op": op}
        for row, op in ((PAYMENT, "c"), (None, "d"))
    ]
    assert read(registry, [write(event) for event in events]) == [PAYMENT, "deleted"]


def test_a_guid_in_a_header(registry):
    write = avro(registry, AMOUNT, **{"schema.id.serializer": header_schema_id_serializer})
    where = context()
    value = write(PAYMENT, where)
    assert len(value) == 8
    assert read(registry, [value], [where.headers]) == [PAYMENT]


def test_json_schema_with_or_without_the_registry(registry):
    schema = json.dumps({"title": "Payment", "type": "object"})
    value = JSONSerializer(schema, client(registry))(PAYMENT, context())
    assert (
        read(registry, [value]) == rows(Decoder(settings()).decode(records([value]))) == [PAYMENT]
    )


def test_protobuf_with_imports_nested_messages_and_zeros(registry, messages):
    first, order = messages
    price = {"value": (3310).to_bytes(2), "scale": 2}
    full = order(count=2**60, kind=1, shop={"city": "Oslo"}, price=price, vector=[0.5, 2])
    full.at.FromSeconds(int(NOW))
    values = [protobuf(registry, message) for message in (first(amount=1.5), full, order())]
    found = read(registry, values)
    assert found[0] == PAYMENT
    assert found[1] == {
        **{"count": str(2**60), "kind": "CASH", "shop.city": "Oslo"},
        **{"at": "2026-03-02T10:05:00Z", "price": 33.1, "vector": [0.5, 2]},
    }
    assert found[2] == {"count": "0", "kind": "CARD", "vector": []}


@pytest.mark.parametrize("status", [500, 503, 429, 401, 404, 200])
def test_an_outage_pauses_and_rejects_nothing(registry, status):
    polled, reader = records([avro(registry, AMOUNT)(PAYMENT)]), decoder(registry.url)
    registry.outage = status
    with pytest.raises(Paused, match=str(status)):
        reader.decode(polled)
    registry.outage = None
    assert rows(reader.decode(polled)) == [PAYMENT]
    registry.outage = status
    assert rows(reader.decode(polled)) == [PAYMENT]


def test_a_registry_that_is_gone_pauses_and_keeps_its_password(registry):
    polled = records([avro(registry, AMOUNT)(PAYMENT)])
    registry.shutdown()
    registry.server_close()
    with pytest.raises(Paused, match="cannot be reached") as pause:
        decoder(registry.url.replace("//", "//me:hunter2@")).decode(polled)
    assert "hunter2" not in str(pause.value)


def test_each_way_to_log_in(registry, caplog):
    caplog.set_level("DEBUG")
    polled = records([avro(registry, AMOUNT)(PAYMENT)])
    basic = "Basic " + base64.b64encode(b"me:hunter2").decode()
    for registry.authorization, reader in (  # noqa: B020
        (basic, decoder(registry.url, username="me", password=Secret("hunter2"))),
        (basic, decoder(registry.url.replace("//", "//me:hunter2@"))),
        ("Bearer hunter2", decoder(registry.url, token=Secret("hunter2"))),
    ):
        assert rows(reader.decode(polled)) == [PAYMENT]
    with pytest.raises(Paused, match="credentials"):
        decoder(registry.url).decode(polled)
    assert "hunter2" not in caplog.text


def test_bad_records_and_schemas_are_rejected_without_a_pause(registry):
    good = avro(registry, AMOUNT)(PAYMENT)
    broken = registry.register("other", {"schema": '{"type": "nothing"}'})["id"]
    values = [good[:-1], good + b"x", b"\0\0", b"\0\0\0\0\x63", b"\0" + broken.to_bytes(4), good]
    registry.asked.clear()
    assert read(registry, values * 9) == (
        [*["malformed"] * 3, "unknown_schema", "bad_schema", PAYMENT] * 9
    )
    assert len(registry.asked) == 3


def test_junk_that_looks_like_a_guid_does_not_pause_on_an_older_registry(registry):
    registry.lookups = "ids"
    assert read(registry, [b"\1" * 20, PAYMENT]) == ["unknown_schema", PAYMENT]


def test_avro_that_unfolds_without_end_is_refused(registry):
    chain = avro(registry, {"name": "next", "type": ["null", "Payment"]})({"next": None})
    nulls = avro(registry, {"name": "a", "type": {"type": "array", "items": "null"}})({"a": []})
    endless = [chain[:5] + b"\2" * 1_000_000 + b"\0", nulls[:5] + b"\xfe\xff\xff\xff\xff\x7f\0"]
    assert read(registry, endless) == ["too_deep", "bad_schema"]


def test_damaged_records_cost_no_good_one(registry, messages):
    text = {"name": "tags", "type": {"type": "map", "values": ["string", "long"]}}
    order = messages[1](count=5, shop={"city": "Oslo"}, vector=[1], at={"seconds": 5}, price={})
    seeds = [avro(registry, AMOUNT, text)(PAYMENT | {"tags": {"a": "b", "c": 1}})]
    seeds.append(protobuf(registry, order))
    chance, values = random.Random(1), []
    for _ in range(3000):
        damaged = bytearray(chance.choice(seeds))
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(5, len(damaged) + 1)
            damaged[at : at + chance.randint(0, 2)] = chance.randbytes(chance.randint(0, 3))
        values += [bytes(damaged), seeds[0]]
    found = read(registry, values)
    assert all(float(row["amount"]) == 1.5 for row in found[1::2])
    assert "malformed" in found[::2]


def test_the_service_pauses_through_an_outage_and_loses_nothing(registry, kafka, monitors):
    topic, dead, write = kafka.topic(), kafka.topic(), avro(registry, AMOUNT)
    values = [write({"amount": n / 7}) for n in range(300)]
    kafka.send(topic, [*values, values[0][:-1]])
    stream = {"topic": topic, "domain": "fraud", "input": {"dead_letter_topic": dead}}
    connections = {"kafka": kafka.settings(), "schema_registry": {"url": registry.url}}
    registry.outage = 503
    monitor = monitors(**connections, streams={"pay": stream}).start(ready=False)
    monitor.until(lambda: monitor.metric("paused") == 1)
    assert "schema registry answered 503" in monitor.log()
    assert not monitor.metric("records_total")

    registry.outage = None
    monitor.counts(301)
    assert monitor.metric("paused") == 0
    monitor.stop()
    assert [letter.value() for letter in kafka.read(dead)] == [values[0][:-1]]
