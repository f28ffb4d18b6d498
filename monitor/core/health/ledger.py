"""Recent windows of predictions, to which labels are added whenever they come."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from monitor.core.arrays import Floats
from monitor.core.health.tally import Pairs, Table

RECENT = 200  # cohorts that are never merged or dropped
MOST_COHORTS = 800


class Window(NamedTuple):
    """A window that has just closed."""

    end: float  # epoch seconds or, in a file without times, the last record's place
    time: float  # the local time of its middle, or NaN
    judging: bool  # False in the stream's warm-up
    frozen: bool  # another incident is open, so it must teach nothing


class Cohort(msgspec.Struct, array_like=True):
    """The predictions of one window, or of neighbouring ones in a long wait for labels."""

    first: int  # the numbers of its windows
    last: int
    start: float
    window: Window
    table: Table

    @property
    def complete(self) -> bool:
        return self.table.labelled >= self.table.predictions


class Ledger(msgspec.Struct):
    cohorts: list[Cohort] = []
    ahead: Table = Table()  # labels that came before their window closed

    def enter(self, cohort: Cohort) -> None:
        cohort.table, self.ahead = cohort.table + self.ahead, Table()
        self.cohorts.append(cohort)

    def after(self, number: int) -> Sequence[Cohort]:
        return self.cohorts[bisect_right(self.cohorts, number, key=lambda each: each.first) :]

    def until(self, number: int) -> Sequence[Cohort]:
        return self.cohorts[: bisect_right(self.cohorts, number, key=lambda each: each.first)]

    def add(self, pairs: Pairs, weight: Floats, at: Floats) -> None:
        """Credit labels to the windows of their predictions, where those are still kept."""
        starts, ends = np.array([(each.start, each.window.end) for each in self.cohorts]).T
        place = np.searchsorted(starts, at, side="right") - 1
        place = np.where(at >= ends[-1], len(ends), np.where(at < ends[place], place, -1))
        places, group = np.unique(place, return_inverse=True)
        for place, table in zip(places.tolist(), pairs.tables(weight, group), strict=True):
            if place == len(ends):
                self.ahead += table
            elif place >= 0:
                self.cohorts[place].table += table

    def trim(self, judged: int, oldest: float) -> None:
        """Drop the cohorts that no label can still change, and merge some if too many are left."""
        cohorts = self.cohorts
        while len(cohorts) > RECENT:
            done = cohorts[0].complete and cohorts[RECENT].last <= judged
            if not done and cohorts[0].window.end >= oldest:
                break
            del cohorts[0]
        if len(cohorts) > MOST_COHORTS:
            i = min(
                range(len(cohorts) - RECENT), key=lambda i: cohorts[i + 1].last - cohorts[i].first
            )
            a, b = cohorts[i : i + 2]
            window = b.window._replace(frozen=a.window.frozen or b.window.frozen)
            cohorts[i : i + 2] = [Cohort(a.first, b.last, a.start, window, a.table + b.table)]
