"""Where the loop's records come from."""

from abc import ABC, abstractmethod
from collections.abc import Container
from typing import NamedTuple

from monitor.records import Records


class Read(NamedTuple):
    stream: str
    topic: str  # the stream's own, or that of its late labels
    records: Records


class Progress(NamedTuple):
    """How far one stream has read its topic."""

    lag: dict[int, int] | None  # by partition; None while the broker cannot say
    offsets: dict[int, int]  # by partition, the next record to read
    paused: str | None = None  # why the topic cannot be read
    jumps: int = 0  # times that the position had to move past unread records, or back


class Backlog(NamedTuple):
    """What a stream has been given of a topic, but has not judged yet."""

    offsets: dict[int, int]  # by partition, the first such record: a restart begins there
    full: Container[int]  # partitions of which it wants no more for now


class Source(ABC):
    """A source that is always there and keeps no place needs only `poll` and `progress`."""

    reachable: bool = True
    recovering: bool = False  # from an outage, so that producers may still hold older records
    problem: str | None = None

    @abstractmethod
    def poll(self, timeout: float) -> list[Read]:
        """Waits up to `timeout` seconds for anything to arrive."""

    @abstractmethod
    def progress(self, stream: str) -> Progress: ...

    def hold(self, stream: str, topic: str, backlog: Backlog) -> None:  # noqa: B027
        """Holds until the next call for the same stream and topic."""

    def unsaved(self) -> dict[str, bytes]:
        """The positions that have changed, as parts of a checkpoint."""
        return {}

    def checkpointed(self) -> None:  # noqa: B027
        """What `unsaved` gave is now durable."""
