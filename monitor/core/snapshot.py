"""A stream at one moment, for metrics and pages. It never changes, so any thread may read it."""

from typing import Literal

import msgspec

from monitor.core.alerts import Alert

Stage = Literal["warming_up", "scoring", "judging"]


class Histogram(msgspec.Struct, frozen=True):
    """The baseline's and the recent windows' shares, over the same bins or categories."""

    labels: tuple[str, ...]  # a category, or the middle of a bin
    baseline: tuple[float, ...]
    current: tuple[float, ...]


class FieldView(msgspec.Struct, frozen=True):
    """One field in the last closed window. A sensitive field has no `stats`, `top` or histogram."""

    name: str
    type: str
    count: int
    missing: int
    invalid: int
    stats: dict[str, float]  # mean, variance, min, p05, p25, p50, p75, p95, max
    top: dict[str, float]  # the commonest categories and their shares
    drift: float  # evidence over the alarm threshold: 1 or more is an alarm
    distances: dict[str, float]  # psi, wasserstein, jensen_shannon, ks
    histogram: Histogram | None


class Point(msgspec.Struct, frozen=True):
    """One closed window on the timeline. A long timeline keeps the worst of neighbouring ones."""

    record: int
    time: float | None  # its end, in epoch seconds
    records: int
    drift: float
    novelty_rate: float | None
    performance: dict[str, float] = {}


class Performance(msgspec.Struct, frozen=True):
    """One version of the model. A figure that is undefined is left out."""

    version: str | None
    realised: dict[str, float]  # loss, accuracy, precision, recall, roc_auc, mae
    baseline: dict[str, float]
    estimated: dict[str, float]  # from calibrated probabilities; blind to concept drift
    label_coverage: float | None


class Snapshot(msgspec.Struct, frozen=True, kw_only=True):
    stream: str
    domain: str
    window: str  # the cadence, in words
    stage: Stage
    warmup_progress: float  # 0 to 1
    seasons: tuple[str, ...]  # daily, weekly
    notes: tuple[str, ...]  # what the user should know, such as a history too short for the budget
    records: int  # rejected and late ones included
    rejected: dict[str, int]  # by reason
    late: int
    novel: int
    windows: int
    time: float | None  # the end of the last closed window, in epoch seconds
    novelty_rate: float | None  # in the last closed window
    fields: tuple[FieldView, ...]
    skipped: dict[str, str]  # fields that are not watched, and why
    segments: int
    active: tuple[Alert, ...]  # the latest alert of each open incident
    incidents: tuple[Alert, ...]  # the latest alert of each recent incident, oldest first
    evidence: dict[str, dict[str, Histogram]] = {}  # by incident, the fields most to blame
    timeline: tuple[Point, ...]
    performance: tuple[Performance, ...]  # the newest version last
    labels: dict[str, int] = {}  # the label join's counts
    mutes: dict[str, float]  # segment, or "" for the stream, to the epoch second when it ends
    baseline_version: int
