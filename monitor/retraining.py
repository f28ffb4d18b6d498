"""When a stream asks for a new model, and on which data. Pure: it is handed the time."""

import hashlib
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Literal

import msgspec

from monitor.config.retraining import Reason
from monitor.config.stream import StreamSettings
from monitor.config.values import Duration
from monitor.core.alerts import Alert, Change
from monitor.core.snapshot import Performance, Snapshot

Hold = Literal["catching_up", "broken_feed", "muted", "cooldown"]

MOST_FEATURES = 10  # GitHub and CloudEvents want a message under 64 kB


class Stretch(msgspec.Struct, frozen=True):
    """A part of a stream, by event time and by each partition's first and last offset."""

    since: datetime | None
    until: datetime | None
    offsets: dict[int, tuple[int, int]]
    segment: str | None = None


class Trigger(msgspec.Struct, frozen=True, kw_only=True, tag="retraining"):
    """A request for a new model. `msgspec.json.encode` gives its public form."""

    id: str
    time: datetime
    stream: str
    topic: str | None
    reason: Reason | Literal["max_age"]
    summary: str
    incident: str | None
    features: tuple[Change, ...]
    performance: Performance | None
    train_on: Stretch
    leave_out: tuple[Stretch, ...]  # where the feed was broken


class Schedule(msgspec.Struct):
    """What a stream remembers about its model."""

    born: float | None = None  # the last trigger or new model version, else the first sight
    born_at: Stretch | None = None  # how far the stream had come by then
    version: str | None = None
    answered: list[str] = []  # open incidents that a trigger has covered
    last: Trigger | None = None
    triggers: int = 0

    def review(
        self,
        settings: StreamSettings,
        snapshot: Snapshot,
        positions: Mapping[int, int],
        current: bool,
        now: float,
    ) -> Trigger | Hold | None:
        """The trigger to send now, or why the one that is due must wait."""
        policy = settings.retrain
        performance = snapshot.performance[-1] if snapshot.performance else None
        version = performance.version if performance else None
        if current and (self.born is None or version != self.version):
            self._begin(snapshot, positions, now)
            self.version = version

        due = [
            alert
            for alert in snapshot.active
            if alert.kind != "quality"
            and alert.diagnosis in policy.when
            and alert.windows >= policy.after
            and alert.id not in self.answered
        ]
        # The whole stream's before a segment's, and a model's errors before its inputs.
        incident = min(due, key=lambda a: (bool(a.segment), a.kind != "concept"), default=None)
        stretch = (
            _stretch(incident) if incident else self._overdue(settings, snapshot, positions, now)
        )
        if stretch is None:
            return None
        if hold := self._hold(settings, snapshot, stretch, current, now):
            return hold

        cause = (incident.id, incident.since) if incident else self.born
        reasons = [reason for reason in policy.when if incident and reason == incident.diagnosis]
        self.last = Trigger(
            id="retrain-"
            + hashlib.sha256(repr((snapshot.stream, cause)).encode()).hexdigest()[:16],
            time=datetime.fromtimestamp(now, UTC),
            stream=snapshot.stream,
            topic=settings.topic,
            reason=reasons[0] if incident else "max_age",
            summary=incident.summary if incident else _too_old(policy.max_age),
            incident=incident.id if incident else None,
            features=incident.features[:MOST_FEATURES] if incident else (),
            performance=performance,
            train_on=stretch,
            leave_out=tuple(_faults(snapshot.incidents, stretch)),
        )
        # One change often opens several incidents, and one new model answers them all.
        self.answered = [
            alert.id
            for alert in snapshot.active
            if alert.id in self.answered or stretch.segment in (None, alert.segment)
        ]
        self.triggers += 1
        self._begin(snapshot, positions, now)
        return self.last

    def _begin(self, snapshot: Snapshot, positions: Mapping[int, int], now: float) -> None:
        self.born = now
        self.born_at = Stretch(_moment(snapshot), None, {p: (o, o) for p, o in positions.items()})

    def _overdue(
        self, settings: StreamSettings, snapshot: Snapshot, positions: Mapping[int, int], now: float
    ) -> Stretch | None:
        """The records that a model past its maximum age has not seen, if there are any."""
        max_age = settings.retrain.max_age
        if not (max_age and self.born and self.born_at and now - self.born >= max_age):
            return None
        firsts = {partition: first for partition, (first, _) in self.born_at.offsets.items()}
        offsets = {
            partition: (firsts.get(partition, 0), position - 1)
            for partition, position in positions.items()
            if position > firsts.get(partition, 0)
        }
        return Stretch(self.born_at.since, _moment(snapshot), offsets) if offsets else None

    def _hold(
        self,
        settings: StreamSettings,
        snapshot: Snapshot,
        stretch: Stretch,
        current: bool,
        now: float,
    ) -> Hold | None:
        if any(_is_fault(alert, stretch) for alert in snapshot.active):
            return "broken_feed"
        if not current:
            return "catching_up"
        if snapshot.mutes.get("", 0) > now:
            return "muted"
        if self.last and now < self.last.time.timestamp() + settings.retrain.cooldown:
            return "cooldown"
        return None


def _too_old(max_age: Duration | None) -> str:
    return f"the model is older than {max_age}"


def _moment(snapshot: Snapshot) -> datetime | None:
    return None if snapshot.time is None else datetime.fromtimestamp(snapshot.time, UTC)


def _stretch(alert: Alert) -> Stretch:
    return Stretch(alert.since, alert.time, alert.offsets, alert.segment)


def _is_fault(alert: Alert, stretch: Stretch) -> bool:
    elsewhere = alert.segment and stretch.segment and alert.segment != stretch.segment
    return alert.kind == "quality" and not elsewhere


def _faults(incidents: Iterable[Alert], stretch: Stretch) -> Iterable[Stretch]:
    for alert in incidents:
        shared = alert.offsets.keys() & stretch.offsets.keys()
        pairs = ((alert.offsets[p], stretch.offsets[p]) for p in shared)
        if _is_fault(alert, stretch) and any(a[0] <= b[1] and b[0] <= a[1] for a, b in pairs):
            yield _stretch(alert)
