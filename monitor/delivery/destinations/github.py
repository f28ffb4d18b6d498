"""A GitHub repository dispatch. GitHub drops no repeat: the workflow has the id to do that."""

from monitor.config.delivery import GitHubSettings
from monitor.delivery.destinations.http import Http
from monitor.delivery.messages import Message, content


class GitHub(Http[GitHubSettings]):
    def send(self, message: Message) -> None:
        # The payload may have ten keys at most, so the trigger is nested.
        payload = {"id": message.id, "stream": message.stream, "trigger": content(message)}
        self.post(
            {"event_type": self.settings.event_type, "client_payload": payload},
            f"/repos/{self.settings.repository}/dispatches",
            {"accept": "application/vnd.github+json"},
        )
