"""The channels of a category field: its mix, unseen values, and one value crowding out the rest."""

import msgspec
import numpy as np

from monitor.core.arrays import Floats, Ints, Keys, Words, kernel
from monitor.core.drift.channels import Channel
from monitor.core.drift.tokens import Tokens
from monitor.core.keys import among

MOST_TRACKED = 12  # values whose shares are channels of their own
OPEN = 0.05  # where more of the values than this are new anyway, new ones are no news


class Category(msgspec.Struct):
    tokens: Tokens
    tracked: Keys
    names: list[str]  # of the tracked values, commonest first
    fleeting: Keys  # sorted; seen in only one window of the baseline
    settled: bool  # its values are nearly all known
    welcoming: bool  # a new value is a new segment, and no drift

    @classmethod
    def of(
        cls, keys: Keys, words: Words, window: Ints, hidden: bool, welcoming: bool
    ) -> "Category":
        keys, words, window = keys[keys != 0], words[keys != 0], window[keys != 0]
        values, first, counts = np.unique(keys, return_index=True, return_counts=True)
        last = len(keys) - 1 - np.unique(keys[::-1], return_index=True)[1]
        once = (window[first] == window[last]) if window[0] != window[-1] else counts == 1
        top = np.argsort(-counts, kind="stable")[:MOST_TRACKED]
        if len(values) > MOST_TRACKED:
            top = top[counts[top] >= 5]
        names = [f"value {i + 1}" if hidden else words[first[t]] for i, t in enumerate(top)]
        settled = bool(counts[once].sum() <= OPEN * len(keys))
        return cls(Tokens.of(keys, len(keys)), values[top], names, values[once], settled, welcoming)

    @property
    def closed(self) -> bool:
        return self.settled and not self.welcoming

    @property
    def crowded(self) -> bool:
        return len(self.tokens.known) > len(self.tracked)

    def channels(self, name: str) -> list[Channel]:
        extra = ["unseen"] * self.closed + ["dominance"] * self.crowded
        return [
            *(Channel(name, "share", value, share=True) for value in self.names),
            *(Channel(name, change, share=True, rises=True) for change in extra),
        ]

    def measure(self, keys: Keys, own: bool, remember: bool) -> Floats:
        """`own` rows are those that it was made from: they meet the other windows' values only."""
        keys = np.ascontiguousarray(keys)
        values, rest = _shares(keys, self.tracked, self.closed + self.crowded)
        if not len(rest) and not self.crowded:
            return values
        others = keys[rest]
        if self.closed:
            unseen = among(self.fleeting, others) if own else ~among(self.tokens.known, others)
            values[rest, len(self.tracked)] = unseen
        if self.crowded:
            rising = self.tokens.rising(others, int(np.count_nonzero(keys)), remember)
            if len(rising):
                rising = rising[among(self.tokens.known, rising)] if self.welcoming else rising
                values[rest, -1] = among(rising, others)
        return values


@kernel
def _shares(keys: Keys, tracked: Keys, spare: int) -> tuple[Floats, Ints]:
    """A column for each tracked value and some to spare, and the rows that have another value."""
    values, rest = np.zeros((len(keys), len(tracked) + spare)), np.zeros(len(keys), np.bool_)
    for i, key in enumerate(keys):
        found = False
        for k in range(len(tracked)):
            values[i, k] = key == tracked[k]
            found |= key == tracked[k]
        rest[i] = key != 0 and not found
        for k in range(values.shape[1] if key == 0 else 0):
            values[i, k] = np.nan
    return values, np.flatnonzero(rest)
