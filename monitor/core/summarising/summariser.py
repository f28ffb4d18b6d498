"""The work that is done for every record: encode it, score it, fold it into a summary.

This is the part that replicas share out. All that it needs from the judge is a `Lens`.
"""

from collections import Counter
from collections.abc import Sequence

import msgspec
import numpy as np
import polars as pl

from monitor.config.stream import StreamSettings
from monitor.core.alerts import Flag, Result
from monitor.core.arrays import Floats, Ints
from monitor.core.batch import Batch
from monitor.core.health import Tally
from monitor.core.novelty import Model
from monitor.core.schema import Schema
from monitor.core.summarising import summary
from monitor.core.summarising.clock import Clock
from monitor.core.summarising.encoding import encode, veiled
from monitor.core.summarising.order import Order
from monitor.core.summarising.summary import Summary
from monitor.core.summarising.windows import window_of

MOST_UNKNOWN_FIELDS = 100  # looked at in one go


class Lens(msgspec.Struct, frozen=True):
    """How records are seen for now. It changes only between windows."""

    schema: Schema | None = None
    model: Model | None = None
    model_schema: Schema | None = None  # the fields that the model was fitted on
    version: int = 0


class Sheet:
    """A batch, encoded and then scored stretch by stretch, since the model may change within it."""

    def __init__(
        self, batch: Batch, schema: Schema, order: Order, settings: StreamSettings, result: Result
    ) -> None:
        self.batch, self.schema, self.settings, self.result = batch, schema, settings, result
        self.accepted = batch.accepted
        rows = order.follow(
            encode(batch, schema, settings.timezone), schema.segment, settings.ordered
        )
        self.rows = msgspec.structs.replace(rows, novel=result.novel)
        known = schema.places.keys() | schema.skipped.keys()
        unknown = (batch.frame[name] for name in batch.frame.columns if name not in known)
        self.unknown = pl.DataFrame([c for c in unknown if c.count()][:MOST_UNKNOWN_FIELDS])

    def score(self, start: int, stop: int, lens: Lens, explain: bool) -> None:
        if lens.model is None or lens.model_schema is None:
            return
        which = self._accepted(slice(start, stop))
        rows = self.rows[which].conform(self.schema, lens.model_schema)
        if not len(rows):
            return
        self.result.score[which], self.result.novel[which] = lens.model.score(rows)
        if explain:
            for row in [row for row in self.result.flags if row >= start]:
                del self.result.flags[row]
            novel = self.result.novel[which]
            if novel.any():
                places: list[int] = np.arange(len(self.batch))[which][novel].tolist()
                flags: list[Flag] = lens.model.explain(rows[novel])
                self.result.flags.update(zip(places, flags, strict=True))

    def summarise(self, which: slice | Ints) -> Summary:
        batch, accepted = self.batch, self._accepted(which)
        rows, offset = self.rows[accepted], batch.offset[which]
        rejected: Counter[str] = Counter()
        if len(rows) < len(offset):
            places = np.arange(len(batch))[which]
            rejected.update(batch.rejected[row] for row in places[~self.accepted[which]].tolist())
        novel, time = np.flatnonzero(rows.novel), batch.time[which]
        sample = rows.sample(summary.sample_size(self.schema))
        return Summary(
            records=len(offset),
            rejected=dict(rejected),
            novel=len(novel),
            scored=len(rows) if len(rows) and not np.isnan(self.result.score[accepted][-1]) else 0,
            sample=sample.copy() if sample is rows else sample,
            strange=rows[novel].sample(summary.MOST_STRANGE),
            moments=summary.moments(rows.numbers, rows.faults),
            blanks=(rows.keys == 0).sum(axis=0),
            offsets=_ranges(batch.partition[which], offset),
            times=(float(np.fmin.reduce(time)), float(np.fmax.reduce(time))),
            unknown=self._unknown(which) if self.unknown.width else [],
            tally=self._tally(accepted) if self.schema.task and len(rows) else Tally(),
        )

    def _accepted(self, which: slice | Ints) -> slice | Ints:
        if not self.batch.rejected:
            return which
        return np.arange(len(self.batch))[which][self.accepted[which]]

    def _part(self, frame: pl.DataFrame, which: slice | Ints) -> Batch:
        batch = self.batch
        return Batch(frame[which], batch.partition[which], batch.offset[which], batch.time[which])

    def _tally(self, which: slice | Ints) -> Tally:
        return Tally.of(self.batch.frame[which], self.schema.task, self.settings)

    def _unknown(self, which: slice | Ints) -> list[Batch]:
        filled = self.unknown[which].select(pl.any_horizontal(pl.all().is_not_null())).to_series()
        places = np.arange(len(self.batch))[which][filled.to_numpy()][: summary.MOST_UNKNOWN]
        return [self._part(self.unknown, places)] if len(places) else []


def blank_result(n: int) -> Result:
    return Result([], np.full(n, np.nan), np.zeros(n, bool), {})


def groups(window: Ints, start: int = 0) -> list[tuple[int, slice | Ints]]:
    """The rows of each window, in a stretch that begins at row `start`."""
    if window.min() == window.max():
        return [(int(window[0]), slice(start, start + len(window)))]
    order = np.argsort(window, kind="stable")
    parts = np.split(order, np.flatnonzero(np.diff(window[order])) + 1)
    return [(int(window[part[0]]), part + start) for part in parts]


def _ranges(partition: Ints, offset: Ints) -> dict[int, tuple[int, int]]:
    if partition.min() == partition.max():
        return {int(partition[0]): (int(offset[0]), int(offset[-1]))}
    each = ((p, offset[partition == p]) for p in np.unique(partition).tolist())
    return {p: (int(own[0]), int(own[-1])) for p, own in each}


class Delta(msgspec.Struct, frozen=True):
    """What a replica tells the judge about one batch."""

    raw: Batch | None = None  # before there is a schema, the records themselves
    schema: Schema | None = None
    windows: list[tuple[int, Summary]] = []
    clocks: dict[int, float] = {}


class Summariser(msgspec.Struct):
    """A replica's side of some partitions of a stream with time windows. `Stream.absorb` is the
    judge's side."""

    clock: Clock = msgspec.field(default_factory=Clock)
    order: Order = msgspec.field(default_factory=Order)

    def part(self, partition: int) -> "Summariser":
        """What must go with a partition when it moves to another replica."""
        return Summariser(self.clock.part(partition), self.order.part(partition))

    @classmethod
    def join(cls, parts: Sequence["Summariser"]) -> "Summariser":
        return cls(Clock.join([p.clock for p in parts]), Order.join([p.order for p in parts]))

    def feed(
        self, batch: Batch, lens: Lens, settings: StreamSettings, explain: bool = False
    ) -> tuple[Delta, Result]:
        batch, result = veiled(batch, settings), blank_result(len(batch))
        if lens.schema is None or not len(batch):
            return Delta(raw=batch), result
        time: Floats = self.clock.read(batch.partition, batch.time, settings.window.seconds, None)[
            0
        ]
        sheet = Sheet(
            msgspec.structs.replace(batch, time=time), lens.schema, self.order, settings, result
        )
        sheet.score(0, len(batch), lens, explain)
        windows = [(w, sheet.summarise(rows)) for w, rows in groups(window_of(time, settings))]
        return Delta(None, lens.schema, windows, self.clock.clocks), result
