"""River's change detectors on a tracker's channels, for streams that choose one."""

from typing import Any

import msgspec
import numpy as np

from monitor.core.arrays import Floats, Mask

KEPT = 200  # windows that the detectors are rebuilt from


def _detector(name: str) -> Any:
    from river import drift

    if name == "kswin":
        return drift.KSWIN(alpha=1e-4, window_size=40, stat_size=15, seed=0)
    # They see one value a window, so ADWIN must look at every one.
    return drift.ADWIN(clock=1) if name == "adwin" else drift.PageHinkley(min_instances=10)


class RiverDetectors(msgspec.Struct, dict=True):
    """Only the inputs are saved. The live detectors are always those that these inputs make."""

    name: str
    scores: list[Floats] = []

    def update(self, scores: Floats) -> Mask:
        """Take each channel's standardised residual, and say which have just changed."""
        live = self.__dict__.get("live")
        if live is None or len(self.scores) >= 2 * KEPT:
            self.scores = self.scores[-KEPT:] if len(self.scores) >= 2 * KEPT else self.scores
            live = self.__dict__["live"] = [_detector(self.name) for _ in scores]
            for past in self.scores:
                _feed(live, past)
        self.scores.append(scores.astype(np.float32))
        return _feed(live, self.scores[-1])


def _feed(detectors: list[Any], scores: Floats) -> Mask:
    changed = np.zeros(len(scores), bool)
    for c in np.flatnonzero(np.isfinite(scores)):  # one NaN would blind a detector for good
        detectors[c].update(float(scores[c]))
        changed[c] = detectors[c].drift_detected
    return changed
