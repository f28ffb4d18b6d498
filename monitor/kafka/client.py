"""What the monitor needs from a Kafka client. Every call returns or raises in bounded time."""

import os
import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import Future
from typing import NamedTuple, Protocol, TypeVar

from monitor.config.kafka import KafkaSettings, TlsSettings
from monitor.errors import UserError
from monitor.records import Outgoing, Records

T = TypeVar("T")
Partition = tuple[str, int]  # a topic, and a number within it
Offsets = Mapping[Partition, int]  # in each partition, the next record to read

REQUEST_SECONDS = 10
# Every reader of the replicas' topics waits for an open transaction, so it must not last long.
TRANSACTION_SECONDS = 10
POLL_BYTES = 4 << 20  # a poll stops gathering here, which bounds the memory of a batch
MESSAGE_BYTES = 64 << 20  # the most that is written as one record; a topic may allow less


class Fault(Exception):
    """The broker did not answer, or answered with an error. Make a new client and try again."""

    def __init__(self, text: str, topic: str | None = None) -> None:
        super().__init__(text)
        self.topic = topic  # if the trouble is this topic's, and others may be sound


class Refused(Fault):
    """The broker turned down the credentials, or they lack a right."""


class OutOfRange(Fault):
    """A position is no longer, or not yet, in its partition."""


class Topic(NamedTuple):
    id: str | None  # changes when the topic is recreated; None before Kafka 2.8
    first: dict[int, int]  # by partition, the oldest offset that is kept
    end: dict[int, int]


class Turn(NamedTuple):
    """A member's share of a group's partitions, until the next rebalance."""

    partitions: frozenset[Partition]
    proof: object  # lets the broker refuse a transaction once the turn is over


class Consumer(Protocol):
    """Reads committed records, only from the positions that it is given."""

    def assign(self, offsets: Offsets) -> None:
        """Read these partitions and no others. One that stays where it was is not disturbed."""

    def poll(self, timeout: float) -> dict[str, Records]:
        """By topic; returns as soon as there is anything."""

    def positions(self) -> Offsets:
        """Past all that was polled, and past the markers and aborted records after it."""

    def close(self) -> None: ...


class Producer(Protocol):
    def write(self, records: Sequence[Outgoing]) -> list[Outgoing]:
        """Returns once the broker has all of them, but for those returned: too large."""

    def transact(self, records: Sequence[Outgoing], offsets: Offsets, turn: Turn | None) -> None:
        """Write all or nothing, and nothing if the turn is over. The check needs an offset.

        The records are in the log before the turn is checked. So the next owner, reading to the
        true end of the log, waits for the outcome of every transaction that might yet succeed.
        """

    def close(self) -> None: ...


class Admin(Protocol):
    def describe(self, topics: Collection[str], committed: bool = True) -> dict[str, Topic]:
        """Those that exist. With `committed`, a partition ends at its first open transaction.

        A topic without a leader for some partition, or without a right, is named in a `Fault`.
        """

    def settings(self, topic: str) -> dict[str, str]:
        """Empty without the right to know them."""

    def create(self, topic: str, partitions: int, config: Mapping[str, str]) -> None: ...

    def commit(self, offsets: Offsets) -> None:
        """Record the group's offsets, from outside the group."""

    def close(self) -> None: ...


class Member(Protocol):
    """A seat in the consumer group. It is given partitions, and reads nothing from them."""

    def poll(self, timeout: float) -> None:
        """Keeps the seat. Blocks for as long as a rebalance lasts."""

    def close(self) -> None: ...


class Client(Protocol):
    def consumer(self) -> Consumer: ...

    def admin(self) -> Admin: ...

    def producer(self, transactional_id: str | None = None) -> Producer:
        """With an id, this also shuts out every earlier producer that had it."""

    def member(self, topics: Collection[str], on_turn: Callable[[Turn | None], None]) -> Member:
        """`on_turn` is called on any thread, with None when a turn ends."""


def connect(settings: KafkaSettings) -> Client:
    """Opens no connection yet."""
    if isinstance(tls := settings.tls, TlsSettings):
        for key, path in (("ca", tls.ca), ("certificate", tls.certificate), ("key", tls.key)):
            if path and not os.access(path, os.R_OK):
                raise UserError(f"kafka.tls.{key}: cannot read {path}")
    if settings.client == "kafka-python":
        from monitor.kafka.kafka_python import KafkaPython

        return KafkaPython(settings)
    try:
        from monitor.kafka.librdkafka import Librdkafka
    except ModuleNotFoundError:
        hint = "install the `fast` extra, or leave `client` out"
        raise UserError(f"kafka.client: librdkafka is not installed; {hint}") from None
    return Librdkafka(settings)


def protocol(settings: KafkaSettings) -> str:
    wire = "SSL" if settings.tls else "PLAINTEXT"
    return f"SASL_{wire}" if settings.sasl else wire


def in_time(call: Callable[[], T], seconds: float = TRANSACTION_SECONDS) -> T:
    """For calls in which a library can wait for ever, as both do to end a transaction after a
    broker's restart. The call is then left behind, and a new client makes it harmless."""
    outcome: Future[T] = Future()

    def attempt() -> None:
        try:
            outcome.set_result(call())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=attempt, name="kafka-call", daemon=True).start()
    try:
        return outcome.result(seconds)
    except TimeoutError:
        raise Fault(f"no answer within {seconds} s") from None
