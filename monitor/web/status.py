"""The service at one moment. The loop builds it, and the HTTP threads only read it."""

import msgspec

from monitor.core.snapshot import Snapshot
from monitor.delivery.view import DeliveryView


class StreamStatus(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    snapshot: Snapshot | None = None
    judge: bool = True  # false on a replica that only shows another replica's verdict
    lag: int | None = None  # over the partitions that this process reads; None while unknown
    partitions: int = 0  # that this process reads
    caught_up: bool = False
    paused: str | None = None  # why reading has stopped, such as a registry outage
    last_record: float | None = None  # when one was last read, in epoch seconds
    offset_jumps: int = 0  # times that retention or a recreated topic moved the position


class Status(msgspec.Struct, frozen=True, kw_only=True):
    last_progress: float  # when the loop last turned, in epoch seconds
    restored: bool = False
    broker_reachable: bool = False
    last_checkpoint: float | None = None
    problem: str | None = None  # anything else that stops the work, such as failing fetches
    streams: tuple[StreamStatus, ...] = ()
    deliveries: DeliveryView = DeliveryView()

    def why_not_ready(self) -> str | None:
        if not self.restored:
            return "the state is not restored yet"
        if not self.broker_reachable:
            return "the broker is unreachable"
        return self.problem
