"""Looks keys up in a sorted array of them."""

import numpy as np

from monitor.core.arrays import Ints, Keys, Mask, kernel


def places(known: Keys, keys: Keys) -> Ints:
    """Where each key is among the sorted `known`; one past the end if it is not."""
    return _search(known, np.ascontiguousarray(keys))


def among(known: Keys, keys: Keys) -> Mask:
    return places(known, keys) < len(known)


@kernel
def _search(known: Keys, keys: Keys) -> Ints:
    """All the searches halve together: one at a time, the processor guesses wrong too often."""
    at, span = np.zeros(len(keys), np.uint64), len(known)
    while span > 1:
        half = np.uint64(span // 2)
        for i in range(len(keys)):
            at[i] += half * np.uint64(known[at[i] + half] <= keys[i])
        span -= span // 2
    for i in range(len(keys) if len(known) else 0):
        at[i] = at[i] if known[at[i]] == keys[i] else np.uint64(len(known))
    return at.view(np.int64)
