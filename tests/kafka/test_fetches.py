"""The columnar reader against kafka-python's own, on the same bytes."""

import random
from contextlib import suppress

import pytest
from kafka.consumer.fetcher import Fetcher
from kafka.errors import CorruptRecordError
from kafka.record.memory_records import MemoryRecords, MemoryRecordsBuilder
from kafka.structs import TopicPartition

from monitor.kafka.fetches import Fetched, columns


def log(chance, magic):
    data, offset = b"", 0
    for _ in range(chance.randint(1, 6)):
        codec = chance.choice([0, 1, 2, 3, 4]) if magic == 2 else 0
        builder = MemoryRecordsBuilder(magic, codec, 2**24, offset=0 if magic == 2 else offset)
        for _ in range(count := chance.randint(1, 40)):
            key, value = (
                chance.choice([None, b"", chance.randbytes(chance.choice([1, 70, 20_000]))])
                for _ in range(2)
            )
            headers = [("h", key)] * chance.randint(0, 2) if magic == 2 else []
            builder.append(chance.randrange(2**42), key, value, headers)
        builder.close()
        batch = bytes(builder.buffer())
        data += offset.to_bytes(8) + batch[8:] if magic == 2 else batch
        offset += count
    return data, offset


def fetch(reader, data, start):
    part = reader(start, TopicPartition("t", 3), MemoryRecords(data))
    return part.take(), part.next_fetch_offset


@pytest.mark.parametrize("magic", [1, 2])
@pytest.mark.parametrize("seed", range(15))
def test_the_columns_hold_what_the_library_reads(seed, magic):
    chance = random.Random(seed)
    data, end = log(chance, magic)
    data += data[:20]  # a response may end in the middle of a batch
    start = chance.randrange(end)
    expected, _ = fetch(Fetcher.PartitionRecords, data, start)
    chunks, position = fetch(Fetched, data, start)
    it = columns([body for chunk in chunks for body in chunk])
    rows = zip(it.partition, it.offset, it.timestamp, it.keys, it.values, it.headers, strict=True)
    assert list(rows) == [
        (3, each.offset, each.timestamp / 1000, each.key, each.value, each.headers)
        for each in expected
    ]
    assert position == end


def test_a_batch_that_fails_its_checksum_is_an_error():
    data = bytearray(log(random.Random(0), 2)[0])
    data[70] ^= 1
    with pytest.raises(CorruptRecordError):
        fetch(Fetched, bytes(data), 0)


def test_nonsense_in_a_body_never_leads_outside_it():
    chance, read = random.Random(0), 0
    [[(body, layout), *_]], _ = fetch(Fetched, log(random.Random(1), 2)[0], 0)
    for _ in range(2000):
        broken = bytearray(body)
        at = chance.randrange(40)
        broken[at : at + 10] = chance.choice([chance.randbytes(10), b"\xfe" + b"\xff" * 8 + b"\1"])
        with suppress(CorruptRecordError):
            records = columns([(memoryview(broken), layout)])
            assert all(value in broken for value in records.values if value)
            read += 1
    assert 0 < read < 2000
