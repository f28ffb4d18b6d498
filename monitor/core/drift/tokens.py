"""Finds the values, among very many, that have lately become common: a merchant, a word."""

import msgspec
import numpy as np

from monitor.core.arrays import Floats, Keys, Mask

MOST_KNOWN = 20_000
MEMORY = 1000  # records that "lately" reaches back over
SURPRISE = 22.0  # log likelihood ratio; chance gives it about once in 10^10 tries
LEAST_RISE = (2.0, 0.01)  # a value must be this many times as common, and gain this share


def find(known: Keys, keys: Keys) -> tuple[Floats, Mask]:
    """Where each key is among the sorted known ones, and whether it is there at all."""
    if not len(known):
        return np.zeros(keys.shape, int), np.zeros(keys.shape, bool)
    places = np.minimum(np.searchsorted(known, keys), len(known) - 1)
    return places, known[places] == keys


class Tokens(msgspec.Struct):
    known: Keys  # sorted
    counts: Floats  # records of the baseline that held each
    records: float
    lately: Keys = msgspec.field(default_factory=lambda: np.empty(0, np.uint64))
    lately_counts: Floats = msgspec.field(default_factory=lambda: np.empty(0))
    lately_records: float = 0.0

    @classmethod
    def of(cls, keys: Keys, records: int) -> "Tokens":
        known, counts = np.unique(keys, return_counts=True)
        kept = np.sort(np.argsort(-counts, kind="stable")[:MOST_KNOWN])
        return cls(known[kept], counts[kept].astype(np.float32), records)

    def shares(self, keys: Keys) -> Floats:
        places, found = find(self.known, keys)
        return (
            np.where(found, self.counts[places], 0) / self.records if found.any() else found * 0.0
        )

    def rising(self, keys: Keys, records: int, remember: bool) -> Keys:
        """Add a window's keys, and return those that are now far too common, sorted."""
        fade = max(0.0, 1 - records / MEMORY)
        pool, which = np.unique(np.concatenate([self.lately, keys]), return_inverse=True)
        counts = np.bincount(which, np.concatenate([self.lately_counts * fade, np.ones(len(keys))]))
        n = self.lately_records * fade + records
        if remember:
            kept = counts > 0.5 if fade else np.zeros(len(pool), bool)
            self.lately, self.lately_counts, self.lately_records = pool[kept], counts[kept], n
        common = counts >= max(5, LEAST_RISE[1] * n)
        pool, counts = pool[common], counts[common]
        before = self.shares(pool) * self.records + 1
        share = (counts + before) / (n + self.records)  # if nothing had changed
        surprise = counts * np.log(counts / (share * n))
        surprise += before * np.log(before / (share * self.records))
        least = np.maximum(LEAST_RISE[0] * before, before + LEAST_RISE[1] * self.records)
        result: Keys = pool[(surprise > SURPRISE) & (counts / n > least / self.records)]
        return result
