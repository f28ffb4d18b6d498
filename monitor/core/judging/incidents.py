"""Folds findings into incidents, one for each segment and kind, that fire, update and resolve."""

import hashlib
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Literal, NamedTuple

import msgspec
from msgspec.structs import replace

from monitor.config.stream import Kind, StreamSettings
from monitor.core.alerts import Alert, Diagnosis
from monitor.core.findings import Account, Finding

MOST_TOLD = 8  # findings in an alert's `features`
MOST_SAID = 3  # and in its sentence
MOST_KEPT = 50  # past incidents, for the status page
GROWN = 2.0  # times the effect that was last told
LINGER = 3  # an incident that can hide is waited on for this many times its length
RELAPSE = 7  # windows, or days if it is seasonal, within which a like incident is the same trouble
SILENCE = "(no_data)"
ENDINGS = {
    "recovered": "back to normal",
    "accepted": "accepted as the new normal",
    "muted": "muted",
}


class Mark(msgspec.Struct, frozen=True, array_like=True):
    """A place in the stream."""

    record: int
    time: float  # epoch seconds, or NaN
    offsets: dict[int, int]


class Moment(NamedTuple):
    """What incidents need to know when they are told of findings."""

    stream: str
    settings: StreamSettings
    now: Mark
    onset: Callable[[int], Mark]  # of something that is so many windows old
    diagnose: Callable[[Finding], Diagnosis]


class Incident(msgspec.Struct):
    alert: Alert  # kept current, whether or not it has been sent
    told: set[str]  # the fields and causes that alerts have named
    effect: float  # the largest that they have told
    first_offsets: dict[int, int]
    worst: str = ""  # what was said at the largest effect
    age: int = 0  # windows in which it has shown
    standing: float = 0  # likewise, less half of the others
    shape: set[tuple[str, bool]] = set()  # the fields that moved, and whether up
    linger: int = 0
    patience: int = 0  # windows to wait at the least, since it came back last time
    lull: int = 0  # windows since anything was found
    quiet: int = 0  # windows since the last alert

    @property
    def key(self) -> tuple[Kind, str | None]:
        return self.alert.kind, self.alert.segment

    def over(self, found: list[Finding] | None) -> bool:
        """Take a window's findings. A relapse belongs to this incident; another change does not."""
        shape = {(finding.field, finding.rising) for finding in found or ()}
        # A field may cross its expected course, but one that turns after a real lull is news.
        fields = {field for field, _ in shape} & {field for field, _ in self.shape}
        unrelated = (
            bool(shape and not shape & self.shape) and self.lull > bool(fields) * self.linger / 4
        )
        self.lull, self.standing = (
            (0, self.standing) if found else (self.lull + 1, max(self.standing - 0.5, 0))
        )
        self.shape |= set() if unrelated else shape
        waits = (
            min(self.linger, LINGER * (self.age + 1)),
            min(self.patience, 4 * LINGER * (self.age + 1)),
        )
        return unrelated or self.lull > max(waits)


class Incidents(msgspec.Struct):
    open: list[Incident] = []
    past: list[Alert] = []
    count: int = 0
    ended: list[Incident] = []  # lately; their `lull` goes on counting

    @property
    def active(self) -> list[Alert]:
        return [incident.alert for incident in self.open]

    def of(self, kind: Kind, segment: str | None = None) -> Incident | None:
        return next((i for i in self.open if i.key == (kind, segment)), None)

    def update(self, findings: Sequence[Finding], moment: Moment, window: bool) -> list[Alert]:
        """At the close of a `window`, what is no longer found is over. Otherwise it stays open."""
        cases: dict[tuple[Kind, str | None], list[Finding]] = {}
        for finding in findings:
            cases.setdefault((finding.kind, finding.segment), []).append(finding)
        alerts = []
        if window:
            over = [
                incident.alert for incident in self.open if incident.over(cases.get(incident.key))
            ]
            for incident in self.ended:
                incident.lull += 1
            ended = [*self.ended, *(each for each in self.open if each.alert in over)]
            self.ended = [
                each for each in ended if each.lull <= max(RELAPSE * each.linger, RELAPSE)
            ]
            alerts += self.close(over, "recovered", moment.now)
        for key, found in cases.items():
            if (known := self.of(*key)) is None:
                alerts.append(self._fire(found, moment))
            elif alert := _continue(known, found, moment, window):
                alerts.append(alert)
        return alerts

    def end_silence(self, now: Mark) -> list[Alert]:
        """Records have come. The quality incident ends, unless it is about more than silence."""
        incident = self.of("quality")
        if incident is None or SILENCE not in incident.told:
            return []
        incident.told.remove(SILENCE)
        return [] if incident.told else self.close([incident.alert], "recovered", now)

    def close(self, which: Sequence[Alert], ending: str, now: Mark) -> list[Alert]:
        if not which:
            return []
        ids = {alert.id for alert in which}
        ended = [incident for incident in self.open if incident.alert.id in ids]
        self.open = [incident for incident in self.open if incident.alert.id not in ids]
        alerts = [
            replace(
                incident.alert,
                status="resolved",
                cause=ending,
                record=now.record,
                time=_when(now.time),
                summary=f"{ENDINGS[ending]}: {incident.worst}",
            )
            for incident in ended
        ]
        self.past = [*self.past, *alerts][-MOST_KEPT:]
        return alerts

    def _fire(self, found: list[Finding], moment: Moment) -> Alert:
        lead, now = found[0], moment.now
        onset = moment.onset(lead.age)
        self.count += 1
        # The same records give the same id, so an alert raised again after a crash is known.
        place = (moment.stream, lead.segment, lead.kind, self.count, repr(onset.time), onset.record)
        digest = hashlib.sha256(msgspec.json.encode(place)).hexdigest()[:16]
        blank = Alert(
            id=f"{lead.kind}-{digest}",
            status="firing",
            stream=moment.stream,
            segment=lead.segment,
            kind=lead.kind,
            severity="info",
            record=now.record,
            time=_when(now.time),
            since=_when(onset.time),
            summary="",
            features=(),
            cause=lead.cause,
            diagnosis=moment.diagnose(lead),
            windows=lead.age,
            offsets=_offsets(onset.offsets, now),
        )
        incident = Incident(blank, set(), 0.0, onset.offsets)
        shape = {(finding.field, finding.rising) for finding in found}
        incident.shape = shape.union(
            *(each.shape for each in self.ended if each.key == incident.key)
        )
        lulls = [
            each.lull for each in self.ended if each.key == incident.key and each.shape & shape
        ]
        incident.patience = 2 * min(lulls, default=0)
        self.open.append(incident)
        return _tell(incident, found, moment, "firing")


def _continue(
    incident: Incident, found: list[Finding], moment: Moment, window: bool
) -> Alert | None:
    before, now, settings = incident.alert, moment.now, moment.settings
    lasts = window and any(not finding.fading for finding in found)
    incident.quiet += window
    incident.age += lasts
    incident.standing += lasts - (window and not lasts) / 2
    incident.alert = replace(
        before,
        record=now.record,
        time=_when(now.time),
        windows=before.windows + lasts,
        diagnosis=moment.diagnose(found[0]) if lasts else before.diagnosis,
        offsets=_offsets(incident.first_offsets, now),
    )
    grown = not _names(found) <= incident.told or _largest(found) > GROWN * incident.effect
    changed = incident.alert.diagnosis not in (before.diagnosis, "unknown")
    due = lasts and incident.quiet >= settings.windows_in(settings.reminder)
    return _tell(incident, found, moment, "updated") if grown or changed or due else None


def _tell(
    incident: Incident, found: list[Finding], moment: Moment, status: Literal["firing", "updated"]
) -> Alert:
    # What is news comes first.
    found = sorted(found, key=lambda finding: _names([finding]) <= incident.told)
    accounts = [finding.tell() for finding in found[:MOST_TOLD]]
    lead = found[0]
    harmless = lead.kind not in moment.settings.pages or all(f.cause == "new_field" for f in found)
    incident.alert = replace(
        incident.alert,
        status=status,
        severity="info" if harmless else "critical" if lead.kind == "quality" else "warning",
        summary=_sentence(accounts, len(found), lead.segment),
        features=tuple(change for account in accounts for change in account.changes),
        cause=lead.cause,
    )
    if _largest(found) > incident.effect or not incident.worst:
        incident.worst = incident.alert.summary
    incident.told |= _names(found)
    incident.linger = max(incident.linger, *(finding.linger for finding in found))
    incident.effect, incident.quiet = max(incident.effect, _largest(found)), 0
    return incident.alert


def _sentence(accounts: list[Account], findings: int, segment: str | None) -> str:
    sentence = "; ".join(account.phrase for account in accounts[:MOST_SAID])
    if findings > MOST_SAID:
        sentence += f"; and {findings - MOST_SAID} more"
    return sentence if segment is None else f"in {segment}, {sentence}"


def _names(found: list[Finding]) -> set[str]:
    return {finding.field or f"({finding.cause})" for finding in found}


def _largest(found: list[Finding]) -> float:
    return max(finding.effect for finding in found)


def _offsets(first: dict[int, int], now: Mark) -> dict[int, tuple[int, int]]:
    """A mark holds each partition's next offset."""
    ranges = {p: (first.get(p, 0), following - 1) for p, following in now.offsets.items()}
    return {p: (low, high) for p, (low, high) in ranges.items() if low <= high}


def _when(time: float) -> datetime | None:
    return datetime.fromtimestamp(round(time, 3), UTC) if 0 <= time < 2e11 else None
