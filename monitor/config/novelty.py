"""How a stream's records are scored, and where the strange ones go."""

from monitor.config.values import Section


class NoveltySettings(Section, frozen=True, kw_only=True):
    detectors: tuple[str, ...] = ()
    rate: float = 0.002  # the share of clean records that is flagged


class OutlierSettings(Section, frozen=True, kw_only=True):
    topic: str | None = None
    cleaned_topic: str | None = None
