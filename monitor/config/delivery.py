"""Where alerts and retraining triggers go. The config's `deliveries` gives each a name."""

import base64
import re
from typing import Annotated, Literal
from urllib.parse import urlsplit

import msgspec

from monitor.config.values import Secret, Section

Event = Literal["alerts", "retraining"]
Severity = Literal["info", "warning", "critical"]


class Route(Section, frozen=True, kw_only=True, tag_field="type"):
    """What a destination is sent."""

    send: tuple[Event, ...] = ("alerts",)
    streams: tuple[str, ...] = ()  # none: all of them
    severity: Severity = "warning"  # the least that is sent
    history: bool = False  # also incidents that were over before the monitor had caught up


class StdoutSettings(Route, frozen=True, kw_only=True, tag="stdout"):
    severity: Severity = "info"
    history: bool = True


class TopicSettings(Route, frozen=True, kw_only=True, tag="kafka"):
    topic: Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z0-9._-]{1,249}$")]
    severity: Severity = "info"
    history: bool = True


class Endpoint(Route, frozen=True, kw_only=True):
    url: Secret  # often holds a key, as Slack's does
    token: Secret | None = None  # sent as a bearer token

    def __post_init__(self) -> None:
        if not _is_address(self.url.reveal()):
            raise ValueError("url is not an address; write it like https://host:port/path")
        if self.token and not re.fullmatch(r"[!-~]+", self.token.reveal()):
            raise ValueError("token is empty, or holds a space, a line break or non-ASCII text")


class AlertmanagerSettings(Endpoint, frozen=True, kw_only=True, tag="alertmanager"):
    send: tuple[Literal["alerts"], ...] = ("alerts",)
    labels: dict[Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z]\w*$")], str] = msgspec.field(
        default_factory=dict
    )


class SlackSettings(Endpoint, frozen=True, kw_only=True, tag="slack"):
    pass


class WebhookSettings(Endpoint, frozen=True, kw_only=True, tag="webhook"):
    secret: Secret | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.signing_key()

    def signing_key(self) -> bytes | None:
        if self.secret is None:
            return None
        try:
            key = base64.b64decode(self.secret.reveal().removeprefix("whsec_"), validate=True)
        except ValueError:
            key = b""
        if not 24 <= len(key) <= 64:
            hint = "make one with `echo whsec_$(openssl rand -base64 32)`"
            raise ValueError(f"secret must be 24 to 64 bytes in base64; {hint}")
        return key


class AirflowSettings(Endpoint, frozen=True, kw_only=True, tag="airflow"):
    send: tuple[Literal["retraining"], ...] = ("retraining",)
    dag: str
    version: Literal[2, 3] = 3
    username: str | None = None
    password: Secret | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.username is None) != (self.password is None):
            raise ValueError("username and password go together; give both, or a token")


class GitHubSettings(Endpoint, frozen=True, kw_only=True, tag="github"):
    send: tuple[Literal["retraining"], ...] = ("retraining",)
    url: Secret = Secret("https://api.github.com")
    token: Secret
    repository: Annotated[str, msgspec.Meta(pattern=r"^[\w.-]+/[\w.-]+$")]
    event_type: Annotated[str, msgspec.Meta(min_length=1, max_length=100)] = "retrain"


DeliverySettings = (
    StdoutSettings
    | TopicSettings
    | AlertmanagerSettings
    | SlackSettings
    | WebhookSettings
    | AirflowSettings
    | GitHubSettings
)


def _is_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        complete = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    return complete and url.isprintable() and " " not in url
