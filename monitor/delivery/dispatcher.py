"""The service loop's way to the deliveries. Only `close` ever waits for a destination.

The loop calls `take`, puts `save` into its checkpoint and, once that is durable, calls `release`.
"""

import logging
import time
from collections.abc import Collection, Iterable, Mapping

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
from monitor.retraining import Hold, Trigger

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
        saved: Mapping[str, bytes],
        publish: Publish,
        stdout: bool = True,
    ) -> None:
        """`saved` is what `save` gave. Whatever was waiting in it is sent at once."""
        if stdout and not any(isinstance(each, StdoutSettings) for each in deliveries.values()):
            deliveries = {"(stdout)": StdoutSettings(), **deliveries}
        self._deliveries, self._streams = deliveries, streams
        shares = {it: unpack(saved[it], Saved) if it in saved else Saved() for it in streams}
        self._ledgers = {stream: share.ledger for stream, share in shares.items()}
        self._holds: dict[str, Hold | None] = {}  # of the streams that have been reviewed
        self._urgent = False
        self._outboxes = {name: _outbox(name, shares.values()) for name in deliveries}
        for name in {name for share in shares.values() for name in share.pending} - {*deliveries}:
            log.warning("%s has left the config: its waiting messages are dropped", name)
        self._senders = [
            Sender(destinations.create(settings, publish), self._outboxes[name])
            for name, settings in deliveries.items()
        ]
        for sender in self._senders:
            sender.start()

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
            if stream not in self._holds:
                self._close_orphans(snapshot, now)
            fresh = snapshot.time is not None and abs(now - snapshot.time) <= FRESH
            current = fresh or caught_up.get(stream, False)
            self._post(self._ledgers[stream].announce(self._routes(stream, "alerts"), current, now))
            self._review(snapshot, positions.get(stream, {}), current, now)
        return self._urgent

    def note(self, stream: str, text: str, now: float) -> None:
        """Logs an operator's change, and keeps it in the stream's journal."""
        log.info("operator: %s", text)
        ledger = self._ledgers[stream]
        ledger.journal = [*ledger.journal, Note(now, text)][-JOURNAL_LENGTH:]
        self._urgent = True

    @property
    def unsaved(self) -> bool:
        return self._urgent or any(outbox.unsaved for outbox in self._outboxes.values())

    def save(self) -> dict[str, bytes]:
        """Each stream's share."""
        self._urgent = False
        shares = {stream: Saved(ledger) for stream, ledger in self._ledgers.items()}
        for name, outbox in self._outboxes.items():
            for message in outbox.save():
                shares[message.stream].pending.setdefault(name, []).append(message)
        return {stream: pack(share) for stream, share in shares.items()}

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
            self._urgent = True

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
            self._urgent, outcome = True, None
        elif outcome and outcome != self._holds.get(stream):
            log.info("retraining of %s is due, but held: %s", stream, outcome)
        self._holds[stream] = outcome


def _outbox(name: str, shares: Collection[Saved]) -> Outbox:
    pending = (message for share in shares for message in share.pending.get(name, ()))
    incidents = (incident for share in shares for incident in share.ledger.incidents.values())
    return Outbox(name, pending, (each.notice for each in incidents if name in each.told))
