"""The judged streams between two checkpoints: their alerts, operators' commands and deliveries."""

from collections.abc import Mapping
from typing import Protocol

from monitor.core.alerts import Alert
from monitor.core.snapshot import Snapshot
from monitor.delivery import Dispatcher
from monitor.errors import UserError
from monitor.web.commands import Command, Operable, apply

IDLE_LOOK_SECONDS = 5  # the clock alone can close a window or end a mute, without any alert


class Judged(Operable, Protocol):
    def tick(self, now: float, caught_up: Mapping[int, bool]) -> list[Alert]: ...
    def snapshot(self) -> Snapshot: ...
    def save(self) -> bytes: ...


class Verdicts:
    """Nothing is sent or shown before a checkpoint holds it, so no crash can take it back."""

    def __init__(
        self, streams: Mapping[str, Judged], dispatcher: Dispatcher, saved: Mapping[str, bytes]
    ) -> None:
        self._streams, self._dispatcher = streams, dispatcher
        self._alerts: list[Alert] = []
        self._latest = {name: stream.snapshot() for name, stream in streams.items()}
        self._changed = {name for name in streams if f"stream/{name}" not in saved}
        self._caught_up: dict[str, bool] = {}
        self._next_look = 0.0
        self.shown = dict(self._latest)
        self.urgent = bool(self._changed)  # someone is waiting for the next checkpoint
        for name in streams:
            dispatcher.restore(name, saved.get(f"outbox/{name}"))

    @property
    def unsaved(self) -> bool:
        return bool(self._changed) or self._dispatcher.unsaved

    def note(self, stream: str, alerts: list[Alert]) -> None:
        """The stream has changed, and may have had something to say."""
        self._changed.add(stream)
        self._alerts += alerts
        self.urgent |= bool(alerts)

    def tick(self, now: float, caught_up: Mapping[str, Mapping[int, bool] | None]) -> None:
        """About once a second. A stream with None is left alone: its silence proves nothing."""
        for name, partitions in caught_up.items():
            self._caught_up[name] = partitions is not None and all(partitions.values())
            if partitions is not None and (alerts := self._streams[name].tick(now, partitions)):
                self.note(name, alerts)
        if now >= self._next_look:
            self._next_look = now + IDLE_LOOK_SECONDS
            for name in self._streams.keys() - self._changed:
                latest, shown = self._streams[name].snapshot(), self.shown[name]
                if (latest.windows, latest.mutes) != (shown.windows, shown.mutes):
                    self._changed.add(name)

    def obey(self, command: Command, now: float) -> str | None:
        """Returns why not, if the stream cannot do it."""
        self.urgent = True
        try:
            self.note(command.stream, apply(command, self._streams[command.stream]))
        except UserError as refusal:
            return str(refusal)
        self._dispatcher.note(command.stream, command.describe(), now)
        return None

    def review(self, now: float, offsets: Mapping[str, Mapping[int, int]]) -> None:
        """Lets the deliveries act on the time that has passed."""
        if not self._alerts:
            self.urgent |= self._dispatcher.take([], self._latest, self._caught_up, now, offsets)

    def save(self, now: float, offsets: Mapping[str, Mapping[int, int]]) -> dict[str, bytes]:
        """The parts of a checkpoint that may have changed."""
        changed = {name: self._streams[name] for name in sorted(self._changed)}
        self._latest |= {name: stream.snapshot() for name, stream in changed.items()}
        self._dispatcher.take(self._alerts, self._latest, self._caught_up, now, offsets)
        self._alerts, self._changed, self.urgent = [], set(), False
        outboxes = {f"outbox/{name}": self._dispatcher.save(name) for name in self._streams}
        return {f"stream/{name}": stream.save() for name, stream in changed.items()} | outboxes

    def checkpointed(self) -> None:
        self._dispatcher.release()
        self.shown = dict(self._latest)
