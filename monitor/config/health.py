"""Where a model's late labels come from."""

from monitor.config.values import Duration, Section


class LabelSettings(Section, frozen=True, kw_only=True):
    topic: str | None = None
    retention: Duration = Duration.parse("30d")
