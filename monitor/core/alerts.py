"""What the engine says: alerts about a stream, and scores for its records."""

from datetime import datetime
from typing import Literal

import msgspec

from monitor.config.stream import Kind
from monitor.core.arrays import Floats, Mask

Diagnosis = Literal[
    "broken_feed",
    "sensor_fault",
    "new_pattern",
    "input_shift_performance_intact",
    "input_shift_performance_down",
    "concept_drift",
    "unknown",  # the inputs changed, and there are no labels to say whether it matters
]


class Change(msgspec.Struct, frozen=True, omit_defaults=True):
    """How one field changed."""

    name: str
    change: str  # location, spread, missing, stuck, unit ...
    effect: float  # the size, in baseline standard deviations
    before: float | None  # in the field's own units, or a share; None if the field is sensitive
    after: float | None
    value: str | None = None  # the category or the partner field that the change is about
    distances: dict[str, float] = {}  # psi, wasserstein, jensen_shannon, ks


class Alert(msgspec.Struct, frozen=True, kw_only=True):
    """One event in an incident's life. `msgspec.json.encode` gives its public form."""

    id: str
    status: Literal["firing", "updated", "resolved"]
    stream: str
    segment: str | None
    kind: Kind
    severity: Literal["info", "warning", "critical"]  # info: a kind the domain does not page on
    record: int
    time: datetime | None
    since: datetime | None
    summary: str
    features: tuple[Change, ...]
    cause: str  # the leading change, or no_data; on resolving: recovered, accepted or muted
    diagnosis: Diagnosis
    windows: int  # how many windows the incident has lasted
    offsets: dict[int, tuple[int, int]]  # by partition, its first and last offset since the onset


class Flag(msgspec.Struct, frozen=True):
    """Why a record is novel."""

    features: tuple[str, ...]  # most to blame first
    detectors: tuple[str, ...]  # those that agree


class Result(msgspec.Struct, frozen=True):
    """What a batch brought. Scores have one entry for each of its rows."""

    alerts: list[Alert]
    score: Floats  # NaN in the warm-up and for a rejected record
    novel: Mask
    flags: dict[int, Flag]  # by row, where explanations were asked for
