"""One stream's records on their way to its dead-letter, outlier and cleaned topics."""

import threading
import time
from collections.abc import Callable, Sequence
from queue import SimpleQueue

from monitor.core.packing import pack, unpack
from monitor.errors import UserError
from monitor.records import Outgoing

Write = Callable[[Sequence[Outgoing]], None]  # raises UserError

PATIENCE_SECONDS = 2  # that the loop waits for a write; after that only this stream does
RETRY_SECONDS = 2


class Forwarder:
    """Loses nothing: what the broker does not have yet is part of the checkpoint."""

    def __init__(self, write: Write, saved: bytes | None) -> None:
        self._write, self._unsent = write, list[Outgoing]()
        self._failure = ""
        self._orders: SimpleQueue[None] | None = None
        self._idle = threading.Event()
        self._idle.set()
        self.send(unpack(saved, list[Outgoing]) if saved else [])

    @property
    def blocked(self) -> str | None:
        """Why `send` must not be called yet."""
        return None if self._idle.is_set() else self._failure or "waiting for Kafka to take records"

    def send(self, records: list[Outgoing]) -> None:
        if records:
            self._unsent, self._failure = records, ""
            self._idle.clear()
            if self._orders is None:
                self._orders = SimpleQueue()
                threading.Thread(target=self._run, args=[self._orders], daemon=True).start()
            self._orders.put(None)
            self._idle.wait(PATIENCE_SECONDS)

    def save(self) -> bytes:
        return pack(self._unsent)

    def _run(self, orders: SimpleQueue[None]) -> None:
        while True:
            orders.get()
            while self._unsent:
                try:
                    self._write(self._unsent)
                    self._unsent = []
                except UserError as error:
                    self._failure = str(error)
                    time.sleep(RETRY_SECONDS)
            self._idle.set()
