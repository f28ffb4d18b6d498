"""When a stream asks for a new model, and on which data. Pure: it is handed the time."""

import hashlib
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Literal

import msgspec

from monitor.config.retraining import Reason, RetrainSettings
from monitor.config.stream import StreamSettings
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


class Need(msgspec.Struct, frozen=True):
    """Why a new model is due."""

    origin: str  # what the trigger's id is made from
    reason: Reason | Literal["max_age"]
    summary: str
    stretch: Stretch
    incident: Alert | None = None


class Birth(msgspec.Struct, frozen=True):
    """The last trigger or new model version, else the first sight of the stream."""

    time: float  # on the wall clock
    event_time: datetime | None
    positions: dict[int, int]  # each partition's next offset
    version: str | None


class Schedule(msgspec.Struct):
    """What a stream remembers about its model."""

    birth: Birth | None = None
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
        version = snapshot.performance[-1].version if snapshot.performance else None
        present = Birth(now, _moment(snapshot), dict(positions), version)
        if current and (self.birth is None or self.birth.version != version):
            self.birth = present
        policy = settings.retrain
        need = self._from_incident(policy, snapshot) or self._from_age(policy, present)
        if need is None:
            return None
        if hold := self._hold(policy, snapshot, need.stretch, current, now):
            return hold
        # One change often opens several incidents, and one new model answers them all.
        self.answered = [
            alert.id
            for alert in snapshot.active
            if alert.id in self.answered or need.stretch.segment in (None, alert.segment)
        ]
        self.birth, self.last = present, _trigger(need, snapshot, settings.topic, now)
        self.triggers += 1
        return self.last

    def _from_incident(self, policy: RetrainSettings, snapshot: Snapshot) -> Need | None:
        # The whole stream's before a segment's, and a model's errors before its inputs.
        for alert in sorted(snapshot.active, key=lambda a: (bool(a.segment), a.kind != "concept")):
            waiting = alert.windows >= policy.after and alert.id not in self.answered
            if waiting and alert.diagnosis in policy.when:
                return Need(alert.id, alert.diagnosis, alert.summary, _stretch(alert), alert)
        return None

    def _from_age(self, policy: RetrainSettings, present: Birth) -> Need | None:
        birth = self.birth
        if not (birth and policy.max_age and present.time - birth.time >= policy.max_age):
            return None
        ranges = {p: (birth.positions.get(p, 0), end - 1) for p, end in present.positions.items()}
        unseen = {p: (first, last) for p, (first, last) in ranges.items() if first <= last}
        if not unseen:
            return None
        stretch = Stretch(birth.event_time, present.event_time, unseen)
        return Need(
            str(birth.time), "max_age", f"the model is older than {policy.max_age}", stretch
        )

    def _hold(
        self,
        policy: RetrainSettings,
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
        if self.last and now < self.last.time.timestamp() + policy.cooldown:
            return "cooldown"
        return None


def _trigger(need: Need, snapshot: Snapshot, topic: str | None, now: float) -> Trigger:
    digest = hashlib.sha256(f"{snapshot.stream} {need.origin}".encode()).hexdigest()[:16]
    return Trigger(
        id=f"retrain-{digest}",
        time=datetime.fromtimestamp(now, UTC),
        stream=snapshot.stream,
        topic=topic,
        reason=need.reason,
        summary=need.summary,
        incident=need.incident.id if need.incident else None,
        features=need.incident.features[:MOST_FEATURES] if need.incident else (),
        performance=snapshot.performance[-1] if snapshot.performance else None,
        train_on=need.stretch,
        leave_out=tuple(_faults(snapshot.incidents, need.stretch)),
    )


def _moment(snapshot: Snapshot) -> datetime | None:
    return None if snapshot.time is None else datetime.fromtimestamp(snapshot.time, UTC)


def _stretch(alert: Alert) -> Stretch:
    return Stretch(alert.since, alert.time, alert.offsets, alert.segment)


def _is_fault(alert: Alert, stretch: Stretch) -> bool:
    elsewhere = alert.segment and stretch.segment and alert.segment != stretch.segment
    harmless = {change.change for change in alert.features} == {"new_field"}
    return alert.kind == "quality" and not (elsewhere or harmless)


def _faults(incidents: Iterable[Alert], stretch: Stretch) -> Iterable[Stretch]:
    for alert in incidents:
        shared = alert.offsets.keys() & stretch.offsets.keys()
        pairs = ((alert.offsets[p], stretch.offsets[p]) for p in shared)
        if _is_fault(alert, stretch) and any(a[0] <= b[1] and b[0] <= a[1] for a, b in pairs):
            yield _stretch(alert)
