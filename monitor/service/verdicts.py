"""The judged streams between two checkpoints: their alerts, operators' commands and deliveries."""

from collections.abc import Iterator, Mapping

from monitor import files
from monitor.config.root import Config
from monitor.core.alerts import Alert
from monitor.core.stream import Stream
from monitor.delivery.dispatcher import Dispatcher
from monitor.delivery.view import DeliveryView
from monitor.errors import UserError
from monitor.service.forwarding import Write
from monitor.state.parts import Part, from_blocks, in_blocks
from monitor.web.commands import Command, apply

IDLE_LOOK_SECONDS = 5  # the clock alone can close a window or end a mute, without any alert

StreamOffsets = Mapping[str, Mapping[int, int]]


class Verdicts:
    """Nothing is sent or shown before a checkpoint holds it, so no crash can take it back."""

    def __init__(
        self, config: Config, saved: Mapping[str, bytes], write: Write, stdout: bool = True
    ) -> None:
        self.streams: dict[str, Stream] = {}
        self.changed: set[str] = set()  # since the last checkpoint
        for name, settings in config.streams.items():
            state = from_blocks(f"stream/{name}", saved)
            stream = self.streams[name] = Stream(name, settings, state)
            if state is None or stream.needs_reference:
                self.changed.add(name)
            if settings.reference and stream.needs_reference:
                stream.learn_from(files.read(settings.reference, settings, need_time=False))
        self.latest = {name: stream.snapshot() for name, stream in self.streams.items()}
        self.shown = dict(self.latest)
        self.urgent = False  # someone is waiting for the next checkpoint
        self._alerts: list[Alert] = []
        self._current: dict[str, bool] = {}
        self._next_look = 0.0
        outboxes = {name: it for name in self.streams if (it := saved.get(f"outbox/{name}"))}
        self._dispatcher = Dispatcher(
            config.deliveries, config.streams, outboxes, lambda one: write([one]), stdout
        )

    @property
    def unsaved(self) -> bool:
        return bool(self.changed) or self._dispatcher.unsaved

    def note(self, stream: str, alerts: list[Alert]) -> None:
        """The stream has changed, and may have had something to say."""
        self.changed.add(stream)
        self._alerts += alerts
        self.urgent |= bool(alerts)

    def tick(
        self, stream: str, now: float, caught_up: Mapping[int, bool] | None, current: bool
    ) -> None:
        """Without `caught_up`, by partition, the stream's silence proves nothing. It is `current`
        if it was at its end a moment ago, so that its incidents are news and not history."""
        self._current[stream] = current
        if caught_up is not None and (alerts := self.streams[stream].tick(now, caught_up)):
            self.note(stream, alerts)

    def obey(self, command: Command, now: float) -> str | None:
        """Returns why not, if the stream cannot do it."""
        self.urgent = True
        try:
            self.note(command.stream, apply(command, self.streams[command.stream]))
        except UserError as refusal:
            return str(refusal)
        self._dispatcher.note(command.stream, command.describe(), now)
        return None

    def review(self, now: float, offsets: StreamOffsets) -> None:
        """Acts on the time that has passed."""
        if now >= self._next_look:
            self._next_look = now + IDLE_LOOK_SECONDS
            for name in self.streams.keys() - self.changed:
                latest, shown = self.streams[name].snapshot(), self.shown[name]
                if (latest.windows, latest.mutes) != (shown.windows, shown.mutes):
                    self.changed.add(name)
        if not self._alerts:
            self.urgent |= self._dispatcher.take([], self.latest, self._current, now, offsets)

    def save(self, now: float, offsets: StreamOffsets) -> Iterator[tuple[str, dict[str, Part]]]:
        """Stream by stream, so that memory need hold only one: the parts that may have changed."""
        self.latest |= {name: self.streams[name].snapshot() for name in self.changed}
        self._dispatcher.take(self._alerts, self.latest, self._current, now, offsets)
        for name, outbox in self._dispatcher.save().items():
            parts: dict[str, Part] = {f"outbox/{name}": outbox}
            if name in self.changed:
                parts |= in_blocks(f"stream/{name}", self.streams[name].save())
            yield name, parts
        self._alerts, self.changed, self.urgent = [], set(), False

    def checkpointed(self) -> None:
        self._dispatcher.release()
        self.shown = dict(self.latest)

    def deliveries(self) -> DeliveryView:
        return self._dispatcher.view()

    def close(self) -> None:
        """Gives the deliveries a moment to finish."""
        self._dispatcher.close()
