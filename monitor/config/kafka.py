"""How Kafka is reached, and whether the work is shared between replicas."""

import re
from typing import Any, Literal

import msgspec

from monitor.config.values import Duration, Secret, Section


class TlsSettings(Section, frozen=True, kw_only=True):
    """PEM files. With none of them, the broker is checked against the system's authorities."""

    ca: str | None = None
    certificate: str | None = None
    key: str | None = None
    key_password: Secret | None = None


class SaslSettings(Section, frozen=True, kw_only=True):
    mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "SCRAM-SHA-512"
    username: str
    password: Secret


class KafkaSettings(Section, frozen=True, kw_only=True):
    bootstrap_servers: str | tuple[str, ...] = "localhost:9092"
    client: Literal["kafka-python", "librdkafka"] = "kafka-python"
    tls: TlsSettings | bool = False
    sasl: SaslSettings | None = None
    # Handed to the client, in its own spelling. They may hold secrets.
    options: dict[str, Any] = msgspec.field(default_factory=dict)
    group: str = "drift-monitor"  # the consumer group, and the prefix of the replicas' topics
    replicas: bool = False
    session_timeout: Duration = Duration.parse("30s")  # until a silent replica is replaced

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[A-Za-z0-9._-]{1,200}", self.group):
            raise ValueError("group also names topics; use letters, digits, `.`, `_` and `-`")
        if "://" in self.servers or not self.servers.strip():
            hint = "write host:port, and set `tls` or `sasl` if the broker wants them"
            raise ValueError(f"bootstrap_servers is not an address; {hint}")

    @property
    def servers(self) -> str:
        given = self.bootstrap_servers
        return given if isinstance(given, str) else ",".join(given)
