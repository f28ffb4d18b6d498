"""How a stream's bytes are read, and where their schemas are kept."""

import re
from typing import Literal

from monitor.config.values import Secret, Section


class InputSettings(Section, frozen=True, kw_only=True):
    encoding: str = "utf-8"
    decimal: Literal["point", "comma"] | None = None  # in CSV; None: as the file shows
    date_order: Literal["day_first", "month_first"] | None = None  # None: as the file shows
    snapshot_rows: bool = True  # whether Debezium's first copy of a table counts as records
    dead_letter_topic: str | None = None

    def __post_init__(self) -> None:
        try:
            "".encode(self.encoding)
        except (LookupError, ValueError):
            hint = "write a name like utf-8, utf-16 or cp1252"
            raise ValueError(f"encoding {self.encoding!r} is unknown; {hint}") from None


class RegistrySettings(Section, frozen=True, kw_only=True):
    """A schema registry that speaks Confluent's API."""

    url: Secret  # may hold a password
    username: str | None = None
    password: Secret | None = None
    token: Secret | None = None  # sent as a bearer token
    ca: str | None = None  # PEM files, as for Kafka
    certificate: str | None = None
    key: str | None = None

    def __post_init__(self) -> None:
        if not self.url.reveal().startswith(("http://", "https://")):
            raise ValueError("url is not an address; write it like http://localhost:8081")
        if self.token and not re.fullmatch(r"[!-~]+", self.token.reveal()):
            raise ValueError("token is empty, or holds a space, a line break or non-ASCII text")
        if (self.username is None) != (self.password is None):
            raise ValueError("username and password go together; give both, or a token")
