"""What is delivered. A message keeps its id through every retry and restart."""

from datetime import datetime

import msgspec

from monitor.config.delivery import Severity
from monitor.core.alerts import Alert
from monitor.retraining import Trigger


class Notice(msgspec.Struct, frozen=True, tag="alert"):
    id: str
    time: datetime  # on the wall clock, unlike the alert's
    alert: Alert
    severities: tuple[Severity, ...]  # all that the incident has had

    @property
    def stream(self) -> str:
        return self.alert.stream


Message = Notice | Trigger


def content(message: Message) -> Alert | Trigger:
    """The object that every destination gets."""
    return message.alert if isinstance(message, Notice) else message


def headline(alert: Alert) -> str:
    place = f"{alert.stream} / {alert.segment}" if alert.segment else alert.stream
    return f"{alert.kind} in {place}"
