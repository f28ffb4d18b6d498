"""Takes a row out of the wrappers of Kafka Connect and Debezium, which are known by their keys."""

import base64
from collections.abc import Collection
from datetime import datetime, timedelta
from typing import Any

from monitor.config.stream import StreamSettings
from monitor.decoding.columns import Record
from monitor.decoding.rejects import Rejected

CONNECT = {"schema", "payload"}
DEBEZIUM = {"op", "source"}
DELETED = "__deleted"  # left in the row by Debezium's ExtractNewRecordState

_DECIMAL = "org.apache.kafka.connect.data.Decimal"
_MICROSECONDS = {  # in one unit of each type of moment
    "org.apache.kafka.connect.data.Date": 86_400_000_000,
    "org.apache.kafka.connect.data.Timestamp": 1000,
    "io.debezium.time.Date": 86_400_000_000,
    "io.debezium.time.Timestamp": 1000,
    "io.debezium.time.MicroTimestamp": 1,
    "io.debezium.time.NanoTimestamp": 0.001,
}


def may_be_in(keys: Collection[str]) -> bool:
    return CONNECT.issubset(keys) or DEBEZIUM.issubset(keys) or DELETED in keys


def unwrap(record: Record, settings: StreamSettings) -> Record:
    """The row inside, or the record itself if it has no envelope. Raises `Rejected`."""
    try:
        if record.keys() == CONNECT and _is_schema(record["schema"]):
            record = _payload(record)
        if type(record.get("source")) is dict and record.get("op") in ("c", "u", "r", "d", "t"):
            record = _changed_row(record, settings) if "after" in record else record
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError):
        raise Rejected("malformed") from None
    if DELETED not in record:
        return record
    if record[DELETED] in ("true", True):
        raise Rejected("deleted")
    return {name: value for name, value in record.items() if name != DELETED}


def _is_schema(schema: Any) -> bool:
    return schema is None or (type(schema) is dict and "type" in schema)


def _payload(record: Record) -> Record:
    schema, payload = record["schema"], record["payload"]
    if payload is None:
        raise Rejected("tombstone")
    if type(payload) is not dict:
        raise Rejected("not_an_object")
    return dict(_converted(payload, schema)) if schema else payload


def _converted(value: Any, schema: Record) -> Any:
    """Connect writes a decimal as base64 and a date as a count of days."""
    name = schema.get("name")
    if type(value) is dict:
        for field in schema.get("fields", ()):
            if ("name" in field or "fields" in field) and field["field"] in value:
                value[field["field"]] = _converted(value[field["field"]], field)
    elif name == _DECIMAL and type(value) is str:
        return _decimal(value, int(schema["parameters"]["scale"]))
    elif name in _MICROSECONDS and type(value) is int:
        return _moment(value * _MICROSECONDS[name])
    return value


def _changed_row(event: Record, settings: StreamSettings) -> Record:
    if event["op"] in ("d", "t"):
        raise Rejected("deleted")
    # An incremental snapshot mixes old rows into today's changes, which would look like drift.
    unwanted = not settings.input.snapshot_rows or event["source"].get("snapshot") == "incremental"
    if event["op"] == "r" and unwanted:
        raise Rejected("snapshot")
    row = {name: _scaled(value) for name, value in event["after"].items()}
    if settings.time == "source.ts_ms":
        row[settings.time] = event["source"].get("ts_ms")
    elif settings.time == "ts_ms":
        row.setdefault(settings.time, event.get("ts_ms"))
    return row


def _scaled(value: Any) -> Any:
    """Debezium's VariableScaleDecimal carries its own scale."""
    if type(value) is dict and value.keys() == {"scale", "value"} and type(value["value"]) is str:
        return _decimal(value["value"], value["scale"])
    return value


def _decimal(text: str, scale: int) -> float:
    unscaled = int.from_bytes(base64.b64decode(text, validate=True), signed=True)
    return float(f"{unscaled}e{-scale}")


def _moment(microseconds: float) -> str | None:
    try:
        return (datetime(1970, 1, 1) + timedelta(microseconds=microseconds)).isoformat() + "Z"
    except OverflowError:  # PostgreSQL's "infinity"
        return None
