"""A CloudEvents 1.0 event, signed as Standard Webhooks describes."""

import base64
import hmac
import time
from urllib.parse import quote

import msgspec

from monitor.config.delivery import WebhookSettings
from monitor.delivery.destinations.http import Http
from monitor.delivery.messages import Message, Notice, content


class Webhook(Http[WebhookSettings]):
    def send(self, message: Message) -> None:
        event = f"alert.{message.alert.status}" if isinstance(message, Notice) else "retraining"
        body = msgspec.json.encode(
            {
                "specversion": "1.0",
                "id": message.id,
                "source": f"/drift-monitor/{quote(message.stream, safe='')}",
                "type": f"drift-monitor.{event}",
                "time": message.time,
                "datacontenttype": "application/json",
                "data": content(message),
            }
        )
        now = str(int(time.time()))  # receivers refuse an old signature, so each attempt signs
        headers = {
            "content-type": "application/cloudevents+json",
            "webhook-id": message.id,
            "webhook-timestamp": now,
        }
        if key := self.settings.signing_key():
            digest = hmac.digest(key, f"{message.id}.{now}.".encode() + body, "sha256")
            headers["webhook-signature"] = f"v1,{base64.b64encode(digest).decode()}"
        self.post(body, headers=headers)
