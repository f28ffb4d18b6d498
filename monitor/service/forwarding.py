"""One stream's records on their way to its dead-letter, outlier and cleaned topics."""

import threading
from collections.abc import Callable, Sequence

from monitor.errors import UserError
from monitor.records import Outgoing

Write = Callable[[Sequence[Outgoing]], None]  # raises UserError

PATIENCE_SECONDS = 2  # that the loop waits for a write; after that only this stream does
RETRY_SECONDS = 2


def no_topics(_: Sequence[Outgoing]) -> None:
    raise UserError("this source has no topics to write to")


class Forwarder:
    """Loses nothing, as long as `unsent` is part of each checkpoint."""

    def __init__(self, write: Write) -> None:
        self.unsent: list[Outgoing] = []
        self._write, self._failure = write, ""
        self._closed = threading.Event()

    @property
    def blocked(self) -> str | None:
        """Why `send` must not be called yet."""
        return (self._failure or "waiting for Kafka to take records") if self.unsent else None

    def send(self, records: list[Outgoing]) -> None:
        if records:
            self.unsent, self._failure = records, ""
            thread = threading.Thread(target=self._insist, name="forwarder", daemon=True)
            thread.start()
            thread.join(PATIENCE_SECONDS)

    def close(self) -> None:
        self._closed.set()

    def _insist(self) -> None:
        while not self._closed.is_set():
            try:
                self._write(self.unsent)
            except UserError as error:
                self._failure = str(error)
                self._closed.wait(RETRY_SECONDS)
            else:
                self.unsent = []
                return
