"""Protobuf records as objects, from the descriptors that the registry holds."""

import base64
import importlib
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from google.protobuf import descriptor_pb2, json_format, message_factory, text_format
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message import DecodeError

from monitor.decoding.columns import Record
from monitor.decoding.rejects import Rejected

File = descriptor_pb2.FileDescriptorProto

# The registry lists no reference for Google's and Confluent's own files.
_CONFLUENT = {
    "confluent/meta.proto": "",  # only options, which do not bear on the values
    "confluent/type/decimal.proto": """package: "confluent.type" syntax: "proto3" message_type {
        name: "Decimal"
        field { name: "value" number: 1 type: TYPE_BYTES label: LABEL_OPTIONAL }
        field { name: "scale" number: 3 type: TYPE_INT32 label: LABEL_OPTIONAL } }""",
}


def reader(texts: dict[str, str]) -> Callable[[bytes], Record]:
    """`texts` are files in base64 by name, each after those that it imports."""
    pool, added = DescriptorPool(), set[str]()
    try:
        for name, text in texts.items():
            file = File.FromString(base64.b64decode(text, validate=True))
            file.name = name or "record.proto"
            _add(file, pool, added)
    except (DecodeError, ValueError, TypeError, LookupError, ImportError):
        raise Rejected("bad_schema") from None

    @lru_cache(maxsize=100)
    def message_class(indexes: tuple[int, ...]) -> Any:
        kinds, path = file.message_type, [file.package] if file.package else []
        for index in indexes:
            path.append(kinds[index].name)
            kinds = kinds[index].nested_type
        return message_factory.GetMessageClass(pool.FindMessageTypeByName(".".join(path)))

    def read(body: bytes) -> Record:
        try:
            indexes, start = _indexes(body)
            return _fields(message_class(indexes).FromString(body[start:]))
        except (DecodeError, json_format.Error, ValueError, LookupError, ArithmeticError):
            raise Rejected("malformed") from None

    return read


def _add(file: File, pool: DescriptorPool, added: set[str]) -> None:
    for name in file.dependency:
        if name not in added:
            _add(_built_in(name), pool, added)
    pool.AddSerializedFile(file.SerializeToString())
    added.add(file.name)


def _built_in(name: str) -> File:
    if name in _CONFLUENT:
        return text_format.Parse(_CONFLUENT[name], File(name=name))
    if not name.startswith(("google/protobuf/", "google/type/")):
        raise LookupError(name)
    module = importlib.import_module(name.removesuffix(".proto").replace("/", ".") + "_pb2")
    return File.FromString(module.DESCRIPTOR.serialized_pb)


def _indexes(body: bytes) -> tuple[tuple[int, ...], int]:
    """Which of the file's messages this is, as a counted list of zigzag varints, and their end."""
    numbers, at = list[int](), 0
    while not numbers or len(numbers) <= numbers[0]:
        number = body[at] & 0x7F
        if body[at] & 0x80:  # two bytes reach the 8,191st message
            at += 1
            number |= body[at] << 7
        numbers.append(number >> 1)
        at += 1
    return tuple(numbers[1:]) or (0,), at


def _fields(message: Any) -> Record:
    """Unlike Protobuf's own JSON, this keeps zeros, and 64-bit numbers as numbers."""
    plain, others = _sorted_fields(message.DESCRIPTOR)
    record: Record = {name: getattr(message, name) for name in plain}
    for field in others:
        if field.has_presence and not message.HasField(field.name):
            continue
        value = getattr(message, field.name)
        if not field.is_repeated:
            record[field.name] = _value(value, field)
        elif field.message_type and field.message_type.GetOptions().map_entry:
            entry = field.message_type.fields_by_name["value"]
            record[field.name] = {str(key): _value(item, entry) for key, item in value.items()}
        elif field.type in (field.TYPE_DOUBLE, field.TYPE_FLOAT):
            record[field.name] = value[:]
        else:
            record[field.name] = [_value(item, field) for item in value]
    return record


@lru_cache(maxsize=1000)
def _sorted_fields(kind: Any) -> tuple[list[str], list[Any]]:
    """The names of the fields whose values can be taken as they are, and the other fields."""
    others = [
        field
        for field in kind.fields
        if field.has_presence
        or field.is_repeated
        or field.type in (field.TYPE_ENUM, field.TYPE_BYTES)
    ]
    return [field.name for field in kind.fields if field not in others], others


def _value(value: Any, field: Any) -> Any:
    if type(value) is bytes:
        return base64.b64encode(value).decode()
    if field.enum_type:
        known = field.enum_type.values_by_number.get(value)
        return known.name if known else str(value)
    if not field.message_type:
        return value
    kind = field.message_type.full_name
    if kind == "confluent.type.Decimal":
        return float(f"{int.from_bytes(value.value, signed=True)}e{-value.scale}")
    if kind == "google.protobuf.Any":
        return value.type_url
    if kind == "google.protobuf.Duration":
        return value.seconds + value.nanos / 1e9
    if kind.startswith("google.protobuf."):
        return json_format.MessageToDict(value)
    return _fields(value)
