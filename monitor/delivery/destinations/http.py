"""The one HTTP sender, under every destination that has a URL."""

import logging
import time
from collections.abc import Container, Mapping
from email.utils import parsedate_to_datetime
from functools import cached_property
from typing import TYPE_CHECKING, Generic, TypeVar

import msgspec

from monitor.config.delivery import Endpoint
from monitor.delivery.destinations.base import Destination, Failed, Gone, Refused

if TYPE_CHECKING:
    import httpx

TIMEOUT = 15.0  # seconds, as Standard Webhooks advises
LONGEST_RETRY_AFTER = 3600.0  # seconds; a wild header must not silence a destination for good
REFUSALS = (400, 413, 415, 422)

S = TypeVar("S", bound=Endpoint)

# httpx logs every URL that it calls, and Slack's is a secret.
logging.getLogger("httpx").setLevel(logging.WARNING)
logging.getLogger("httpcore").setLevel(logging.WARNING)


class Http(Destination, Generic[S]):
    def __init__(self, settings: S) -> None:
        self.settings = settings

    @cached_property
    def _client(self) -> "httpx.Client":
        import httpx  # on the sender's thread, at the first message: start-up does not wait

        token = self.settings.token
        headers = {"user-agent": "drift-monitor", "content-type": "application/json"}
        if token:
            headers["authorization"] = f"Bearer {token.reveal()}"
        return httpx.Client(headers=headers, timeout=TIMEOUT, follow_redirects=False)

    def post(
        self,
        body: object,
        path: str = "",
        headers: Mapping[str, str] | None = None,
        accept: Container[int] = (),
    ) -> "httpx.Response":
        """Posts bytes as they are, and anything else as JSON. Raises unless the answer is 2xx."""
        url = self.settings.url.reveal()
        response = self._client.post(
            url.rstrip("/").removesuffix(path) + path if path else url,
            content=body if isinstance(body, bytes) else msgspec.json.encode(body),
            headers=headers,
        )
        status = response.status_code
        if response.is_success or status in accept:
            return response
        if status == 410:
            raise Gone("HTTP 410: nothing more is sent until a restart")
        failure = Refused if status in REFUSALS else Failed
        raise failure(f"HTTP {status}", _seconds(response.headers.get("retry-after", "")))

    def close(self) -> None:
        if "_client" in vars(self):
            self._client.close()


def _seconds(retry_after: str) -> float:
    try:
        if retry_after.isdecimal():
            return min(float(retry_after), LONGEST_RETRY_AFTER)
        wait = parsedate_to_datetime(retry_after).timestamp() - time.time()
    except ValueError:
        return 0
    return min(wait, LONGEST_RETRY_AFTER)
