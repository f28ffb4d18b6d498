"""The service loop's way to the deliveries. Only `close` ever waits for a destination.

The loop calls `take`, puts `save` into its checkpoint and, once that is durable, calls `release`.
"""

import logging
import time
from collections.abc import Iterable, Mapping

import msgspec
from msgspec.structs import replace

from monitor.config.delivery import DeliverySettings, Event, StdoutSettings
from monitor.config.stream import StreamSettings
from monitor.core.alerts import Alert
from monitor.core.packing import pack, unpack
from monitor.core.snapshot import Snapshot
from monitor.delivery import destinations
from monitor.delivery.destinations.topic import Publish
from monitor.delivery.ledger import FRESH, Ledger, Routes
from monitor.delivery.messages import Message
from monitor.delivery.outbox import Outbox
from monitor.delivery.sender import Sender
from monitor.delivery.view import DeliveryView, LedgerView, Note
from monitor.retraining import Trigger

log = logging.getLogger(__name__)

JOURNAL_LENGTH = 50
DRAIN_SECONDS = 3.0


class Saved(msgspec.Struct):
    """One stream's share of the deliveries."""

    ledger: Ledger = msgspec.field(default_factory=Ledger)
    pending: dict[str, list[Message]] = {}  # by destination


class Dispatcher:
    def __init__(
        self,
        deliveries: Mapping[str, DeliverySettings],
        streams: Mapping[str, StreamSettings],
        *,
        publish: Publish | None = None,
        stdout: bool = True,
    ) -> None:
        if stdout and not any(isinstance(each, StdoutSettings) for each in deliveries.values()):
            deliveries = {"(stdout)": StdoutSettings(), **deliveries}
        self._deliveries, self._streams = deliveries, streams
        self._ledgers: dict[str, Ledger] = {}
        self._holds: dict[str, str | None] = {}  # of the streams reviewed since their restore
        self._unsaved: set[str] = set()
        self._outboxes = {name: Outbox(name) for name in deliveries}
        self._senders = [
            Sender(destinations.create(settings, publish), self._outboxes[name])
            for name, settings in deliveries.items()
        ]
        for sender in self._senders:
            sender.start()

    def restore(self, stream: str, saved: bytes | None) -> None:
        """Takes charge of a stream, and sends what it still had to deliver."""
        state = unpack(saved, Saved) if saved else Saved()
        self.forget(stream)
        self._ledgers[stream] = state.ledger
        for name, outbox in self._outboxes.items():
            standing = [i.notice for i in state.ledger.incidents.values() if name in i.told]
            outbox.restore(state.pending.pop(name, []), standing)
        for name, messages in state.pending.items():
            log.warning("%s has left the config: its %d messages are dropped", name, len(messages))

    def forget(self, stream: str) -> None:
        self._ledgers.pop(stream, None)
        self._holds.pop(stream, None)
        self._unsaved.discard(stream)
        for outbox in self._outboxes.values():
            outbox.forget(stream)

    def take(
        self,
        alerts: Iterable[Alert],
        snapshots: Mapping[str, Snapshot],
        caught_up: Mapping[str, bool],
        now: float,
        positions: Mapping[str, Mapping[int, int]],
    ) -> bool:
        """Queues what is to be said. True if that, or a note, is waiting for a checkpoint."""
        for alert in alerts:
            self._record(alert, now)
        for stream, snapshot in snapshots.items():
            if stream not in self._ledgers:
                continue
            if stream not in self._holds:
                self._close_orphans(snapshot, now)
            fresh = snapshot.time is not None and abs(now - snapshot.time) <= FRESH
            current = fresh or caught_up.get(stream, False)
            self._post(self._ledgers[stream].announce(self._routes(stream, "alerts"), current, now))
            self._review(snapshot, positions.get(stream, {}), current, now)
        return bool(self._unsaved)

    def note(self, stream: str, text: str, now: float) -> None:
        """Logs an operator's change, and keeps it in the stream's journal."""
        log.info("operator: %s", text)
        ledger = self._ledgers[stream]
        ledger.journal = [*ledger.journal, Note(now, text)][-JOURNAL_LENGTH:]
        self._unsaved.add(stream)

    @property
    def unsaved(self) -> bool:
        return bool(self._unsaved) or any(outbox.unsaved for outbox in self._outboxes.values())

    def save(self, stream: str) -> bytes:
        self._unsaved.discard(stream)
        pending = {name: outbox.save(stream) for name, outbox in self._outboxes.items()}
        return pack(Saved(self._ledgers[stream], {name: m for name, m in pending.items() if m}))

    def release(self) -> None:
        """Lets the senders send what has been saved."""
        for outbox in self._outboxes.values():
            outbox.release()

    def view(self) -> DeliveryView:
        streams = {
            stream: LedgerView(
                announced=tuple(i.notice.alert for i in ledger.incidents.values() if i.announced),
                triggers=ledger.schedule.triggers,
                last_trigger=ledger.schedule.last,
                retraining_held=self._holds.get(stream),
                journal=tuple(ledger.journal),
            )
            for stream, ledger in self._ledgers.items()
        }
        return DeliveryView(tuple(outbox.view() for outbox in self._outboxes.values()), streams)

    def close(self) -> None:
        """Gives the senders a moment to finish. What is left stays in `save`."""
        deadline = time.monotonic() + DRAIN_SECONDS
        for outbox in self._outboxes.values():
            outbox.drain(max(0, deadline - time.monotonic()))
        for sender in self._senders:
            sender.stop()

    def _routes(self, stream: str, event: Event) -> Routes:
        return {
            name: route
            for name, route in self._deliveries.items()
            if event in route.send and (not route.streams or stream in route.streams)
        }

    def _post(self, posts: Iterable[tuple[str, Message]]) -> None:
        for name, message in posts:
            self._outboxes[name].put(message)
            self._unsaved.add(message.stream)

    def _record(self, alert: Alert, now: float) -> None:
        routes = self._routes(alert.stream, "alerts")
        self._post(self._ledgers[alert.stream].record(alert, routes, now))

    def _close_orphans(self, snapshot: Snapshot, now: float) -> None:
        """A stream that had to start afresh will never resolve its old incidents itself."""
        incidents = self._ledgers[snapshot.stream].incidents
        for orphan in sorted(incidents.keys() - {alert.id for alert in snapshot.active}):
            alert = incidents[orphan].notice.alert
            self._record(replace(alert, status="resolved", cause="reset"), now)

    def _review(
        self, snapshot: Snapshot, positions: Mapping[int, int], current: bool, now: float
    ) -> None:
        stream, settings = snapshot.stream, self._streams[snapshot.stream]
        outcome = self._ledgers[stream].schedule.review(settings, snapshot, positions, current, now)
        if isinstance(outcome, Trigger):
            routes = {} if settings.retrain.dry_run else self._routes(stream, "retraining")
            fate = (
                "a dry run" if settings.retrain.dry_run else f"for {', '.join(routes) or 'nobody'}"
            )
            log.info("retraining trigger, %s: %s", fate, msgspec.json.encode(outcome).decode())
            self._post((name, outcome) for name in routes)
            self._unsaved.add(stream)
            outcome = None
        elif outcome and outcome != self._holds.get(stream):
            log.info("retraining of %s is due, but held: %s", stream, outcome)
        self._holds[stream] = outcome
