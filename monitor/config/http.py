"""Where the metrics, the status page and the operator API are served."""

import re
from typing import Annotated

import msgspec

from monitor.config.values import Secret, Section


class HttpSettings(Section, frozen=True, kw_only=True):
    host: str = "127.0.0.1"
    port: Annotated[int, msgspec.Meta(ge=0, le=65535)] = 9464  # 0: any free port
    token: Secret | None = None  # for operator commands, and for the page beyond loopback

    def __post_init__(self) -> None:
        if self.token and not re.fullmatch(r"[!-~]{16,}", self.token.reveal()):
            hint = "make one with `openssl rand -hex 16`"
            raise ValueError(f"token needs 16 or more ASCII characters and no spaces; {hint}")
