"""Finds the values, among very many, that have lately become common: a merchant, a word."""

import msgspec
import numpy as np

from monitor.core.arrays import Floats, Keys, kernel
from monitor.core.keys import places

MOST_KNOWN = 20_000
MEMORY = 1000  # records that "lately" reaches back over
SURPRISE = 22.0  # log likelihood ratio; chance gives it about once in 10^10 tries
LEAST_RISE = (2.0, 0.01)  # a value must be this many times as common, and gain this share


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
        return self._counts_of(keys) / self.records

    def rising(self, keys: Keys, records: int, remember: bool) -> Keys:
        """Add a window's keys, and return those that are now far too common, sorted."""
        fade = max(0.0, 1 - records / MEMORY)
        pool, counts = _added(self.lately, self.lately_counts * fade, np.sort(keys))
        n = self.lately_records * fade + records
        if remember:
            self.lately_records = n
            self.lately, self.lately_counts = (pool, counts) if fade else (pool[:0], counts[:0])
        return _risen(pool, counts, n, self._counts_of(pool), float(self.records))

    def _counts_of(self, keys: Keys) -> Floats:
        return np.append(self.counts, 0)[places(self.known, keys)]


@kernel
def _added(pool: Keys, counts: Floats, keys: Keys) -> tuple[Keys, Floats]:
    """Merge sorted keys into a sorted pool, dropping what has faded away."""
    merged, totals = np.empty(len(pool) + len(keys), np.uint64), np.zeros(len(pool) + len(keys))
    i = k = size = 0
    while i < len(pool) or k < len(keys):
        if k == len(keys) or (i < len(pool) and pool[i] <= keys[k]):
            key, count, i = pool[i], counts[i], i + 1
        else:
            key, count, k = keys[k], 1.0, k + 1
        if count >= 0.3:
            size += size == 0 or merged[size - 1] != key
            merged[size - 1] = key
            totals[size - 1] += count
    return merged[:size], totals[:size]


@kernel
def _risen(pool: Keys, counts: Floats, n: float, usual: Floats, records: float) -> Keys:
    risen = np.zeros(len(pool), np.bool_)
    for i, count in enumerate(counts):
        if count >= max(5.0, LEAST_RISE[1] * n):
            before = 1.0 + usual[i]
            share = (count + before) / (n + records)  # if nothing had changed
            surprise = count * np.log(count / (share * n)) + before * np.log(
                before / (share * records)
            )
            least = max(LEAST_RISE[0] * before, before + LEAST_RISE[1] * records) / records
            risen[i] = surprise > SURPRISE and count / n > least
    return pool[risen]
