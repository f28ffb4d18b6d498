"""What replicas tell each other. A record's key is the name of its stream."""

import hashlib
from collections.abc import Iterator
from typing import Any

import msgspec
import polars as pl

from monitor.config.stream import StreamSettings
from monitor.core.batch import Batch
from monitor.core.health import Outcomes
from monitor.core.packing import pack, unpack
from monitor.core.state import opened
from monitor.core.summarising.summariser import Delta
from monitor.records import Outgoing
from monitor.service.source import Read
from monitor.state.mirror import STAMP, Mirror, check_format
from monitor.web.commands import Command


class Report(msgspec.Struct, tag=True):
    """To the judge, from whoever reads some of a stream's partitions."""

    delta: Delta | None
    offsets: dict[int, int]  # with this report, the judge has all records before these
    setup: str = ""  # that the delta was made under; see `setup_of`


class Joined(msgspec.Struct, tag=True):
    """To the judge: predictions that have met their labels."""

    outcomes: Outcomes


class Order(msgspec.Struct, tag=True):
    """To the judge, from whichever replica an operator asked."""

    id: str
    command: Command
    expires: float  # by then the operator has stopped waiting, and it must not take effect


class Entry(msgspec.Struct):
    """To the join. It holds all that the join depends on, so that it can be read again."""

    time: float | None  # of the stream, by which old rows expire
    predictions: Batch | None = None
    labels: Batch | None = None
    pending: pl.DataFrame | None = None  # rows taken over from a single process


class Standing(msgspec.Struct):
    """From the judge, in the state: how far it has got with a stream."""

    offsets: dict[int, int] = {}
    time: float | None = None
    setup: str = ""
    answers: dict[str, str | None] = {}  # to recent orders, by id: why not, or None if done


def standing_of(mirror: Mirror, stream: str) -> Standing:
    return mirror.get(f"standing/{stream}", Standing) or Standing()


def setup_of(settings: StreamSettings) -> str:
    """A name for the settings on which the judge and a replica must agree, such as the window."""
    return hashlib.sha256(pack(opened("", settings, None).setup)).hexdigest()[:12]


def addressed(topic: str, stream: str, message: object, partition: int = 0) -> Outgoing:
    return Outgoing(topic, pack(message), stream.encode(), STAMP, partition)


def received(read: Read, kind: Any) -> Iterator[tuple[int, int, Any]]:
    """The partition, offset and content of the records that are about the read's stream."""
    records, key = read.records, read.stream.encode()
    for row, value in enumerate(records.values):
        if value and records.keys[row] == key:
            check_format(read.topic, records.headers[row])
            yield int(records.partition[row]), int(records.offset[row]), unpack(value, kind)
