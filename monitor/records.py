"""Records as bytes, on their way in from a source or out to a topic."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from monitor.core.arrays import Floats, Ints

Headers = Sequence[tuple[str, bytes | None]]


@dataclass(frozen=True)
class Records:
    """What one poll read from one topic. Every member has one entry a record."""

    values: Sequence[bytes | None]  # None is a tombstone
    keys: Sequence[bytes | None]
    headers: Sequence[Headers]
    partition: Ints
    offset: Ints
    timestamp: Floats  # Kafka's, in epoch seconds


class Outgoing(NamedTuple):
    """A record to be written before the checkpoint that covers its cause."""

    topic: str
    value: bytes | None
    key: bytes | None = None
    headers: Headers = ()
