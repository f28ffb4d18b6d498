"""How Kafka is reached, and whether the work is shared between replicas."""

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

    @property
    def servers(self) -> str:
        given = self.bootstrap_servers
        return given if isinstance(given, str) else ",".join(given)
