"""kafka-python's fetch responses as columns.

The library spends nearly all of its time making Python objects for each record. `Fetched` takes
the place of its per-partition reader and hands on whole record batches, and a kernel finds the
records in them. This leans on the library's internals, which is why its version is pinned.

The format: https://kafka.apache.org/documentation/#recordbatch
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from kafka.consumer.fetcher import Fetcher
from kafka.errors import CorruptRecordError
from kafka.record.default_records import DefaultRecordBatch, DefaultRecordBatchBuilder
from kafka.record.util import decode_varint
from numpy.typing import NDArray

from monitor.core.arrays import Ints, kernel
from monitor.kafka.client import POLL_BYTES
from monitor.records import Headers, Lazy, Records

PARTITION, OFFSET, TIME, KEY, KEY_END, VALUE, VALUE_END, HEADERS = range(8)
NULL = -1


class Layout(NamedTuple):
    """What it takes to read a record batch's body."""

    size: int
    records: int
    partition: int
    base_offset: int
    wanted_offset: int  # a fetch that starts inside a batch gets all of it
    base_time: int
    own_times: bool  # False where the broker stamped the whole batch


Body = tuple[memoryview, Layout]


class Fetched(Fetcher.PartitionRecords):  # type: ignore[misc]
    """One partition's part of a response. A "record" from it is a list of batch bodies."""

    next_fetch_offset: int

    def _maybe_skip_record(self, record: object) -> bool:
        return False

    def _unpack_records(self, place: Any, batches: Any, *_: object) -> Iterator[list[Body]]:
        bodies: list[Body] = []
        size = 0
        for batch in batches:
            if not batch.validate_crc():
                raise CorruptRecordError(f"a batch in {place} fails its checksum")
            if batch.magic < 2:
                batch = _modern(batch)
            if self._is_visible(batch):
                bodies.append(_body(batch, place.partition, self.fetch_offset))
                size += len(bodies[-1][0])
            self.leader_epoch = batch.leader_epoch
            self.next_fetch_offset = max(self.next_fetch_offset, batch.next_offset)
            self.bytes_read += batch.size_in_bytes
            if size >= POLL_BYTES:
                yield bodies
                bodies, size = [], 0
        self.drain()
        if bodies:
            yield bodies

    def _is_visible(self, batch: Any) -> bool:
        if not batch.is_transactional:
            return not batch.is_control_batch
        self._consume_aborted_transactions_up_to(batch.last_offset)
        # Compaction can leave a marker's batch empty.
        if batch.records_count and self._contains_abort_marker(batch):
            self.aborted_producer_ids.discard(batch.producer_id)
        return not batch.is_control_batch and not self._is_batch_aborted(batch)


def columns(bodies: Sequence[Body]) -> Records:
    data = b"".join([body for body, _ in bodies])
    table, whole = _find(
        np.frombuffer(data, np.uint8), np.array([at for _, at in bodies], np.int64)
    )
    if not whole:
        raise CorruptRecordError("a record does not fit in its batch")

    def key(row: int) -> bytes | None:
        start, end = table[KEY, row], table[KEY_END, row]
        return None if end == NULL else data[start:end]

    spans = zip(table[VALUE].tolist(), table[VALUE_END].tolist(), strict=True)
    values = [None if end == NULL else data[start:end] for start, end in spans]
    return Records(
        values,
        Lazy(len(values), key),
        Lazy(len(values), lambda row: _headers(data, int(table[HEADERS, row]))),
        table[PARTITION].copy(),
        table[OFFSET].copy(),
        np.where(table[TIME] < 0, np.nan, table[TIME] / 1000),
    )


def _body(batch: Any, partition: int, wanted: int) -> Body:
    batch._maybe_uncompress()
    body = memoryview(batch._buffer)[batch._pos :]
    own = batch.timestamp_type == batch.CREATE_TIME
    time = batch.first_timestamp if own else batch.max_timestamp
    return body, Layout(
        len(body), batch.records_count, partition, batch.base_offset, wanted, time, own
    )


def _modern(legacy: Any) -> Any:
    """A batch from before Kafka 0.11, which an old topic may still hold, in today's format."""
    builder = DefaultRecordBatchBuilder(2, 0, False, -1, -1, -1, batch_size=2**31)
    records = list(legacy)
    base = records[0].offset
    for record in records:
        time = NULL if record.timestamp is None else record.timestamp
        builder.append(record.offset - base, time, record.key, record.value, [])
    return DefaultRecordBatch(base.to_bytes(8) + builder.build()[8:])


def _headers(data: bytes, at: int) -> Headers:
    count, at = decode_varint(data, at)
    parts: list[bytes | None] = []
    for _ in range(2 * count):
        size, at = decode_varint(data, at)
        parts.append(None if size == NULL else data[at : at + size])
        at += max(size, 0)
    names = [(name or b"").decode(errors="replace") for name in parts[::2]]
    return list(zip(names, parts[1::2], strict=True))


@kernel
def _varint(data: NDArray[np.uint8], at: int) -> tuple[int, int]:
    """The zigzag number at a place, and the place after it: past the end if it is cut short."""
    bits, shift = 0, 0
    while 0 <= at < len(data) and shift < 64:
        byte = int(data[at])
        bits |= (byte & 0x7F) << shift
        at, shift = at + 1, shift + 7
        if byte < 0x80:
            return ((bits >> 1) & 0x7FFFFFFFFFFFFFFF) ^ -(bits & 1), at
    return 0, len(data) + 1


@kernel
def _size(data: NDArray[np.uint8], at: int) -> tuple[int, int]:
    """As `_varint`, but within bounds, so that no sum of sizes overflows."""
    size, at = _varint(data, at)
    return max(NULL, min(size, len(data))), at


@kernel
def _find(data: NDArray[np.uint8], layouts: Ints) -> tuple[Ints, bool]:
    """Where each wanted record's parts lie, and whether every length added up."""
    table = np.empty((8, min(max(layouts[:, 1].sum(), 0), len(data))), np.int64)
    found, end = 0, 0
    for size, records, partition, base_offset, wanted_offset, base_time, own_times in layouts:
        at, end = end, end + size
        for _ in range(records):
            length, at = _size(data, at)
            following = at + length
            time, at = _varint(data, at + 1)  # after a byte of attributes
            offset, at = _varint(data, at)
            key_size, key = _size(data, at)
            value_size, value = _size(data, key + max(key_size, 0))
            headers = value + max(value_size, 0)
            if not 0 <= headers < following <= end or found == table.shape[1]:
                return table, False
            at = following
            if base_offset + offset >= wanted_offset:
                row = table[:, found]
                row[PARTITION], row[OFFSET] = partition, base_offset + offset
                row[TIME], row[HEADERS] = base_time + time * own_times, headers
                row[KEY], row[KEY_END] = key, key + key_size if key_size >= 0 else NULL
                row[VALUE], row[VALUE_END] = value, headers if value_size >= 0 else NULL
                found += 1
    return table[:, :found], True
