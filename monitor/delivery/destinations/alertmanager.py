"""Alertmanager's v2 API. Labels are an alert's identity; annotations are its evidence."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta

from monitor.config.delivery import AlertmanagerSettings
from monitor.delivery.destinations.http import Http
from monitor.delivery.messages import Message, Notice, headline

# An alert that is not repeated resolves by itself. This outlasts a restart or a takeover.
LIFETIME = timedelta(minutes=15)


class Alertmanager(Http[AlertmanagerSettings]):
    forgets = True

    def send(self, message: Message) -> None:
        assert isinstance(message, Notice)
        self.repeat([message])

    def repeat(self, notices: Sequence[Notice]) -> None:
        self.post([alert for notice in notices for alert in self._alerts(notice)], "/api/v2/alerts")

    def _alerts(self, notice: Notice) -> Iterator[dict[str, object]]:
        """A new severity is a new alert to Alertmanager, so the earlier ones are ended."""
        alert = notice.alert
        for severity in notice.severities:
            firing = severity == alert.severity and alert.status != "resolved"
            yield {
                "labels": {
                    **self.settings.labels,
                    "alertname": f"Stream{alert.kind.title()}",
                    "stream": alert.stream,
                    "segment": alert.segment or "",
                    "kind": alert.kind,
                    "severity": severity,
                    "incident": alert.id,
                },
                "annotations": {
                    "summary": headline(alert),
                    "description": alert.summary,
                    "diagnosis": alert.diagnosis,
                    "features": ", ".join(change.name for change in alert.features),
                },
                "startsAt": min(alert.since or notice.time, notice.time),
                "endsAt": datetime.now(UTC) + LIFETIME if firing else notice.time,
            }
