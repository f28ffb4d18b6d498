"""How a stream's records are scored, and where the strange ones go."""

import inspect
from typing import Annotated, Any, Literal

from msgspec import Meta

from monitor.config.values import Section
from monitor.errors import suggestion

DETECTORS = (
    *("zscore", "chebyshev", "tukey", "mad", "extremes"),
    *("half_space_trees", "isolation_forest", "pca", "plane", "dbscan", "kmeans", "neighbours"),
    *("mixture", "fringe", "categories", "cook", "smoothed", "hourly"),
)
ONE_VIEW = ("plane", "fringe")  # blind to a spike in any other direction
RIVER = "river."  # before the name of a class in river.anomaly

Treatment = Literal["flag", "cap", "winsorise", "missing", "weight", "quarantine"]


class NoveltySettings(Section, frozen=True, kw_only=True):
    # A detector that a stream has nothing for, such as `cook` without a target, stays out.
    detectors: tuple[str, ...] = (
        *(
            "mixture",
            "neighbours",
            "plane",
            "fringe",
            "zscore",
            "categories",
            "cook",
            "smoothed",
            "hourly",
        ),
    )
    flag: Literal["rate", "classic"] = "rate"  # classic: by each method's own cut-off
    rate: Annotated[float, Meta(gt=0, le=0.2)] = 0.002  # the share of clean records flagged
    contamination: Annotated[float, Meta(ge=0, le=0.25)] = 0.05  # of the baseline, presumed bad
    eps: Annotated[float, Meta(gt=0)] | None = None  # dbscan; the k-distance elbow
    min_samples: Annotated[int, Meta(ge=2)] | None = None  # dbscan; dimensions + 1
    clusters: Annotated[int, Meta(ge=1, le=256)] = 8  # kmeans
    cook: Literal["3x_mean", "4/n"] = "3x_mean"
    river: dict[str, dict[str, Any]] = {}  # a River class to its arguments

    def __post_init__(self) -> None:
        for name in self.detectors:
            if name.startswith(RIVER):
                kind = name.removeprefix(RIVER)
                river_detector(kind, self.river.get(kind, {}))
            elif name not in DETECTORS:
                raise ValueError(f"there is no detector {name!r}; {suggestion(name, DETECTORS)}")
        if (partial := {*self.detectors} & {*ONE_VIEW}) and "zscore" not in self.detectors:
            raise ValueError(f"{min(partial)} looks only one way; add zscore to detectors")
        for kind in self.river:
            if RIVER + kind not in self.detectors:
                raise ValueError(f"river has options for {kind}; add {RIVER}{kind} to detectors")


class OutlierSettings(Section, frozen=True, kw_only=True):
    topic: str | None = None  # gets each flagged record, with the reasons
    cleaned_topic: str | None = None  # gets every record, the flagged ones treated
    treatment: Treatment = "flag"
    deviations: Annotated[float, Meta(gt=0)] = 3.0  # where `cap` cuts
    tail: Annotated[float, Meta(gt=0, lt=0.5)] = 0.01  # of each side, where `winsorise` cuts

    def __post_init__(self) -> None:
        if self.cleaned_topic and self.treatment == "quarantine" and not self.topic:
            raise ValueError("quarantined records would be lost; set `topic` to receive them")
        if self.topic and self.topic == self.cleaned_topic:
            raise ValueError("`topic` and `cleaned_topic` must differ")


def river_detector(kind: str, options: dict[str, Any]) -> Any:
    """A new, seeded detector of River's."""
    from river import anomaly

    kinds = [name for name in anomaly.__all__ if not name.endswith("Filter")]
    if kind not in kinds:
        raise ValueError(f"River has no detector {kind!r}; {suggestion(kind, kinds)}")
    build = getattr(anomaly, kind)
    seed = {"seed": 0} if "seed" in inspect.signature(build).parameters else {}
    try:
        return build(**seed | options)
    except TypeError as error:
        raise ValueError(f"River refuses the options for {kind}: {error}") from None
