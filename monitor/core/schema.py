"""The fields that a stream watches."""

import math

import msgspec

TEXT_CELLS = 30  # a text takes about the room of this many numbers


class Field(msgspec.Struct, frozen=True):
    name: str
    scored: bool = True  # False for a model's output and label: they drift, but are not novel
    sensitive: bool = False  # its values may appear nowhere
    low: float = -math.inf  # the declared range
    high: float = math.inf
    width: int = 1  # a vector's length


class Schema(msgspec.Struct, frozen=True):
    """`numbers` and `categories` are in the order of the columns of `Rows`."""

    numbers: tuple[Field, ...] = ()
    categories: tuple[Field, ...] = ()  # booleans too
    texts: tuple[Field, ...] = ()
    vectors: tuple[Field, ...] = ()
    skipped: dict[str, str] = {}  # name to reason, such as "identifier" or "counter"
    segment: int | None = None  # which of the categories names the segment

    @property
    def watched(self) -> tuple[Field, ...]:
        return self.numbers + self.categories + self.texts + self.vectors

    def rows_in(self, cells: int, least: int, most: int) -> int:
        """How many rows fit in a budget of values, so that wide streams keep fewer."""
        width = sum(field.width for field in self.watched) + TEXT_CELLS * len(self.texts)
        return max(least, min(most, cells // max(width, 1)))
