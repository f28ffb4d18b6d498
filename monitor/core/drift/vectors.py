"""The channels of an embedding: its direction and its length.

Earlier windows suggest where the mean is heading, and each new window is measured along that
direction alone. Since the window had no say in the direction, its reading is honest noise until
the mean really moves, and hundreds of dimensions cost the false-alarm budget one channel.
"""

import msgspec
import numpy as np

from monitor.core.arrays import Floats
from monitor.core.drift.channels import Channel
from monitor.core.drift.numbers import Ruler, reference

AXES = 32  # leading principal components that are scaled down to the size of the rest
FIT_ROWS = 1000
MEMORY = (8, 4000)  # the heading looks back over this many windows, or records if that is more
CENTRE_MEMORY = 200_000  # records, after which the centre stands still


class Vector(msgspec.Struct):
    scale: Floats
    axes: Floats
    shrink: Floats  # of each axis
    ruler: Ruler
    reference: Floats  # lengths
    centre: Floats
    heading: Floats
    records: float = 0.0  # behind the centre

    @classmethod
    def of(cls, vectors: Floats) -> "Vector":
        vectors = vectors[~np.isnan(vectors[:, 0])]
        scale = np.maximum(vectors.std(axis=0), 1e-6 * np.abs(vectors).max() + 1e-30)
        centred = ((vectors - vectors.mean(axis=0)) / scale)[:: 1 + len(vectors) // FIT_ROWS]
        _, sizes, axes = np.linalg.svd(centred, full_matrices=False)
        # Noise alone stretches the leading axes this far (Marchenko and Pastur).
        chance = np.sqrt(len(centred)) + np.sqrt(centred.shape[1])
        shrink = 1 - np.minimum(np.sqrt(len(centred)) / np.maximum(sizes, 1e-9), 1)
        shrink = (shrink * (sizes > chance))[:AXES]
        length = np.linalg.norm(vectors, axis=1).astype(np.float64)
        zero = np.zeros(len(scale))
        ruler = Ruler.of(_rounded(length))
        return cls(scale, axes[:AXES], shrink, ruler, reference(length), zero, zero)

    def channels(self, name: str) -> list[Channel]:
        return [Channel(name, "direction", unit=1.0, rises=True), Channel(name, "norm", unit=1.0)]

    def measure(self, vectors: Floats, remember: bool, calm: bool) -> Floats:
        length = np.linalg.norm(vectors, axis=1).astype(np.float64)
        along = np.full(len(vectors), np.nan)
        known = vectors[~np.isnan(length)]
        if self.heading.any():
            toward = self._whitened(self.heading / np.linalg.norm(self.heading)) / self.scale
            along = vectors @ toward.astype(np.float32) - self.centre @ toward
        if remember and len(known):
            self._follow(known.mean(axis=0, dtype=np.float64), len(known), calm)
        return np.column_stack([np.clip(along, -6, 6), self.ruler.score(_rounded(length))])

    def _follow(self, mean: Floats, n: int, calm: bool) -> None:
        if self.records:
            weight = min(1 / MEMORY[0], n / MEMORY[1])
            step = self._whitened((mean - self.centre) / self.scale)
            self.heading = (1 - weight) * self.heading + weight * step
        if calm and self.records < CENTRE_MEMORY:
            self.records += n
            self.centre = self.centre + (mean - self.centre) * n / self.records

    def _whitened(self, vector: Floats) -> Floats:
        result: Floats = vector - (self.axes @ vector * self.shrink) @ self.axes
        return result


def _rounded(length: Floats) -> Floats:
    """To three digits or so: normalised vectors differ in length by rounding only."""
    mantissa, exponent = np.frexp(length)
    result: Floats = np.ldexp(np.round(mantissa * 512) / 512, exponent)
    return result
