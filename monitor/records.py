"""Records as bytes, on their way in from a source or out to a topic."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np

from monitor.core.arrays import Floats, Ints

T = TypeVar("T")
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
    partition: int | None = None  # None: by its key


class Lazy(Sequence[T]):
    """A column that is seldom read, such as headers, so each entry is made on demand."""

    def __init__(self, length: int, entry: Callable[[int], T]) -> None:
        self._rows, self._entry = range(length), entry

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, which: Any) -> Any:
        rows = self._rows[which]
        return list(map(self._entry, rows)) if isinstance(rows, range) else self._entry(rows)


def select(records: Records, rows: Ints) -> Records:
    return Records(
        Lazy(len(rows), lambda row: records.values[rows[row]]),
        Lazy(len(rows), lambda row: records.keys[rows[row]]),
        Lazy(len(rows), lambda row: records.headers[rows[row]]),
        records.partition[rows],
        records.offset[rows],
        records.timestamp[rows],
    )


def chain(parts: Sequence[Records]) -> Records:
    sizes = [len(part.offset) for part in parts]
    owner = np.repeat(np.arange(len(parts)), sizes)
    starts = np.cumsum([0, *sizes])

    def column(each: Sequence[Sequence[T]]) -> Lazy[T]:
        return Lazy(len(owner), lambda row: each[owner[row]][row - starts[owner[row]]])

    return Records(
        column([part.values for part in parts]),
        column([part.keys for part in parts]),
        column([part.headers for part in parts]),
        np.concatenate([part.partition for part in parts]),
        np.concatenate([part.offset for part in parts]),
        np.concatenate([part.timestamp for part in parts]),
    )
