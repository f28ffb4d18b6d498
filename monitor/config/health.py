"""What a stream's model predicts, and where its late labels come from."""

from typing import Annotated, Literal

import msgspec

from monitor.config.values import Duration, Section

Task = Literal["classes", "probability", "regression"]


class ModelSettings(Section, frozen=True, kw_only=True):
    task: Task | None = None  # inferred over the warm-up
    threshold: Annotated[float, msgspec.Meta(gt=0, lt=1)] = 0.5  # from here up, a positive call
    positive: str | int | bool | None = None  # the class that precision and recall are about
    second_opinion: Literal["adwin", "none"] = "adwin"  # on when the errors began to rise


class LabelSettings(Section, frozen=True, kw_only=True):
    topic: str | None = None
    retention: Duration = Duration.parse("30d")
