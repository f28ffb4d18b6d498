"""Avro records as objects. Each is read with the schema that wrote it, so a schema that evolves
shows as fields that appear and vanish."""

import io
import json
from collections.abc import Callable, Iterator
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
    if any(_is_empty(items, named) for items in _item_types([schema, named])):
        raise Rejected("bad_schema")  # six bytes could claim a list of a trillion nulls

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


def _item_types(node: Any) -> Iterator[Any]:
    """What each array in a schema holds."""
    if isinstance(node, dict):
        if node.get("type") == "array":
            yield node["items"]
        node = [value for key, value in node.items() if not key.startswith("__")]
    if isinstance(node, list):
        for child in node:
            yield from _item_types(child)


def _is_empty(kind: Any, named: dict[str, Any]) -> bool:
    """Whether a value of this type takes no bytes."""
    try:
        fastavro.schemaless_reader(io.BytesIO(), fastavro.parse_schema(kind, dict(named)))
    except Exception:
        return False
    return True
