"""A Slack incoming webhook. Users' text goes into `plain_text`, where nothing is markup."""

import html

from monitor.config.delivery import SlackSettings
from monitor.delivery.destinations.http import Http
from monitor.delivery.messages import Message, Notice, headline

LONGEST_TEXT = 3000  # characters in one block
MARKS = {"info": "🔵", "warning": "🟠", "critical": "🔴"}


class Slack(Http[SlackSettings]):
    pause = 1.0  # Slack's rate limit

    def send(self, message: Message) -> None:
        title, summary, details = _words(message)
        self.post(
            {
                "text": _escaped(f"{title}: {summary}"),  # for notifications
                "mrkdwn": False,
                "unfurl_links": False,
                "blocks": [
                    {"type": "section", "text": _plain(f"{title}\n{summary}")},
                    {"type": "context", "elements": [_plain(" · ".join(details))]},
                ],
            }
        )


def _words(message: Message) -> tuple[str, str, list[str]]:
    if not isinstance(message, Notice):
        details = [message.reason.replace("_", " "), message.id]
        return f"🔁 Retraining asked for {message.stream}", message.summary, details
    alert = message.alert
    resolved = alert.status == "resolved"
    details = [] if resolved else ["diagnosis: " + alert.diagnosis.replace("_", " ")]
    if alert.since:
        details.append(f"since {alert.since:%Y-%m-%d %H:%M %Z}")
    title = (
        f"{'✅' if resolved else MARKS[alert.severity]} {alert.status.title()}: {headline(alert)}"
    )
    return title, alert.summary, [*details, f"incident {alert.id}"]


def _escaped(text: str) -> str:
    return html.escape(text, quote=False)[:LONGEST_TEXT]


def _plain(text: str) -> dict[str, object]:
    return {"type": "plain_text", "text": _escaped(text), "emoji": False}
