"""When an incident asks for a new model."""

from monitor.config.values import Section


class RetrainSettings(Section, frozen=True, kw_only=True):
    dry_run: bool = False
