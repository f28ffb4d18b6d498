"""Readers for Avro and Protobuf. Each record is read with the schema that wrote it, so a schema
that evolves shows as fields that appear and vanish."""

import io
import json
from collections.abc import Callable
from typing import Any

import fastavro
import msgspec

from monitor.decoding.columns import Record
from monitor.decoding.rejects import Rejected


def reader(texts: dict[str, str]) -> Callable[[bytes], Record]:
    """`texts` are schemas by name, each after those that it refers to."""
    named: dict[str, Any] = {}
    try:
        schema = [fastavro.parse_schema(json.loads(text), named) for text in texts.values()][-1]
    except Exception:  # fastavro's errors share no base class
        raise Rejected("bad_schema") from None

    def read(body: bytes) -> Record:
        source = io.BytesIO(body)
        try:
            record = msgspec.to_builtins(fastavro.schemaless_reader(source, schema))
        except RecursionError:
            raise Rejected("too_deep") from None
        except Exception:
            raise Rejected("malformed") from None
        if source.read(1):
            raise Rejected("malformed")
        if type(record) is not dict:
            raise Rejected("not_an_object")
        return record

    return read
