"""The fields that a stream watches."""

import math
from functools import cached_property

import msgspec
import numpy as np

from monitor.config.health import Task
from monitor.core.arrays import Ints

TEXT_CELLS = 30  # a text takes about the room of this many numbers


class Field(msgspec.Struct, frozen=True):
    name: str
    scored: bool = True  # False for a model's output and label: they drift, but are not novel
    sensitive: bool = False  # its values may appear nowhere
    low: float = -math.inf  # the declared range
    high: float = math.inf
    width: int = 1  # a vector's length


class Schema(msgspec.Struct, frozen=True, dict=True):
    """`numbers` and `categories` are in the order of the columns of `Rows`."""

    numbers: tuple[Field, ...] = ()
    categories: tuple[Field, ...] = ()  # booleans too
    texts: tuple[Field, ...] = ()
    vectors: tuple[Field, ...] = ()
    skipped: dict[str, str] = {}  # name to reason, such as "identifier" or "counter"
    segment: int | None = None  # which of the categories names the segment
    task: Task | None = None  # what the model predicts, if there is one
    ordered: bool = False  # whether rows carry the running levels of their numbers

    @property
    def groups(self) -> tuple[tuple[Field, ...], ...]:
        return self.numbers, self.categories, self.texts, self.vectors

    @property
    def watched(self) -> tuple[Field, ...]:
        return self.numbers + self.categories + self.texts + self.vectors

    @cached_property
    def places(self) -> dict[str, int]:
        """Each field's place among those of its own type."""
        return {field.name: j for group in self.groups for j, field in enumerate(group)}

    @cached_property
    def sensitive(self) -> frozenset[str]:
        return frozenset(field.name for field in self.watched if field.sensitive)

    def inventory(self) -> dict[str, list[str]]:
        """What is watched as what, and what is left out and why, for people to read."""
        titles = ("numbers", "categories", "text", "vectors")
        watched = {t: [f.name for f in group] for t, group in zip(titles, self.groups, strict=True)}
        return watched | {"left out": [f"{name} ({why})" for name, why in self.skipped.items()]}

    def numbers_in(self, new: "Schema") -> Ints:
        """Where each number of another schema is in this one, or -1."""
        places = {field.name: j for j, field in enumerate(self.numbers)}
        return np.array([places.get(field.name, -1) for field in new.numbers], np.int64)

    def rows_in(self, cells: int, least: int, most: int) -> int:
        """How many rows fit in a budget of values, so that wide streams keep fewer."""
        width = sum(field.width for field in self.watched) + TEXT_CELLS * len(self.texts)
        return max(least, min(most, cells // max(width, 1)))
