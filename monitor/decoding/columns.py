"""Objects to one flat frame, with dotted names for nested fields."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import chain, repeat
from types import NoneType
from typing import Any

import numpy as np
import polars as pl

from monitor.config.stream import StreamSettings
from monitor.decoding.rejects import DEEPEST, LONGEST_NAME, LONGEST_VECTOR, MOST_FIELDS, Rejected
from monitor.decoding.series import is_vector, safe_name, series

Record = dict[str, Any]

NOTHING: Record = {}
RARE = 0.01  # the share of a batch's records below which a name is rare
MOST_RARE = 1000  # rare names in a batch; with more, they are data, such as a map by user

log = logging.getLogger(__name__)


def named_fields(settings: StreamSettings) -> list[str]:
    """The fields that the settings rely on."""
    s = settings
    roles = (s.time, s.segment, s.id, s.prediction, s.label, s.model_version, s.target)
    return [name for name in (*roles, *s.features, *s.fields) if name]


class Columns:
    """Gathers the values of one batch, a field at a time, and holds each record to the limits.

    A field whose value is null counts as absent.
    """

    def __init__(self, height: int, settings: StreamSettings) -> None:
        self.rejected: dict[int, str] = {}
        self._height, self._ignored, self._named = height, settings.ignore, named_fields(settings)
        self._values: dict[str, list[Any]] = {}
        self._kinds: dict[str, set[type]] = {}
        self._widths = np.zeros(height, np.int64)  # each record's fields so far
        self._room = MOST_RARE

    def attempt(self, read: Callable[[int], Record], row: int) -> Record:
        """The row's object, which is empty if `read` rejects it."""
        try:
            return read(row)
        except Rejected as rejection:
            self.rejected[row] = rejection.reason
            return NOTHING

    def add_records(self, read: Callable[[int], Record]) -> None:
        self._add_objects("", [self.attempt(read, row) for row in range(self._height)], 1)

    def add_others(self, others: list[Record], usual: int) -> None:
        """What records hold besides their `usual` fields, which then come through `add`."""
        self._widths += usual
        if any(others):
            self._add_objects("", others, 1)

    def add(
        self, name: str, values: list[Any], kinds: set[type] | None = None, depth: int = 1
    ) -> None:
        """`kinds` are the types that the values may have, where the parser knows."""
        kinds = (kinds or set(map(type, values))) - {NoneType}
        if kinds & {dict, list} and self._is_unwanted(name):
            return
        if len(name) > LONGEST_NAME or depth > DEEPEST:
            present = [row for row, value in enumerate(values) if value is not None]
            self._reject(present, "too_deep" if depth > DEEPEST else "name_too_long")
            return
        if dict in kinds:
            objects = [value if type(value) is dict else NOTHING for value in values]
            self._add_objects(f"{name}.", objects, depth + 1)
            kinds.remove(dict)
            values = [None if type(value) is dict else value for value in values] if kinds else []
        if list in kinds:
            long = (r for r, v in enumerate(values) if type(v) is list and len(v) > LONGEST_VECTOR)
            self._reject([row for row in long if is_vector(values[row])], "vector_too_long")
        if kinds:
            self._store(safe_name(name), values, kinds)

    def frame(self) -> pl.DataFrame:
        """A rejected record is a row of nulls."""
        for values in self._values.values():
            for row in self.rejected:
                values[row] = None
        columns = (series(name, self._values[name], kinds) for name, kinds in self._kinds.items())
        return pl.DataFrame([column for column in columns if column.null_count() < self._height])

    def _add_objects(self, prefix: str, objects: list[Record], depth: int) -> None:
        self._widths += np.fromiter(map(len, objects), np.int64, self._height)
        self._reject(np.flatnonzero(self._widths > MOST_FIELDS).tolist(), "too_many_fields")
        for row in self.rejected:
            objects[row] = NOTHING
        for key in self._keys(prefix, objects):
            self.add(prefix + key, list(map(dict.get, objects, repeat(key))), depth=depth)

    def _keys(self, prefix: str, objects: list[Record]) -> Iterable[str]:
        counts = Counter(chain.from_iterable(objects))
        rare = {key for key, count in counts.items() if count < RARE * self._height}
        if len(counts) > MOST_FIELDS:  # in a small batch, even one record is not under 1%
            rare |= {key for key, count in counts.items() if 2 * count <= self._height}
        if len(rare) <= self._room:
            self._room -= len(rare)
            return counts
        _warn_of_map(prefix.removesuffix("."))
        return [key for key in counts if key not in rare or prefix + key in self._named]

    def _store(self, name: str, values: list[Any], kinds: set[type]) -> None:
        if name in self._values:  # {"a.b": 1} in one record, and {"a": {"b": 1}} in another
            pairs = zip(self._values[name], values, strict=True)
            values, kinds = [b if a is None else a for a, b in pairs], kinds | self._kinds[name]
        self._values[name], self._kinds[name] = values, kinds

    def _is_unwanted(self, name: str) -> bool:
        """An ignored object or list is not even read, so `ignore` is a way round every limit."""
        holds_named = any(f"{field}.".startswith(f"{name}.") for field in self._named)
        return name in self._ignored and not holds_named

    def _reject(self, rows: list[int], reason: str) -> None:
        self.rejected = dict.fromkeys(rows, reason) | self.rejected


@lru_cache(maxsize=100)  # says it once
def _warn_of_map(name: str) -> None:
    where = f"the field {name!r}" if name else "the records"
    log.warning("ever-new keys in %s; the rare ones are left out", where)
