"""The detectors. A new one is a file here, an entry in `Fitted`, and its name in the settings."""

from dataclasses import replace
from typing import get_args

from monitor.config.novelty import RIVER
from monitor.core.novelty.detectors.base import Training
from monitor.core.novelty.detectors.categories import Categories
from monitor.core.novelty.detectors.cook import Cook
from monitor.core.novelty.detectors.dbscan import Dbscan
from monitor.core.novelty.detectors.fences import (
    Chebyshev,
    Extremes,
    MedianDeviation,
    Tukey,
    ZScore,
)
from monitor.core.novelty.detectors.fringe import Fringe
from monitor.core.novelty.detectors.half_space_trees import HalfSpaceTrees
from monitor.core.novelty.detectors.hourly import Hourly
from monitor.core.novelty.detectors.isolation_forest import IsolationForest
from monitor.core.novelty.detectors.kmeans import KMeans
from monitor.core.novelty.detectors.mixture import Mixture
from monitor.core.novelty.detectors.neighbours import Neighbours
from monitor.core.novelty.detectors.pca import Pca, Plane
from monitor.core.novelty.detectors.river import River
from monitor.core.novelty.detectors.smoothed import Smoothed

Fitted = (
    ZScore
    | Chebyshev
    | Tukey
    | MedianDeviation
    | Extremes
    | HalfSpaceTrees
    | IsolationForest
    | Pca
    | Plane
    | Fringe
    | Dbscan
    | KMeans
    | Neighbours
    | Mixture
    | Categories
    | Cook
    | Smoothed
    | Hourly
    | River
)
KINDS: dict[str, type[Fitted]] = {kind.__struct_config__.tag: kind for kind in get_args(Fitted)}


def applies(name: str, training: Training) -> bool:
    return _kind(name).applies(training)


def fit(name: str, training: Training) -> Fitted:
    return _kind(name).fit(replace(training, name=name))


def _kind(name: str) -> type[Fitted]:
    return River if name.startswith(RIVER) else KINDS[name]
