"""How a stream's bytes are read."""

from monitor.config.values import Section


class InputSettings(Section, frozen=True, kw_only=True):
    encoding: str = "utf-8"
    dead_letter_topic: str | None = None
