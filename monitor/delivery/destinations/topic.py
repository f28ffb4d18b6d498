"""A Kafka topic, keyed by stream so that each stream's messages stay in order."""

from collections.abc import Callable

import msgspec

from monitor.config.delivery import TopicSettings
from monitor.delivery.destinations.base import Destination, Failed
from monitor.delivery.messages import Message, Notice, content
from monitor.errors import UserError
from monitor.records import Outgoing

Publish = Callable[[Outgoing], None]  # returns once the broker has the record


class Topic(Destination):
    def __init__(self, settings: TopicSettings, publish: Publish) -> None:
        self._topic, self._publish = settings.topic, publish

    def send(self, message: Message) -> None:
        kind = b"alert" if isinstance(message, Notice) else b"retraining"
        headers = [("id", message.id.encode()), ("type", kind)]
        value = msgspec.json.encode(content(message))
        try:
            self._publish(Outgoing(self._topic, value, message.stream.encode(), headers))
        except UserError as error:
            raise Failed(str(error)) from error
