"""All that a stream saves."""

import math

import msgspec
from msgspec.structs import replace

from monitor.config.stream import StreamSettings
from monitor.core.judging.judge import Judge
from monitor.core.judging.normal import Normal
from monitor.core.packing import unpack
from monitor.core.schema import Schema
from monitor.core.summarising.clock import Clock
from monitor.core.summarising.holding import Holding
from monitor.core.summarising.order import Order
from monitor.core.summarising.windows import OpenWindows


class Counts(msgspec.Struct):
    """These go on whatever happens to the baseline."""

    records: int = 0
    rejected: dict[str, int] = {}
    late: int = 0
    novel: int = 0
    lens: int = 0  # its version


class State(msgspec.Struct):
    judge: Judge
    setup: list[str]  # the settings without which the baseline would mean something else
    counts: Counts
    before: int  # the records that were counted before this warm-up began
    holding: Holding | None = msgspec.field(default_factory=Holding)  # None once there is a schema
    clock: Clock = msgspec.field(default_factory=Clock)
    order: Order = msgspec.field(default_factory=Order)
    open: OpenWindows = msgspec.field(default_factory=OpenWindows)
    began: float = math.nan  # event time
    read: int = 0  # records that have reached a window
    overdue: bool = False  # the given warm-up had nothing to learn from, so the default one is on


def opened(name: str, settings: StreamSettings, saved: bytes | None) -> State:
    """The saved state or, if its baseline no longer fits the settings, a new warm-up."""
    keys = ("window", "time", "timezone", "segment", "reference", "ordered")
    setup = [str(getattr(settings, key)) for key in keys]
    judge = Judge(name, Normal(Schema()))
    if saved is None:
        return State(judge, setup, Counts(), 0)
    old = unpack(saved, State)
    if old.setup == setup:
        return old
    judge.incidents, judge.mutes = old.judge.incidents, old.judge.mutes
    judge.timeline.now = replace(judge.timeline.now, record=old.counts.records)
    return State(judge, setup, old.counts, old.counts.records)
