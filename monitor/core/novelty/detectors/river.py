"""Any of River's anomaly detectors, by name. They take one record at a time, so they are slow."""

import inspect
from functools import cached_property
from typing import Any, Self

import numpy as np

from monitor.config.novelty import RIVER, river_detector
from monitor.core.arrays import Floats
from monitor.core.novelty.detectors.base import Box, Detector, Training
from monitor.core.novelty.space import Points

RECORDS = 512


class River(Detector, frozen=True, tag="river", dict=True):
    """Only the records are saved. River's object is taught from them again when it is needed."""

    name: str
    options: dict[str, Any]
    records: Floats

    @classmethod
    def fit(cls, training: Training) -> Self:
        name = training.name.removeprefix(RIVER)
        return cls(name, training.settings.river.get(name, {}), training.x[:RECORDS])

    def score(self, points: Points) -> Floats:
        scores = np.nan_to_num(self._raw(points.x), posinf=1e12, neginf=-1e12)
        low, spread = self._range
        # Several of them jump about inside the range that they have seen, and level off outside.
        within = np.log1p(np.maximum((scores - low) / spread, 0))
        score: Floats = within + Box.around(self.records).beyond(points.x)
        return score

    def _raw(self, x: Floats) -> Floats:
        """A detector of one value at a time, such as GaussianScorer, runs once for each field."""
        lines = self._inputs(x)
        if self._univariate:
            scores = (
                max(taught.score_one({}, line[j]) for j, taught in enumerate(self._taught))
                for line in lines
            )
        else:
            scores = (self._taught[0].score_one(line) for line in lines)
        return np.fromiter(scores, float, len(x))

    def _inputs(self, x: Floats) -> list[dict[int, float]]:
        if self.name == "HalfSpaceTrees":  # it alone needs values from 0 to 1
            x = (x - self.records.min(axis=0)) / (np.ptp(self.records, axis=0) + 1e-9)
        return [dict(enumerate(line)) for line in x.tolist()]

    @cached_property
    def _univariate(self) -> bool:
        learn = river_detector(self.name, self.options).learn_one
        return "y" in inspect.signature(learn).parameters

    @cached_property
    def _taught(self) -> list[Any]:
        count = self.records.shape[1] if self._univariate else 1
        detectors = [river_detector(self.name, self.options) for _ in range(count)]
        # A short baseline is repeated, since some score 0 until they have seen a few hundred.
        for line in self._inputs(np.resize(self.records, (RECORDS, self.records.shape[1]))):
            for j, detector in enumerate(detectors):
                detector.learn_one(*(({}, line[j]) if self._univariate else (line,)))
        return detectors

    @cached_property
    def _range(self) -> tuple[float, float]:
        scores = np.nan_to_num(self._raw(self.records[:128]), posinf=1e12, neginf=-1e12)
        return float(scores.min()), float(scores.std()) or 1.0
