"""The deliveries at one moment, for metrics and the status API."""

import msgspec

from monitor.core.alerts import Alert
from monitor.retraining import Trigger


class DestinationView(msgspec.Struct, frozen=True):
    name: str
    pending: int
    oldest: float | None  # when the oldest pending message was queued, in epoch seconds
    delivered: int
    failures: int
    dropped: int
    error: str | None  # of the last attempt, if it failed


class Note(msgspec.Struct, frozen=True):
    """A change that an operator made."""

    time: float
    text: str


class LedgerView(msgspec.Struct, frozen=True):
    announced: tuple[Alert, ...]  # open incidents, less those held back while catching up
    triggers: int
    last_trigger: Trigger | None
    retraining_held: str | None  # why a trigger that is due has not been sent
    journal: tuple[Note, ...]  # oldest first


class DeliveryView(msgspec.Struct, frozen=True):
    destinations: tuple[DestinationView, ...] = ()
    streams: dict[str, LedgerView] = {}
