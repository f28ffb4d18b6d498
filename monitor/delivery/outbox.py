"""The messages that one destination still has to get. Shared by the loop and a sender thread.

A message is sent only after a checkpoint holds it, and leaves only after it has arrived. So a
crash can repeat a message, under the same id, but neither lose nor invent one.
"""

import heapq
import logging
import threading
import time
from collections.abc import Iterable
from dataclasses import dataclass

from monitor.delivery.messages import Message, Notice, content
from monitor.delivery.view import DestinationView

log = logging.getLogger(__name__)

CAPACITY = 10_000  # messages of about 1 kB, which every checkpoint has to hold
RESOLVED_STANDS = 300  # seconds for which Alertmanager wants a resolved alert repeated


@dataclass(eq=False)
class Entry:
    message: Message
    refusals: int = 0
    not_before: float = 0  # on the monotonic clock


class Outbox:
    def __init__(self, name: str, pending: Iterable[Message], standing: Iterable[Notice]) -> None:
        """From a checkpoint, so what is `pending` may go at once."""
        self.name = name
        self.changed = threading.Condition()
        self.unsaved = False  # the last checkpoint lists a message that is finished with
        self._new: list[Entry] = []  # since the last `save`
        self._saved: list[Entry] = []  # by a checkpoint that may yet fail
        self._released = dict.fromkeys(map(Entry, pending))  # a set that keeps its order
        self._standing = {_subject(notice): notice for notice in standing}
        self._delivered = self._failures = self._dropped = 0
        self._error: str | None = None

    # The loop's side.

    def put(self, message: Message) -> None:
        self._new.append(Entry(message))

    def save(self) -> list[Message]:
        with self.changed:
            entries = self._entries()
            surplus = dict.fromkeys(heapq.nsmallest(len(entries) - CAPACITY, entries, key=_worth))
            for entry in surplus:
                self.drop(entry, "the outbox is full")
            self._saved = [entry for entry in self._saved + self._new if entry not in surplus]
            self._new, self.unsaved = [], False
            return [entry.message for entry in self._entries()]

    def release(self) -> None:
        if self._saved:
            with self.changed:
                self._released |= dict.fromkeys(self._saved)
                self._saved = []
                self.changed.notify_all()

    def drain(self, seconds: float) -> None:
        """Waits until all that was released has gone, unless the destination is failing."""
        with self.changed:
            self.changed.wait_for(lambda: self._error or not self.next(), seconds)

    def view(self) -> DestinationView:
        with self.changed:
            times = [entry.message.time for entry in self._entries()]
            oldest = min(times).timestamp() if times else None
            counts = self._delivered, self._failures, self._dropped
            return DestinationView(self.name, len(times), oldest, *counts, self._error)

    def _entries(self) -> list[Entry]:
        return [*self._released, *self._saved, *self._new]

    # The sender's side.

    def next(self) -> Entry | None:
        """The oldest message that may go. A refused one holds up only its own incident."""
        with self.changed:
            now, waiting = time.monotonic(), set()
            for entry in self._released:
                subject = _subject(entry.message)
                if entry.not_before > now:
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
            if entry and entry in self._released:  # a full outbox may have dropped it meanwhile
                self._remove(entry)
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
            self._remove(entry)
            self._dropped += 1
            log.error("message %s to %s is dropped: %s", entry.message.id, self.name, why)

    def _remove(self, entry: Entry) -> None:
        self._released.pop(entry, None)
        self.unsaved = True
        if isinstance(entry.message, Notice):
            self._standing[_subject(entry.message)] = entry.message
        self.changed.notify_all()


def _subject(message: Message) -> str:
    """The incident, or the trigger."""
    return content(message).id


def _worth(entry: Entry) -> int:
    """Updates are given up first, then other alerts, and triggers last."""
    if isinstance(entry.message, Notice):
        return 0 if entry.message.alert.status == "updated" else 1
    return 2
