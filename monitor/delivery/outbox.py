"""The messages that one destination still has to get. Shared by the loop and a sender thread.

A message is sent only after a checkpoint holds it, and leaves only after it has arrived. So a
crash can repeat a message, under the same id, but neither lose nor invent one.
"""

import logging
import threading
import time
from dataclasses import dataclass
from typing import Literal

from monitor.delivery.messages import Message, Notice, content
from monitor.delivery.view import DestinationView

log = logging.getLogger(__name__)

CAPACITY = 10_000  # messages of about 1 kB, which every checkpoint has to hold
RESOLVED_STANDS = 300  # seconds for which Alertmanager wants a resolved alert repeated


@dataclass(eq=False)
class Entry:
    message: Message
    stage: Literal["new", "saved", "released"]
    refusals: int = 0
    not_before: float = 0  # on the monotonic clock


class Outbox:
    def __init__(self, name: str) -> None:
        self.name = name
        self.changed = threading.Condition()
        self.unsaved: set[str] = set()  # streams whose saved state lists a finished message
        self._entries: list[Entry] = []
        self._standing: dict[tuple[str, str], Notice] = {}
        self._delivered = self._failures = self._dropped = 0
        self._error: str | None = None

    # The loop's side.

    def put(self, message: Message) -> None:
        with self.changed:
            self._entries.append(Entry(message, "new"))
            if len(self._entries) > CAPACITY:
                self.drop(min(self._entries, key=_worth), "the outbox is full")

    def save(self, stream: str) -> list[Message]:
        with self.changed:
            self.unsaved.discard(stream)
            entries = [entry for entry in self._entries if entry.message.stream == stream]
            for entry in entries:
                if entry.stage == "new":
                    entry.stage = "saved"
            return [entry.message for entry in entries]

    def release(self) -> None:
        with self.changed:
            for entry in self._entries:
                if entry.stage == "saved":
                    entry.stage = "released"
                    self.changed.notify_all()

    def restore(self, pending: list[Message], standing: list[Notice]) -> None:
        with self.changed:
            self._entries += [Entry(message, "released") for message in pending]
            self._standing |= {(notice.stream, notice.alert.id): notice for notice in standing}
            self.changed.notify_all()

    def forget(self, stream: str) -> None:
        with self.changed:
            self.unsaved.discard(stream)
            self._entries = [entry for entry in self._entries if entry.message.stream != stream]
            self._standing = {key: n for key, n in self._standing.items() if n.stream != stream}

    def drain(self, seconds: float) -> None:
        """Waits until all that was released has gone, unless the destination is failing."""
        with self.changed:
            self.changed.wait_for(lambda: self._error or not self.next(), seconds)

    def view(self) -> DestinationView:
        with self.changed:
            oldest = min((e.message.time.timestamp() for e in self._entries), default=None)
            counts = self._delivered, self._failures, self._dropped
            return DestinationView(self.name, len(self._entries), oldest, *counts, self._error)

    # The sender's side.

    def next(self) -> Entry | None:
        """The oldest message that may go. A refused one holds up only its own incident."""
        with self.changed:
            now, waiting = time.monotonic(), set()
            for entry in self._entries:
                subject = entry.message.stream, content(entry.message).id
                if entry.stage != "released" or entry.not_before > now:
                    waiting.add(subject)
                elif subject not in waiting:
                    return entry
            return None

    def standing(self) -> list[Notice]:
        """The last word on each incident that is open or has only just resolved."""
        with self.changed:
            cutoff = time.time() - RESOLVED_STANDS
            self._standing = {
                key: notice
                for key, notice in self._standing.items()
                if notice.alert.status != "resolved" or notice.time.timestamp() > cutoff
            }
            return list(self._standing.values())

    def succeeded(self, entry: Entry | None) -> None:
        with self.changed:
            if self._error:
                log.info("delivery to %s works again", self.name)
            self._error = None
            if entry and self._remove(entry):
                self._delivered += 1

    def failed(self, error: str) -> None:
        with self.changed:
            if error != self._error:
                log.warning("delivery to %s failed: %s", self.name, error)
            self._error = error
            self._failures += 1
            self.changed.notify_all()

    def drop(self, entry: Entry, why: str) -> None:
        with self.changed:
            if self._remove(entry):
                self._dropped += 1
                log.error("message %s to %s is dropped: %s", entry.message.id, self.name, why)

    def _remove(self, entry: Entry) -> bool:
        if entry not in self._entries:  # its stream went to another replica meanwhile
            return False
        self._entries.remove(entry)
        message = entry.message
        self.unsaved.add(message.stream)
        if isinstance(message, Notice):
            self._standing[message.stream, message.alert.id] = message
        self.changed.notify_all()
        return True


def _worth(entry: Entry) -> int:
    """Updates are given up first, then other alerts, and triggers last."""
    if isinstance(entry.message, Notice):
        return 0 if entry.message.alert.status == "updated" else 1
    return 2
