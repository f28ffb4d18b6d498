"""One stream's record of who has been told about which incident. Pure: it is handed the time."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import get_args

import msgspec
from msgspec.structs import replace

from monitor.config.delivery import Route, Severity
from monitor.core.alerts import Alert
from monitor.delivery.messages import Notice
from monitor.delivery.view import Note
from monitor.retraining import Schedule

SEVERITIES = get_args(Severity)
FRESH = 60  # seconds; a verdict this recent is news, though a busy topic always has some lag
LONGEST_HOLD = 15 * 60  # seconds; a monitor that never catches up must still page

Routes = Mapping[str, Route]
Posts = Iterator[tuple[str, Notice]]


class Incident(msgspec.Struct):
    notice: Notice  # the latest
    opened: float
    events: int = 1
    announced: bool = False  # known to be open now, not merely in the backlog
    told: list[str] = []  # destinations; each of them hears the rest of the story


class Ledger(msgspec.Struct):
    incidents: dict[str, Incident] = {}
    schedule: Schedule = msgspec.field(default_factory=Schedule)
    journal: list[Note] = []

    def record(self, alert: Alert, routes: Routes, now: float) -> Posts:
        """Passes an alert to those that know its incident, and to those that keep history."""
        time = datetime.fromtimestamp(now, UTC)
        incident = self.incidents.get(alert.id)
        if incident is None:
            notice = Notice(f"{alert.id}-1", time, alert, (alert.severity,))
            incident = self.incidents[alert.id] = Incident(notice, now)
        else:
            incident.events += 1
            severities = tuple(dict.fromkeys((*incident.notice.severities, alert.severity)))
            incident.notice = Notice(f"{alert.id}-{incident.events}", time, alert, severities)
        yield from ((name, incident.notice) for name in incident.told if name in routes)
        if alert.status == "resolved":
            del self.incidents[alert.id]
        else:
            yield from _tell(incident, {name: r for name, r in routes.items() if r.history})

    def announce(self, routes: Routes, current: bool, now: float) -> Posts:
        """Tells everyone else about the incidents that are open now."""
        for incident in self.incidents.values():
            incident.announced |= current or now - incident.opened >= LONGEST_HOLD
            if incident.announced:
                yield from _tell(incident, routes)


def _tell(incident: Incident, routes: Routes) -> Posts:
    alert = incident.notice.alert
    for name, route in routes.items():
        matters = SEVERITIES.index(alert.severity) >= SEVERITIES.index(route.severity)
        if matters and name not in incident.told:
            incident.told.append(name)
            yield name, replace(incident.notice, alert=replace(alert, status="firing"))
