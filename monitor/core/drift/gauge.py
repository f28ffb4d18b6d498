"""Turns a window's rows into a value of every channel for every record."""

from collections.abc import Collection, Sequence
from functools import cached_property

import msgspec
import numpy as np
from msgspec.structs import replace

from monitor.core.arrays import Floats, Ints, Mask
from monitor.core.drift import numbers, weather
from monitor.core.drift.categories import Category
from monitor.core.drift.channels import Channel
from monitor.core.drift.numbers import Ruler
from monitor.core.drift.texts import Text
from monitor.core.drift.vectors import Vector
from monitor.core.keys import among
from monitor.core.rows import MISSING, Rows
from monitor.core.schema import Schema

LEAST_VALUES = 3
OFF_THE_RULER = 0.1  # the share of values at which a new normal needs a new ruler
TWINS = 0.9  # the least correlation at which a pair can be judged record by record
ANY_MEMORY = 1.3
LONG_MEMORY = 2.0  # records that are worth one: a correlation of a third between neighbours


class Gauge(msgspec.Struct, frozen=True, dict=True):
    """A field of the schema has no part here until it has had values to make one from."""

    schema: Schema
    rulers: dict[str, Ruler] = {}
    references: dict[str, Floats] = {}  # each number's baseline, in its own units
    categories: dict[str, Category] = {}
    texts: dict[str, Text] = {}
    vectors: dict[str, Vector] = {}
    pairs: list[tuple[str, str, float]] = []  # with a sign, if they are judged by their gap
    clumps: dict[str, float] = {}  # neighbouring records that are worth one independent record
    memories: dict[str, float] = {}  # likewise, but across windows too
    stormy: dict[str, bool] = {}  # whether a number's spread comes and goes

    def made(self, names: Collection[str], windows: Sequence[Rows], scaled: Floats) -> "Gauge":
        """With these fields' parts made anew, from windows and their numbers as judged."""
        rows, schema, new = Rows.join(windows), self.schema, self.of(self.schema, without=names)
        window = np.repeat(np.arange(len(windows)), [len(part) for part in windows])
        counts = zip(schema.watched, rows.present(schema).sum(axis=0), strict=True)
        names = {field.name for field, count in counts if count >= LEAST_VALUES} & {*names}
        new._make_numbers(names, rows, scaled, window)
        for j, field in enumerate(schema.categories):
            if field.name in names:
                keys, welcoming = rows.keys[:, j], j == schema.segment
                part = Category.of(keys, rows.words[:, j], window, field.sensitive, welcoming)
                commonest = keys[:, None] == part.tokens.known[part.tokens.counts.argmax()]
                new.categories[field.name] = part
                new.clumps[field.name] = float(numbers.clumps(commonest * 1.0, window)[0])
        for j, field in enumerate(schema.texts):
            if field.name in names:
                new.texts[field.name] = Text.of(rows.texts[:, j])
        for field, block in zip(schema.vectors, rows.blocks(schema), strict=True):
            if field.name in names:
                new.vectors[field.name] = Vector.of(block)
        return new

    def _make_numbers(self, names: set[str], rows: Rows, scaled: Floats, window: Ints) -> None:
        fields, scores = self.schema.numbers, np.full(scaled.shape, np.nan)
        size = len(rows) / (window[-1] + 1)  # of the average window
        for j, name in enumerate(field.name for field in fields):
            known = ~np.isnan(scaled[:, j])
            if name in names and known.any():
                self.rulers[name] = Ruler.of(scaled[known, j])
                self.references[name] = numbers.reference(rows.numbers[known, j])
            if name in self.rulers:
                scores[:, j] = self.rulers[name].score(scaled[:, j])
        clumps, memories = numbers.clumps(scores, window), numbers.clumps(scores, window * 0)
        habits = zip(fields, clumps, memories, weather.stormy(scores, window), strict=True)
        for field, clump, memory, stormy in habits:
            if field.name in names and field.name in self.rulers:
                self.stormy[field.name] = bool(stormy)
                # A few readings of a signal with a memory differ by its slope, and not by noise.
                few = memory > LONG_MEMORY and size < numbers.FEW
                self.clumps[field.name] = float(size if few else clump)
                self.memories[field.name] = float(memory)
                if memory > LONG_MEMORY:
                    far = replace(self.rulers[field.name], furthest=numbers.FURTHEST_SLOW)
                    self.rulers[field.name] = far
        small = size < 2 * numbers.FEW
        for a, b, r in numbers.related(np.where([field.scored for field in fields], scores, 0)):
            pair = fields[a].name, fields[b].name
            if names & {*pair} and (not small or abs(r) >= TWINS):
                self.pairs.append((*pair, float(np.sign(r) * small)))

    def of(self, schema: Schema, without: Collection[str] = ()) -> "Gauge":
        """The same parts for another schema."""
        kept = {field.name for field in schema.watched} - {*without}
        by_field = {
            key: {name: part for name, part in parts.items() if name in kept}
            for key, parts in msgspec.structs.asdict(self).items()
            if isinstance(parts, dict)
        }
        pairs = [pair for pair in self.pairs if {*pair[:2]} <= kept]
        return replace(self, schema=schema, pairs=pairs, **by_field)

    def outgrown(self, rows: Rows, names: set[str]) -> set[str]:
        """Of these fields, those whose parts cannot measure the rows well."""
        outgrown, places = names & {*self.texts, *self.vectors}, self.schema.places
        for name in names & self.rulers.keys():
            values, (low, high) = rows.numbers[:, places[name]], self.rulers[name].tails
            if np.sum((values < low) | (values > high)) > OFF_THE_RULER * len(rows):
                outgrown.add(name)
        for name in names & self.categories.keys():
            keys, part = rows.keys[:, places[name]], self.categories[name]
            if part.crowded or not among(part.tokens.known, keys[keys != 0]).all():
                outgrown.add(name)
        return outgrown

    def location(self, name: str) -> int:
        """The place of a number's location among the channels."""
        return self._locations[name]

    @cached_property
    def _locations(self) -> dict[str, int]:
        return {name: 3 * j for j, name in enumerate(self.rulers)}

    @cached_property
    def ends(self) -> Floats:
        """The low and the high end of each number, zero aside; infinite without a baseline."""
        ends = np.array([[-np.inf], [np.inf]]).repeat(len(self.schema.numbers), axis=1)
        for name, values in self.references.items():
            if len(sizable := values[values != 0]):
                trim = len(sizable) // 50
                ends[:, self.schema.places[name]] = sizable[trim], sizable[-1 - trim]
        return ends

    @cached_property
    def reach(self) -> Floats:
        """For each number, twice as far from its median as the baseline's two ends."""
        reach = np.array([[-np.inf], [np.inf]]).repeat(len(self.schema.numbers), axis=1)
        for name, values in self.references.items():
            reach[:, self.schema.places[name]] = 2 * values[[0, -1]] - values[len(values) // 2]
        return reach

    @cached_property
    def memory(self) -> float:
        """Of the stream as a whole: between its typical field's and its slowest one's."""
        memories = [*self.memories.values()] or [1.0]
        return float(np.sqrt(max(memories) * np.median(memories)))

    @cached_property
    def lacking(self) -> list[str]:
        have = {*self.rulers, *self.categories, *self.texts, *self.vectors}
        return [field.name for field in self.schema.watched if field.name not in have]

    @cached_property
    def channels(self) -> list[Channel]:
        channels = [channel for name in self.rulers for channel in numbers.channels(name)]
        channels += [
            Channel(a, "relation", b, unit=5.0 if gap else 1.0) for a, b, gap in self.pairs
        ]
        for parts in (self.categories, self.texts, self.vectors):
            channels += [c for name, part in parts.items() for c in part.channels(name)]
        faults = [(f, "missing") for f in self.schema.watched]
        faults += [(f, "invalid") for f in self.schema.numbers]
        return channels + [
            Channel(field.name, fault, kind="quality", share=True, rises=True)
            for field, fault in faults
        ]

    @cached_property
    def worth(self) -> Floats:
        """What one record counts for in each channel."""
        return np.array([self._worth(channel) for channel in self.channels], float)

    def skewed(self, name: str) -> bool:
        """Whether a number's spread is: it has storms, or a long memory inside its windows."""
        return self.clumps[name] > LONG_MEMORY or self.stormy.get(name, False)

    def worth_in(self, values: Floats) -> Floats:
        """`worth`, in the window with these values. A burst in a number is one user's say however
        long it is, also about the number's spread and relations."""
        columns, usual, owners = self._bursty
        if not len(columns):
            return self.worth
        excess = np.append(np.maximum(weather.clumps(values[:, columns]) / usual, 1), 1)
        return np.asarray(self.worth / excess[owners].max(axis=1))

    @cached_property
    def _bursty(self) -> tuple[Ints, Floats, Ints]:
        """Of the numbers that come in clumps: their locations, their usual clumps, and which of
        them each channel rests on, or -1."""
        names = [name for name in self.rulers if self.clumps[name] > ANY_MEMORY]
        place: dict[str | None, int] = {name: k for k, name in enumerate(names)}
        owners = [
            [place.get(name, -1) if c.kind == "drift" else -1 for name in (c.field, c.partner)]
            for c in self.channels
        ]
        columns = np.array([self.location(name) for name in names], int)
        return columns, np.array([self.clumps[name] for name in names]), np.array(owners, int)

    def _worth(self, channel: Channel) -> float:
        if channel.kind == "quality":
            return 1.0
        name = channel.field
        if channel.change == "tails" and (self.memories[name] > ANY_MEMORY or self.skewed(name)):
            return 0.0  # it reaches its tails by wandering or in bursts, as its location tells
        if channel.change in ("tails", "spread") and len(self.rulers[channel.field].knots) <= 2:
            return 0.0  # a flag has a location and nothing else
        return 1 / max(
            self.clumps.get(name or "", 1.0) for name in (channel.field, channel.partner)
        )

    def measure(
        self, rows: Rows, *, own: bool = False, remember: bool = False, calm: bool = True
    ) -> Floats:
        """`own`: the parts were made from these rows. `remember`: they are the next window."""
        schema, out = self.schema, np.empty((len(rows), len(self.channels)), np.float32)
        columns, stacked, tails, slow, pairs = self._numbers
        values = np.ascontiguousarray(rows.numbers[:, columns])
        numbers.measure(values, numbers.score_all(values, stacked), tails, slow, pairs, out)

        places, blocks = schema.places, rows.blocks(schema)
        parts = [
            *(
                p.measure(rows.keys[:, places[n]], own, remember)
                for n, p in self.categories.items()
            ),
            *(p.measure(rows.texts[:, places[n]], remember) for n, p in self.texts.items()),
            *(p.measure(blocks[places[n]], remember, calm) for n, p in self.vectors.items()),
            self.faults(rows),
        ]
        at = 3 * len(columns) + len(pairs)
        for part in parts:
            out[:, at : at + part.shape[1]] = part
            at += part.shape[1]
        return out

    def faults(self, rows: Rows) -> Mask:
        """The last channels: whether each field is missing, then whether each number is invalid."""
        others = ~rows.present(self.schema)[:, len(self.schema.numbers) :]
        return np.concatenate([rows.faults == MISSING, others, rows.faults > MISSING], axis=1)

    @cached_property
    def _numbers(self) -> tuple[Ints, tuple[Floats, Floats, Floats], Floats, Mask, Floats]:
        rulers, place = list(self.rulers.values()), {name: j for j, name in enumerate(self.rulers)}
        return (
            np.array([self.schema.places[name] for name in self.rulers], np.int64),
            numbers.stack(rulers),
            np.array([ruler.tails for ruler in rulers], float).reshape(-1, 2),
            np.array([self.skewed(name) for name in self.rulers], bool),
            np.array([(place[a], place[b], s) for a, b, s in self.pairs], float).reshape(-1, 3),
        )
