"""What every role has for the length of a turn: its source, and its transactions."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass

from monitor.config.root import Config
from monitor.kafka.client import Client, Producer, Turn
from monitor.kafka.probe import Probe
from monitor.records import Outgoing
from monitor.service.forwarding import Write
from monitor.service.kafka_source import Feed, KafkaSource
from monitor.service.loop import Pace, loop
from monitor.service.replicas.topics import Layout
from monitor.service.source import Read
from monitor.state.mirror import Mirror, as_records
from monitor.state.parts import Changes, Part

TRANSACTION_BYTES = 16 << 20


@dataclass(frozen=True)
class Shift:
    """A replica's turn, with the state restored."""

    config: Config
    setups: Mapping[str, str]
    layout: Layout
    client: Client
    probe: Probe
    write: Write
    mirror: Mirror
    turn: Turn
    over: threading.Event


class Role(ABC):
    """Whatever it has not committed when the shift is over is dropped, and done again."""

    pace: Pace

    def __init__(self, shift: Shift, producer: Producer) -> None:
        self.shift, self._producer = shift, producer
        self.saved = shift.mirror.parts  # as the shift found it
        self._changes = Changes(self.saved.items())
        self._written: dict[str, bytes] = {}
        self.source: KafkaSource | None = None
        self.failure: Exception | None = None
        self.last_progress = time.time()
        self.last_checkpoint: float | None = None

    def run(self) -> None:
        """On a thread of its own. A failure ends the shift."""
        try:
            self.work()
        except Exception as error:
            self.failure = error
        finally:
            self.shift.over.set()

    @abstractmethod
    def work(self) -> None:
        """Restores what it needs, and calls `turn`."""

    @abstractmethod
    def take(self, reads: list[Read], now: float, ticking: bool) -> None: ...

    @abstractmethod
    def checkpoint(self, offsets: dict[str, bytes]) -> None: ...

    @property
    def urgent(self) -> bool:
        return False

    @property
    def unsaved(self) -> bool:
        return False

    def show(self) -> None:
        self.last_progress = time.time()

    def open(self, feeds: Collection[Feed], saved: Mapping[str, bytes]) -> KafkaSource:
        shift = self.shift
        self.source = KafkaSource(shift.client, shift.probe, feeds, saved, shift.turn.partitions)
        return self.source

    def turn(self) -> None:
        assert self.source
        with closing(self.source):
            loop(self.source, self, self.pace, self.shift.over)

    def write(self, parts: Mapping[str, Part]) -> None:
        """Parts that hold together by themselves. They are saved by the next `commit` or, since
        a transaction must end in time, earlier."""
        self._written |= self._changes.among(parts)
        if sum(map(len, self._written.values())) > TRANSACTION_BYTES:
            self.commit({})

    def commit(self, parts: Mapping[str, Part], records: Sequence[Outgoing] = ()) -> None:
        assert self.source
        changed, self._written = self._written | self._changes.among(parts), {}
        if changed or records:
            # Offsets go along even if unchanged, since it is they that the broker fences.
            offsets = self.source.offsets() or dict.fromkeys(self.shift.turn.partitions, 0)
            state = as_records(self.shift.layout.state, changed)
            self._producer.transact([*records, *state], offsets, self.shift.turn)
        self.last_checkpoint = time.time()
