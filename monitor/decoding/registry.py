"""Records in Confluent's framing, and the registry that holds their schemas."""

import time
import uuid
from collections.abc import Callable
from urllib.parse import quote

from monitor.config.formats import RegistrySettings
from monitor.decoding.columns import Record
from monitor.decoding.parsing import parse_one
from monitor.decoding.rejects import Rejected
from monitor.records import Headers

Reader = Callable[[bytes], Record]

ID_HEADER = "__value_schema_id"
ID_LENGTHS = {b"\0": 4, b"\1": 16}  # by the first byte: a number, or a GUID
RETRY_UNKNOWN = 60  # seconds until a schema that was unknown or unreadable is asked for again
MOST_SCHEMAS = 1000
MOST_REFERENCES = 200


def framed(value: bytes, headers: Headers) -> bytes | None:
    """The record with its schema's id in front, wherever that travelled; None if it has none."""
    for name, content in headers:
        if name == ID_HEADER and content:
            return content + value
    return value if value[:1] in ID_LENGTHS else None


class Registry:
    """Reads framed records. Each schema is fetched once, since an id never changes its meaning."""

    def __init__(self, settings: RegistrySettings | None) -> None:
        self._settings = settings
        if settings:
            from monitor.decoding.registry_api import RegistryApi  # httpx is slow to import

            self._api = RegistryApi(settings)
        self._readers: dict[bytes, Reader] = {}
        self._failures: dict[bytes, tuple[str, float]] = {}  # the reason, and until when it holds

    def read(self, record: bytes) -> Record:
        """Raises `Rejected` for a bad record, and `Paused` where that cannot be told."""
        end = 1 + ID_LENGTHS.get(record[:1], len(record))
        if len(record) < end:
            raise Rejected("malformed")
        key, body = record[:end], record[end:]
        if self._settings is None:
            if not (body.startswith(b'{"') and body.rstrip().endswith(b"}")):
                raise Rejected("no_registry")
            return parse_one(body)
        return (self._readers.get(key) or self._learn(key))(body)

    def _learn(self, key: bytes) -> Reader:
        reason, until = self._failures.get(key, ("", 0))
        if time.monotonic() < until:
            raise Rejected(reason)
        for cache in (self._readers, self._failures):
            if len(cache) >= MOST_SCHEMAS:
                cache.clear()
        try:
            self._readers[key] = self._reader(key)
            return self._readers[key]
        except Rejected as rejection:
            reason = rejection.reason
        except (KeyError, TypeError):
            reason = "bad_schema"
        self._failures[key] = reason, time.monotonic() + RETRY_UNKNOWN
        raise Rejected(reason)

    def _reader(self, key: bytes) -> Reader:
        number = int.from_bytes(key[1:], signed=True)
        path = f"schemas/guids/{uuid.UUID(bytes=key[1:])}" if key[0] else f"schemas/ids/{number}"
        schema = self._api.get(path)
        kind = schema.get("schemaType") or "AVRO"
        if kind == "JSON":
            return parse_one
        if kind == "AVRO":
            from monitor.decoding import avro

            return avro.reader(self._with_references(schema, {}, set()))
        if kind == "PROTOBUF":  # asked for as descriptors, so that no compiler is needed
            from monitor.decoding import protobuf

            form = {"format": "serialized"}
            return protobuf.reader(self._with_references(self._api.get(path, form), form, set()))
        raise Rejected("bad_schema")

    def _with_references(
        self, schema: Record, form: dict[str, str], seen: set[str], name: str = ""
    ) -> dict[str, str]:
        """Schemas by name, each after those that it refers to. The last, named "", is this one."""
        texts: dict[str, str] = {}
        for reference in schema.get("references") or ():
            if reference["name"] not in seen:
                seen.add(reference["name"])
                if len(seen) > MOST_REFERENCES:
                    raise Rejected("bad_schema")
                subject = quote(reference["subject"], safe="")
                path = f"subjects/{subject}/versions/{reference['version']}"
                other = self._api.get(path, form | {"deleted": "true"})
                texts |= self._with_references(other, form, seen, reference["name"])
        return texts | {name: schema["schema"]}
