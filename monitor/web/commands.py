"""Operator commands, on their way from an HTTP thread to the loop that owns the streams."""

import queue
from collections.abc import Iterator
from concurrent.futures import Future
from datetime import UTC, datetime
from typing import Literal, Protocol

import msgspec

from monitor.core.alerts import Alert

Action = Literal["accept", "rollback", "mute", "unmute"]
ANSWER_WITHIN = 30  # seconds


class Command(msgspec.Struct, frozen=True):
    action: Action
    stream: str
    segment: str | None = None
    until: float = 0  # the epoch second when a mute ends
    reason: str | None = None

    def describe(self) -> str:
        """What has been done, once it has."""
        place = f"segment {self.segment!r} of {self.stream}" if self.segment else self.stream
        until = datetime.fromtimestamp(self.until, UTC)
        text = {
            "accept": f"accepted the new normal of {place}",
            "rollback": f"rolled back the baseline of {place}",
            "mute": f"muted {place} until {until:%Y-%m-%d %H:%M:%S} UTC",
            "unmute": f"unmuted {place}",
        }[self.action]
        return f"{text}, because {self.reason!r}" if self.reason else text


class Operable(Protocol):
    def accept(self) -> list[Alert]: ...
    def rollback(self) -> list[Alert]: ...
    def mute(self, until: float, segment: str | None) -> list[Alert]: ...


def apply(command: Command, stream: Operable) -> list[Alert]:
    """Raises `UserError` if the stream cannot do it."""
    if command.action == "accept":
        return stream.accept()
    if command.action == "rollback":
        return stream.rollback()
    return stream.mute(command.until, command.segment)


class Commands:
    def __init__(self) -> None:
        self._queue: queue.SimpleQueue[tuple[Command, Future[str]]] = queue.SimpleQueue()

    def submit(self, command: Command) -> Future[str]:
        """A command whose answer is cancelled in time is never applied."""
        answer: Future[str] = Future()
        self._queue.put((command, answer))
        return answer

    def drain(self) -> Iterator[tuple[Command, Future[str]]]:
        """For the loop, which answers each command after the checkpoint that holds it."""
        while not self._queue.empty():
            command, answer = self._queue.get()
            if answer.set_running_or_notify_cancel():
                yield command, answer
