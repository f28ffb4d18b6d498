"""From records in their own units to points that every detector can compare."""

import msgspec
import numpy as np
from msgspec.structs import astuple

from monitor.config.stream import StreamSettings
from monitor.core.arrays import Floats, Ints, Keys, Mask, kernel
from monitor.core.keys import places
from monitor.core.novelty import scaling
from monitor.core.novelty.gaps import Gaps
from monitor.core.novelty.vocabulary import Vocabulary
from monitor.core.rows import Rows
from monitor.core.schema import Schema

LINEAR = 8.0
LEAST_SEGMENT = 6  # records, for a level of its own
LEAST_ALIKE, ALIKE = 5, 1.5  # so many segments, together at most this much wider than one
FARTHEST = 1e120  # deviations; their squares must still add up


class Points(msgspec.Struct, frozen=True):
    """Every member has one entry, or one line, a record."""

    z: Floats  # each number's deviations from its centre; NaN where missing
    x: Floats  # the same for geometry: single precision, gaps filled, far values drawn in
    level: Floats  # each number's running level, in the units of `z`; no columns if unordered
    values: Ints  # each category's value, as its place in the field's vocabulary
    rarity: Floats  # of that value; NaN where missing
    time: Floats

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, which: slice | Ints | Mask) -> "Points":
        return Points(*[column[which] for column in astuple(self)])


class Space(msgspec.Struct, frozen=True):
    names: tuple[str, ...]  # the scored numbers, then the scored categories
    numbers: Ints  # their columns in `Rows`
    categories: Ints
    segment: int | None
    segments: Keys  # sorted; those that have a level of their own
    centre: Floats  # a line for each of `segments`, and a last one for all others; may be NaN
    scale: Floats
    tails: Floats  # the deviations at which each number is winsorised, below and above
    vocabularies: tuple[Vocabulary, ...]
    gaps: Gaps
    linear: float  # deviations after which `Points.x` grows with the logarithm

    @classmethod
    def fit(
        cls,
        rows: Rows,
        schema: Schema,
        settings: StreamSettings,
        textbook: bool = False,
        segments: Keys | None = None,
    ) -> "Space":
        """`textbook` scales by the mean and standard deviation, which outliers do move.

        `segments` are those to give a level of their own. By default they are the commonest.
        """
        numbers = [j for j, field in enumerate(schema.numbers) if field.scored]
        categories = [
            j for j, field in enumerate(schema.categories) if field.scored and j != schema.segment
        ]
        values = rows.numbers[:, numbers]
        centre, scale = (line[None] for line in scaling.centre_and_scale(values))
        if textbook:
            known = np.ma.masked_invalid(values)
            centre, spread = known.mean(axis=0).filled(0)[None], known.std(axis=0).filled(0)
            scale = np.where(np.ptp(known, axis=0) > 0, spread, scale)
        slot: Ints = np.zeros(len(rows), np.int64)
        if schema.segment is None:
            segments = np.empty(0, np.uint64)
        else:
            if segments is None:
                segments = _commonest(rows.keys[:, schema.segment], settings.max_segments)
            slot = places(segments, rows.keys[:, schema.segment])
            centre, scale = _by_segment(values, slot, len(segments), centre, scale)
        z, tail = (values - centre[slot]) / scale[slot], settings.outliers.tail
        return cls(
            names=tuple(
                [schema.numbers[j].name for j in numbers]
                + [schema.categories[j].name for j in categories]
            ),
            numbers=np.array(numbers, np.int64),
            categories=np.array(categories, np.int64),
            segment=schema.segment,
            segments=segments,
            centre=centre,
            scale=scale,
            tails=scaling.quantiles(z, tail, 1 - tail),
            vocabularies=tuple(Vocabulary.fit(rows.keys[:, j]) for j in categories),
            gaps=Gaps.fit(z),
            linear=FARTHEST if textbook else LINEAR,
        )

    def column(self, name: str | None) -> int | None:
        """A number's place in `Points`."""
        numbers = self.names[: len(self.numbers)]
        return numbers.index(name) if name in numbers else None

    def slots(self, rows: Rows) -> Ints:
        """Each record's line of `centre` and `scale`."""
        if self.segment is None:
            return np.zeros(len(rows), np.int64)
        return places(self.segments, rows.keys[:, self.segment])

    def place(self, rows: Rows) -> Points:
        # Arrays are stored field by field, which suits the kernels and maxima across fields.
        slots = self.slots(rows)
        how = self.numbers, slots, self.centre, self.scale
        z = _scaled(np.ascontiguousarray(rows.numbers), *how)
        level = _scaled(np.ascontiguousarray(rows.smooth), *how) if rows.smooth.shape[1] else z[:0]
        if self.segment is not None:  # a new segment has no usual level to have left
            level[:, slots == len(self.segments)] = np.nan
        x = _drawn_in(z, self.linear)
        self.gaps.fill(x, np.isnan(z))
        shape = len(self.categories), len(rows)
        values, rarity = np.empty(shape, np.int64), np.empty(shape)
        for j, vocabulary in enumerate(self.vocabularies):
            values[j], rarity[j] = vocabulary.look_up(rows.keys[:, self.categories[j]])
        return Points(z.T, x.T, level.T, values.T, rarity.T, rows.time)


def _commonest(keys: Keys, most: int) -> Keys:
    values, counts = np.unique(keys, return_counts=True)
    order = np.argsort(-counts, kind="stable")[:most]
    return np.sort(values[order[counts[order] >= LEAST_SEGMENT]])


def _by_segment(
    values: Floats, slot: Ints, segments: int, centre: Floats, scale: Floats
) -> tuple[Floats, Floats]:
    own = slot < segments
    centres, scales = scaling.by_group(values[own], slot[own], segments + 1)
    known = ~np.isnan(centres)
    # A field that stood still in one segment is given the scale that it has in a typical one.
    [typical] = scaling.quantiles(np.where(scales > 0, scales, np.nan), 0.5)
    # Where segments are known to be alike, a new one is held to the same level. Otherwise its
    # level cannot be judged until it has been learned, and counts as missing.
    alike = (segments >= LEAST_ALIKE) & (scale[0] <= ALIKE * typical)
    centres = np.where(known, centres, np.where(alike | (segments == 0), centre, np.nan))
    return centres, np.where(scales > 0, scales, np.where(known & (typical > 0), typical, scale))


@kernel
def _scaled(numbers: Floats, columns: Ints, slots: Ints, centre: Floats, scale: Floats) -> Floats:
    z = np.empty((len(columns), len(numbers)))
    for start in range(0, len(numbers), 128):
        lines, own = numbers[start : start + 128], slots[start:].view(np.uint64)
        for j, column in enumerate(columns):
            out = z[j, start:]
            for i in range(len(lines)):
                value = (lines[i, column] - centre[own[i], j]) / scale[own[i], j]
                out[i] = np.copysign(FARTHEST, value) if abs(value) > FARTHEST else value
    return z


@kernel
def _drawn_in(z: Floats, linear: float) -> Floats:
    x = np.empty(z.shape, np.float32)
    for j in range(z.shape[0]):
        far = 0
        for i in range(z.shape[1]):
            x[j, i] = 0 if np.isnan(z[j, i]) else z[j, i]
            far += abs(z[j, i]) > linear
        for i in range(z.shape[1] if far else 0):  # apart, or every value would pay for a logarithm
            if abs(z[j, i]) > linear:
                x[j, i] = np.copysign(linear * (1 + np.log(abs(z[j, i]) / linear)), z[j, i])
    return x
