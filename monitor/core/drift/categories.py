"""The channels of a category field: its mix, unseen values, and one value crowding out the rest."""

import msgspec
import numpy as np

from monitor.core.arrays import Floats, Ints, Keys, Words
from monitor.core.drift.channels import Channel
from monitor.core.drift.tokens import Tokens, find

MOST_TRACKED = 12  # values whose shares are channels of their own
OPEN = 0.05  # where more of the values than this are new anyway, new ones are no news


class Category(msgspec.Struct):
    tokens: Tokens
    tracked: Keys
    names: list[str]  # of the tracked values, commonest first
    fleeting: Keys  # sorted; seen in only one window of the baseline
    settled: bool  # its values are nearly all known
    welcoming: bool = False  # a new value is a new segment, and no drift

    @classmethod
    def of(cls, keys: Keys, words: Words, window: Ints, hidden: bool) -> "Category":
        keys, words, window = keys[keys != 0], words[keys != 0], window[keys != 0]
        values, first, counts = np.unique(keys, return_index=True, return_counts=True)
        last = len(keys) - 1 - np.unique(keys[::-1], return_index=True)[1]
        once = (window[first] == window[last]) if window[0] != window[-1] else counts == 1
        top = np.argsort(-counts, kind="stable")[:MOST_TRACKED]
        if len(values) > MOST_TRACKED:
            top = top[counts[top] >= 5]
        names = [f"value {i + 1}" if hidden else words[first[t]] for i, t in enumerate(top)]
        closed = bool(counts[once].sum() <= OPEN * len(keys))
        return cls(Tokens.of(keys, len(keys)), values[top], names, values[once], closed)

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
        tracked = keys[:, None] == self.tracked
        columns = [tracked]
        if self.closed:
            unseen = find(self.fleeting, keys)[1] if own else ~find(self.tokens.known, keys)[1]
            columns.append(unseen[:, None])
        if self.crowded:
            rest = keys[(keys != 0) & ~tracked.any(axis=1)]
            rising = self.tokens.rising(rest, int(np.count_nonzero(keys)), remember)
            rising = rising[find(self.tokens.known, rising)[1]] if self.welcoming else rising
            columns.append(find(rising, keys)[1][:, None])
        values = np.hstack(columns).astype(np.float64)
        values[keys == 0] = np.nan
        return values
