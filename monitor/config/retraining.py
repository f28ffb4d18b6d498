"""When an incident asks for a new model."""

from typing import Annotated, Literal

import msgspec

from monitor.config.values import Duration, Section

# Every diagnosis but the two of a broken feed, whose data is not worth learning.
Reason = Literal[
    "new_pattern",
    "input_shift_performance_intact",
    "input_shift_performance_down",
    "concept_drift",
    "unknown",
]


class RetrainSettings(Section, frozen=True, kw_only=True):
    when: tuple[Reason, ...] = ("concept_drift", "input_shift_performance_down")
    after: Annotated[int, msgspec.Meta(ge=1)] = 3  # windows that the incident must have lasted
    cooldown: Duration = Duration.parse("1d")
    max_age: Duration | None = None
    dry_run: bool = False
