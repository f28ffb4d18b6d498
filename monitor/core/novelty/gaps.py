"""Fills missing numbers with likely ones, so that a gap alone never makes a record strange."""

import msgspec
import numpy as np

from monitor.core.arrays import Floats, Ints, Mask, kernel
from monitor.core.novelty.kernels import single

DONORS = 32
PARTNERS = 4  # correlated fields that correct a donor's value
RIDGE = 1e-3
ROWS = 1024


class Gaps(msgspec.Struct, frozen=True):
    """A gap takes its value from the most similar donor, a record of the baseline, and is then
    moved by how the record differs from that donor in the most correlated fields."""

    donors: Floats
    partners: Ints  # for each field
    slopes: Floats  # on each partner

    @classmethod
    def fit(cls, z: Floats) -> "Gaps":
        rng, p = np.random.default_rng(0), z.shape[1]
        z = z[rng.permutation(len(z))[:ROWS]]
        known = np.isfinite(z)
        # A donor's own gaps take other records' values: the centre may be where nothing lies.
        spares = np.take_along_axis(z, np.argsort(~known, axis=0, kind="stable")[:DONORS], axis=0)
        complete = np.argsort(-known.sum(axis=1), kind="stable")[:DONORS]
        donors = np.clip(np.nan_to_num(np.where(known[complete], z[complete], spares)), -3, 3)

        x = np.clip(np.nan_to_num(z), -4, 4)
        x = (x - x.sum(axis=0) / np.maximum(known.sum(axis=0), 1)) * known
        pairs = single(known).T @ single(known)
        covariance = x.T @ x / np.maximum(pairs, len(x) / 4)
        strength = np.abs(covariance) / np.sqrt(np.diag(covariance) + RIDGE)
        np.fill_diagonal(strength, -1)
        partners = np.argsort(-strength)[:, : min(PARTNERS, max(p - 1, 0))]
        among = covariance[partners[:, :, None], partners[:, None, :]]
        towards = np.take_along_axis(covariance, partners, axis=1)[..., None]
        # Covariances taken over different pairs need not be positive definite.
        sizes, axes = np.linalg.eigh(among)
        slopes = axes @ (axes.mT @ towards / (np.abs(sizes[..., None]) + RIDGE))
        return cls(single(donors), np.ascontiguousarray(partners), single(slopes[..., 0]))

    def fill(self, x: Floats, missing: Mask) -> None:
        """In place. `x` must hold 0 in the gaps."""
        if len(rows := np.flatnonzero(missing.any(axis=0))):
            _fill(x, missing, rows, single(self.donors.T), self.partners, self.slopes)


@kernel
def _fill(
    x: Floats, missing: Mask, rows: Ints, donors: Floats, partners: Ints, slopes: Floats
) -> None:
    p, count = donors.shape
    squares = np.empty(count, x.dtype)
    for i in rows:
        squares[:] = 0
        for j in range(p):
            if not missing[j, i]:
                value = x[j, i]
                for d in range(count):
                    squares[d] += (value - donors[j, d]) * (value - donors[j, d])
        donor = 0
        for d in range(count):
            donor = d if squares[d] < squares[donor] else donor
        for j in range(p):
            if missing[j, i]:
                x[j, i] = donors[j, donor]
                for k, other in enumerate(partners[j]):
                    if not missing[other, i]:
                        x[j, i] += slopes[j, k] * (x[other, i] - donors[other, donor])
