"""A baseline for each value of the segment field.

Each segment's numbers are first put on its own centre and scale. The whole stream is judged on
those too, so that a change in the mix of segments is not mistaken for a change in their values.
"""

from functools import cached_property

import msgspec
import numpy as np

from monitor.core import robust
from monitor.core.arrays import Floats, Ints, Keys, Mask, picked
from monitor.core.drift.channels import POWERS, Rules, means, read_groups
from monitor.core.drift.gauge import Gauge
from monitor.core.drift.tracker import Alarm, Tracker
from monitor.core.keys import places
from monitor.core.rows import Rows
from monitor.core.schema import Schema

POOL = "(other)"  # segment 0: records without a segment, and those beyond the cap
LEAST_RECORDS = 100  # before a segment is judged
FIRST_RECORDS = 20  # in the warm-up, enough for a centre and a scale
ROUND = 8  # windows are gathered until the average segment has this many records
CROWD = 8  # from this many segments up, what they all do together is taken out
FOLDS = 5
LEANING = 0.7  # of the evidence that an alarm needs
MOST_CHANNELS = 13_000
# What is watched in each segment, in the order in which it is given up when there are too many.
CHANGES = ("location", "missing", "spread", "invalid", "share")


class Segments(msgspec.Struct, dict=True):
    names: list[str]
    keys: Keys
    centre: Floats  # by segment and number; NaN until known
    scale: Floats
    seen: Floats  # records
    tracker: Tracker
    waiting: Rows | None = None  # the first records of segments without a centre
    columns: Ints = msgspec.field(default_factory=lambda: np.empty(0, np.int64))  # of the gauge
    tracked: Ints = msgspec.field(default_factory=lambda: np.empty(0, np.int64))
    folds: Floats | None = None  # until the first fit: centres and scales without each fold
    round: Floats | None = None
    round_windows: int = 0
    pace: float = 1.0  # windows in the last round
    last: Floats | None = None  # the last round's reading, until it is settled

    @classmethod
    def of(cls, rows: Rows, schema: Schema, most: int) -> "Segments":
        blank = np.full((1, len(schema.numbers)), np.nan)
        new = cls([POOL], np.zeros(1, np.uint64), blank, blank.copy(), np.zeros(1), Tracker.of([]))
        new._admit(rows, schema, most, FIRST_RECORDS)
        new.seen[:] = 0
        # Records look tamer under a centre and scale that they helped to set than later ones will.
        group, fold = new.group(rows, schema), rows.lots() % FOLDS
        new.folds = np.array([[new.centre, new.scale]] * FOLDS)
        for g in np.flatnonzero(~np.isnan(new.centre).all(axis=1)):
            values, folds = rows.numbers[group == g], fold[group == g]
            for k in range(FOLDS if len(values) < 1000 else 0):
                new.folds[k, :, g] = _units(values[folds != k])
        return new

    def group(self, rows: Rows, schema: Schema) -> Ints:
        known, order = self._order
        return order[places(known, rows.keys[:, schema.segment])]

    def standardised(self, rows: Rows, group: Ints, own: bool) -> Rows:
        """`own` rows are those that the segments were made from."""
        centre, scale = self.centre[group], self.scale[group]
        if own and self.folds is not None:
            centre, scale = self.folds[rows.lots() % FOLDS, :, group].transpose(1, 0, 2)
        return msgspec.structs.replace(rows, numbers=(rows.numbers - centre) / scale)

    def take(self, rows: Rows, gauge: Gauge, most: int, own: bool) -> None:
        """Count a window's rows, and begin to track the segments that are now ready."""
        if own:
            self.seen += np.bincount(self.group(rows, gauge.schema), minlength=len(self.seen))
            return
        self.folds = None
        self._admit(rows, gauge.schema, most, LEAST_RECORDS)
        if self.round is None and self._ready.sum() != len(self.tracked):
            self.follow(gauge)

    def conform(self, old: Schema, new: Schema) -> None:
        places, self.folds = old.numbers_in(new), None
        self.centre, self.scale = (
            picked(each, places, np.nan) for each in (self.centre, self.scale)
        )
        self.waiting = self.waiting.conform(old, new) if self.waiting else None

    def _admit(self, rows: Rows, schema: Schema, most: int, least: int) -> None:
        """Give new segments a place, commonest first, and a centre once they have the records."""
        keys, group = rows.keys[:, schema.segment], self.group(rows, schema)
        new = np.flatnonzero((group == 0) & (keys != 0))
        if len(new) and len(self.names) <= most:
            values, first, counts = np.unique(keys[new], return_index=True, return_counts=True)
            taken = np.argsort(-counts, kind="stable")[: most + 1 - len(self.names)]
            words = rows.words[new[first[taken]], schema.segment].tolist()
            hidden = schema.categories[schema.segment or 0].sensitive
            numbered = [f"segment {len(self.names) + i}" for i in range(len(taken))]
            self.names += numbered if hidden else words
            self.keys = np.append(self.keys, values[taken])
            self.seen = np.pad(self.seen, (0, len(taken)))
            more = [(0, len(taken)), (0, 0)]
            self.centre = np.pad(self.centre, more, constant_values=np.nan)
            self.scale = np.pad(self.scale, more, constant_values=np.nan)
            self.__dict__.clear()
            group = self.group(rows, schema)
        self.seen += np.bincount(group, minlength=len(self.seen))
        unknown = np.flatnonzero((np.isnan(self.centre[group]) & ~np.isnan(rows.numbers)).any(1))
        if len(unknown):
            self.waiting = Rows.join(
                [self.waiting, rows[unknown]] if self.waiting else [rows[unknown]]
            )
            self._place(self.waiting, schema, least)

    def _place(self, rows: Rows, schema: Schema, least: int) -> None:
        group = self.group(rows, schema)
        full = np.bincount(group) >= least
        for g in np.flatnonzero(full):
            unknown, (centre, scale) = np.isnan(self.centre[g]), _units(rows.numbers[group == g])
            self.centre[g, unknown], self.scale[g, unknown] = centre[unknown], scale[unknown]
        if full.any():
            self.waiting = rows[~full[group]] or None

    def follow(self, gauge: Gauge) -> None:
        """Track the gauge's channels in every segment that has a centre."""
        schema, channels, tracked = gauge.schema, gauge.channels, np.flatnonzero(self._ready)
        own = schema.categories[schema.segment or 0].name
        columns: list[int] = []
        for change in CHANGES:
            more = [i for i, c in enumerate(channels) if c.change == change and c.field != own]
            if not columns or (len(columns) + len(more)) * len(tracked) <= MOST_CHANNELS:
                columns += more
        self.columns, self.tracked, self.round, self.last = (
            np.array(columns, int),
            tracked,
            None,
            None,
        )
        self.tracker.rechannel(
            [
                msgspec.structs.replace(channels[i], segment=self.names[g])
                for g in tracked
                for i in columns
            ]
        )
        self.__dict__.clear()

    @property
    def _ready(self) -> Mask:
        return np.asarray(~np.isnan(self.centre).all(1) if self.centre.size else self.seen > 0)

    def gather(self, values: Floats, group: Ints, gauge: Gauge, masked: Mask) -> bool:
        """Add a window to the round. If that completes it, its reading is now `last`."""
        if not self.tracker.channels:
            return False
        # A spread is about the segment's own centre; the location is in the column before.
        values = values[:, self.columns - self._spreads]
        values[:, self._spreads] = np.abs(values[:, self._spreads])
        values[:, masked[self.columns]] = np.nan
        sums = read_groups(values, self._slots[group], len(self.tracked))
        self.round = sums if self.round is None else self.round + sums
        self.round_windows += 1
        crowd = len(self.tracked) >= CROWD
        if crowd and self.round[0].max(axis=1).sum() < ROUND * len(self.tracked):
            return False
        sums, self.round = self.round * gauge.worth[self.columns], None
        self.pace, self.round_windows = self.round_windows, 0
        if crowd:
            common = robust.quantile(means(sums), 0.5)
            doubt = 2 * robust.quantile(np.abs(means(sums) - common), 0.5) / np.sqrt(len(sums[0]))
            common = np.where(
                (np.abs(common) > 4 * doubt) & (self._located | self._spreads), common, 0
            )
            sums = _shifted(sums, -common)
        self.last = sums.reshape(POWERS, -1)
        return True

    def learn(self, time: float, rules: Rules) -> None:
        assert self.last is not None
        self.tracker.learn(self.last, time, rules)
        self.last = None

    def step(self, time: float, rules: Rules) -> None:
        assert self.last is not None
        self.tracker.step(self.last, time, rules)

    def alarms(self, time: float) -> list[Alarm]:
        return [
            msgspec.structs.replace(alarm, age=round(alarm.age * self.pace))
            for alarm in self.tracker.alarms(time)
            if self.seen[self.tracked[alarm.index // len(self.columns)]] >= LEAST_RECORDS
        ]

    @property
    def standing_out(self) -> dict[str, Ints]:
        """By field, the segments with some evidence of a change, unless most of them have."""
        if not self.tracker.channels:
            return {}
        leaning = self.tracker.evidence.reshape(len(self.tracked), -1) >= LEANING
        fields: dict[str, Mask] = {}
        for k in np.flatnonzero(leaning.any(axis=0)):
            name = self.tracker.channels[k].field
            fields[name] = fields.get(name, False) | leaning[:, k]
        return {name: self.tracked[odd] for name, odd in fields.items() if odd.mean() <= 0.5}

    def settle(self, time: float, rules: Rules, calm: bool) -> None:
        """A segment in alarm teaches nothing, but the others go on learning."""
        if self.last is not None:
            alarmed = (self.tracker.evidence.reshape(len(self.tracked), -1) >= 1).any(axis=1)
            kept = np.repeat(~alarmed, len(self.columns)) if calm else True
            self.tracker.settle(self.last * kept, time, rules, calm)
            self.last = None

    def restart(self, names: list[str], gauge: Gauge) -> None:
        """Let these segments learn their baselines anew."""
        which = np.isin(self.names, names)
        self.centre[which], self.seen[which] = np.nan, 0
        self.follow(gauge)

    @cached_property
    def _order(self) -> tuple[Keys, Ints]:
        """The sorted keys, and their segments followed by the pool."""
        return np.sort(self.keys), np.append(np.argsort(self.keys), 0)

    @cached_property
    def _slots(self) -> Ints:
        slots = np.full(len(self.names), -1)
        slots[self.tracked] = np.arange(len(self.tracked))
        return slots

    @cached_property
    def _located(self) -> Mask:
        return self._are("location")

    @cached_property
    def _spreads(self) -> Mask:
        return self._are("spread")

    def _are(self, change: str) -> Mask:
        return np.array([c.change == change for c in self.tracker.channels[: len(self.columns)]])


def _units(values: Floats) -> Floats:
    """Each column's centre and scale."""
    low, centre, high = robust.quantiles(values, (0.1, 0.5, 0.9))
    scale = (high - low) / 2.56  # the standard deviation, if they are normal
    for fallback in (np.sqrt(robust.mean((values - centre) ** 2)), np.abs(centre) / 100, 1):
        scale = np.where(scale > 0, scale, fallback)
    return np.array([centre, scale])


def _shifted(sums: Floats, d: Floats) -> Floats:
    """The power sums of the same values plus `d`, by the binomial theorem."""
    n, s1, s2, s3, s4 = sums
    return np.array(
        [
            n,
            s1 + n * d,
            s2 + 2 * d * s1 + n * d**2,
            s3 + 3 * d * s2 + 3 * d**2 * s1 + n * d**3,
            s4 + 4 * d * s3 + 6 * d**2 * s2 + 4 * d**3 * s1 + n * d**4,
        ]
    )
