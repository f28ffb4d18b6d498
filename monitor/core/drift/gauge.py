"""Turns a window's rows into a value of every channel for every record."""

from collections.abc import Collection, Sequence
from functools import cached_property

import msgspec
import numpy as np
from msgspec.structs import replace

from monitor.core.arrays import Floats, Ints, Mask
from monitor.core.drift import numbers
from monitor.core.drift.categories import Category
from monitor.core.drift.channels import Channel
from monitor.core.drift.numbers import Ruler
from monitor.core.drift.texts import Text
from monitor.core.drift.vectors import Vector
from monitor.core.rows import MISSING, Rows
from monitor.core.schema import Schema

LEAST_VALUES = 3
TWINS = 0.9  # the least correlation at which a pair can be judged record by record
LONG_MEMORY = 2.0  # records that are worth one: a correlation of a third between neighbours


class Gauge(msgspec.Struct, frozen=True, dict=True):
    """A field of the schema has no part here until it has had values to make one from."""

    schema: Schema
    rulers: dict[str, Ruler] = {}
    references: dict[str, Floats] = {}  # each number's baseline, in its own units
    categories: dict[str, Category] = {}
    texts: dict[str, Text] = {}
    vectors: dict[str, Vector] = {}
    pairs: list[tuple[str, str, float]] = []
    clumps: dict[str, float] = {}  # neighbouring records that are worth one independent record
    memories: dict[str, float] = {}  # likewise, but across windows too

    def made(self, names: Collection[str], raw: Sequence[Rows], scaled: Floats) -> "Gauge":
        """With these fields' parts made anew, from windows and their numbers as judged."""
        rows, schema = Rows.join(raw), self.schema
        window = np.repeat(np.arange(len(raw)), [len(part) for part in raw])
        new = self.of(schema, without=names)
        enough = rows.present(schema).sum(axis=0) >= LEAST_VALUES
        names = {f.name for f, ok in zip(schema.watched, enough, strict=True) if ok} & {*names}
        scores = np.full(scaled.shape, np.nan)
        for j, field in enumerate(schema.numbers):
            known = ~np.isnan(scaled[:, j])
            if field.name in names and known.any():
                new.rulers[field.name] = Ruler.of(scaled[known, j])
                new.references[field.name] = numbers.reference(rows.numbers[known, j])
            if field.name in new.rulers:
                scores[:, j] = new.rulers[field.name].score(scaled[:, j])
        for j, field in enumerate(schema.categories):
            if field.name in names:
                part = Category.of(rows.keys[:, j], rows.words[:, j], window, field.sensitive)
                part.welcoming = j == schema.segment
                new.categories[field.name] = part
        for j, field in enumerate(schema.texts):
            if field.name in names:
                new.texts[field.name] = Text.of(rows.texts[:, j])
        for field, block in zip(schema.vectors, rows.blocks(schema), strict=True):
            if field.name in names:
                new.vectors[field.name] = Vector.of(block)

        commonest = [
            rows.keys[:, j] == part.tokens.known[part.tokens.counts.argmax()]
            if (part := new.categories.get(field.name))
            else np.zeros(len(rows))
            for j, field in enumerate(schema.categories)
        ]
        clumps = numbers.clumps(np.column_stack([scores, *commonest]), window)
        for field, clump in zip(schema.numbers + schema.categories, clumps, strict=True):
            if field.name in names:
                new.clumps[field.name] = float(clump)
        small = len(rows) < 2 * numbers.FEW * len(raw)
        for field, memory in zip(schema.numbers, numbers.clumps(scores, window * 0), strict=True):
            if field.name in names:
                new.memories[field.name] = float(memory)
            if field.name in names and memory > LONG_MEMORY and field.name in new.rulers:
                far = numbers.FURTHEST_SLOW
                new.rulers[field.name] = replace(new.rulers[field.name], furthest=far)
            if field.name in names and memory > LONG_MEMORY and len(rows) < numbers.FEW * len(raw):
                # So few readings of such a signal differ by its slope, and not by noise.
                new.clumps[field.name] = len(rows) / len(raw)
        for a, b, r in numbers.related(np.where([f.scored for f in schema.numbers], scores, 0)):
            pair = schema.numbers[a].name, schema.numbers[b].name
            if names & {*pair} and (not small or abs(r) >= TWINS):
                new.pairs.append((*pair, float(np.sign(r)) * small))
        return new

    def of(self, schema: Schema, without: Collection[str] = ()) -> "Gauge":
        """The same parts for another schema."""
        kept = {field.name for field in schema.watched} - {*without}
        parts = (self.rulers, self.references, self.categories, self.texts, self.vectors)
        return Gauge(
            schema,
            *({name: part for name, part in each.items() if name in kept} for each in parts),
            pairs=[pair for pair in self.pairs if {*pair[:2]} <= kept],
            clumps={name: clump for name, clump in self.clumps.items() if name in kept},
            memories={name: each for name, each in self.memories.items() if name in kept},
        )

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

    def slow(self, name: str) -> bool:
        """Whether a number has a long memory inside its windows."""
        return self.clumps[name] > LONG_MEMORY

    def _worth(self, channel: Channel) -> float:
        if channel.kind == "quality":
            return 1.0
        if channel.change == "tails" and self.memories[channel.field] > LONG_MEMORY:
            return 0.0  # it reaches its tails by wandering, which its location already tells
        if channel.change == "tails" and len(self.rulers[channel.field].knots) <= 2:
            return 0.0
        partner = channel.value if channel.change == "relation" else None
        return 1 / max(self.clumps.get(name or "", 1.0) for name in (channel.field, partner))

    def measure(
        self, rows: Rows, *, own: bool = False, remember: bool = False, calm: bool = True
    ) -> Floats:
        """`own`: the parts were made from these rows. `remember`: they are the next window."""
        schema, out = self.schema, np.empty((len(rows), len(self.channels)))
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
            rows.faults == MISSING,
            ~rows.present(schema)[:, len(schema.numbers) :],
            rows.faults > MISSING,
        ]
        at = 3 * len(columns) + len(pairs)
        for part in parts:
            out[:, at : at + part.shape[1]] = part
            at += part.shape[1]
        return out

    @cached_property
    def _numbers(self) -> tuple[Ints, tuple[Floats, Floats, Floats], Floats, Mask, Floats]:
        rulers, place = list(self.rulers.values()), {name: j for j, name in enumerate(self.rulers)}
        return (
            np.array([self.schema.places[name] for name in self.rulers], np.int64),
            numbers.stack(rulers),
            np.array([ruler.tails for ruler in rulers], float).reshape(-1, 2),
            np.array([self.slow(name) for name in self.rulers], bool),
            np.array([(place[a], place[b], s) for a, b, s in self.pairs], float).reshape(-1, 3),
        )
