"""A stream's way in: records, lines of JSON, objects or frames go in, and a batch comes out."""

import codecs
from collections.abc import Callable, Sequence

import numpy as np
import polars as pl
from msgspec.structs import replace

from monitor.config.formats import RegistrySettings
from monitor.config.stream import StreamSettings
from monitor.core.batch import HARMLESS, Batch, joined
from monitor.decoding.columns import Columns, Record
from monitor.decoding.envelopes import unwrap
from monitor.decoding.frames import blanked
from monitor.decoding.parsing import Text, parse_all, parse_one
from monitor.decoding.registry import Registry, framed
from monitor.decoding.rejects import LARGEST, REASONS, Rejected
from monitor.decoding.times import TimeReader
from monitor.errors import UserError, suggestion
from monitor.records import Headers, Outgoing, Records

SLICE = 4096  # about so many records are parsed at once, so that their objects stay in the cache


class Decoder:
    """Decodes one topic. It holds no record back, so it has nothing to save."""

    def __init__(self, settings: StreamSettings, registry: RegistrySettings | None = None) -> None:
        self._settings, self._times = settings, TimeReader(settings)
        self._registry = Registry(registry)
        self._is_utf8 = codecs.lookup(settings.input.encoding).name.startswith("utf-8")

    def decode(self, records: Records) -> Batch:
        """One row for every record. Raises `Paused` while a schema cannot be fetched."""

        def read(row: int) -> Record:
            return self._read(records.values[row], records.headers[row])

        if self._is_utf8:
            batch = from_json([value or b"" for value in records.values], self._settings, read)
        else:
            batch = from_objects(len(records.values), self._settings, read)
        known = np.where(records.timestamp > 0, records.timestamp, np.nan)  # Kafka's "none" is -1
        batch = replace(batch, partition=records.partition, offset=records.offset, time=known)
        return timed(batch, self._settings.time, self._times)

    def read(self, value: bytes | None, headers: Headers) -> Record:
        """One record's object, out of its envelope. Raises `Rejected` or `Paused`."""
        return unwrap(self._read(value, headers), self._settings)

    def _read(self, value: bytes | None, headers: Headers) -> Record:
        if value is None:
            raise Rejected("tombstone")
        if len(value) > LARGEST:
            raise Rejected("too_large")
        if record := framed(value, headers):
            return self._registry.read(record)
        try:
            return parse_one(
                value if self._is_utf8 else value.decode(self._settings.input.encoding)
            )
        except UnicodeError:
            raise Rejected("encoding") from None


def from_json(
    texts: Sequence[Text], settings: StreamSettings, read: Callable[[int], Record] | None = None
) -> Batch:
    """JSON texts as a batch without times. `read` has the last word on a row that is unusual."""
    one = read or (lambda row: parse_one(texts[row]))
    size = len(texts) // max(1, round(len(texts) / SLICE)) + 1

    def part(start: int) -> Batch:
        some = texts[start : start + size]
        columns = Columns(len(some), settings)
        parse_all(some, columns, lambda row: unwrap(one(start + row), settings))
        return untimed(columns.frame(), len(some), columns.rejected)

    whole = joined([part(start) for start in range(0, len(texts) or 1, size)])
    return untimed(whole.frame.rechunk(), len(texts), whole.rejected)


def from_objects(height: int, settings: StreamSettings, read: Callable[[int], Record]) -> Batch:
    """Objects of JSON's types as a batch without times."""
    columns = Columns(height, settings)
    columns.add_records(lambda row: unwrap(read(row), settings))
    return untimed(columns.frame(), height, columns.rejected)


def untimed(frame: pl.DataFrame, height: int, rejected: dict[int, str]) -> Batch:
    time = np.full(height, np.nan)
    return Batch(frame, np.zeros(height, np.int64), np.arange(height), time, rejected)


def timed(batch: Batch, field: str | None, times: TimeReader) -> Batch:
    """The batch with the times in `field`. A record without one is rejected: Kafka's timestamp
    may be years from the stream's own times."""
    if field is None:
        return batch
    column = batch.frame[field] if field in batch.frame else pl.Series().clear(len(batch))
    time, unread = times.read(column, batch.partition)
    frame = blanked(batch.frame, unread.keys() - batch.rejected.keys())
    return replace(batch, frame=frame, time=time, rejected=unread | batch.rejected)


def check_time_field(first: Batch, field: str | None, source: str) -> None:
    """A mistyped name would otherwise reject every record."""
    if field and first.frame.width and field not in first.frame:
        hint = suggestion(field, first.frame.columns)
        raise UserError(f"{source} has no time field {field!r}; {hint}")


def dead_letters(settings: StreamSettings, records: Records, batch: Batch) -> list[Outgoing]:
    """The rejected records as they came, with headers that say why and where from.

    A sensitive field cannot be cut out of bytes that were never read, so its stream sends only
    those headers.
    """
    is_secret = any(field.sensitive for field in settings.fields.values())
    topic, letters = settings.input.dead_letter_topic, []
    for row, reason in sorted(batch.rejected.items()):
        if topic and reason not in HARMLESS:
            notes = {
                "reason": reason,
                "detail": REASONS[reason],
                "topic": settings.topic,
                "partition": records.partition[row],
                "offset": records.offset[row],
            }
            added = [(f"drift-monitor-{name}", str(note).encode()) for name, note in notes.items()]
            value, key, own = records.values[row], records.keys[row], records.headers[row]
            whole = Outgoing(topic, value, key, [*own, *added])
            letters.append(Outgoing(topic, b"", None, added) if is_secret else whole)
    return letters
