"""Sums over predictions and labels, from which every figure of a model follows.

Tallies add, so it does not matter how records are cut into batches or spread over replicas, and
a label that is corrected is simply subtracted.
"""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import msgspec
import numpy as np
import polars as pl

from monitor.config.health import Task
from monitor.config.stream import StreamSettings
from monitor.core.arrays import Floats, Ints, Mask
from monitor.core.casts import as_numbers, as_text
from monitor.core.health.outcomes import answers, spelled
from monitor.core.summarising.encoding import LARGEST, LONGEST_WORD

MOST_VERSIONS = 4
MOST_CLASSES = 100  # the rarest beyond these are pooled
POOLED = "(other)"

# Edges of the bins of probability, as log odds from the threshold: finest where calls change.
EDGES = np.sinh(np.arange(-23, 24) * 0.13)
BINS = len(EDGES) + 1

# A regressor's absolute errors are binned by octave, so that a wild one can be capped later.
OCTAVES = 2.0 ** np.arange(-23, 40)

# Columns of `Table.sums`. A hit is a right call, a probability from the threshold up, or a
# forecast that is not too low.
COUNT, HITS = 0, 1
CLAIMED = 2  # classes: labelled records that the model put in this class
POWERS, BINNED = slice(2, 6), slice(6, None)  # probability: p to p^4, and a count for each bin
SQUARED, SIZED, ABSOLUTE = 2, slice(3, 67), slice(67, None)  # regression: errors; count and sum


class Table(msgspec.Struct, frozen=True, dict=True):
    """One version of a model. `sums` has a line for each true class, or one for a regressor."""

    predictions: int = 0
    classes: tuple[str, ...] = ()
    sums: Floats = msgspec.field(default_factory=lambda: np.empty((0, 0)))
    # All probabilities, labelled or not: their count and their sum in each bin.
    stated: Floats = msgspec.field(default_factory=lambda: np.empty((2, 0)))

    @cached_property
    def labelled(self) -> float:
        return float(self.sums[:, COUNT].sum()) if self.classes else 0.0

    def counts(self) -> dict[str, float]:
        """The labels of each class that has any, the commonest first."""
        counts = {
            name: float(line[COUNT]) for name, line in zip(self.classes, self.sums, strict=False)
        }
        return {
            name: counts[name]
            for name in sorted(counts, key=lambda name: -counts[name])
            if counts[name] > 0
        }

    def __add__(self, other: "Table") -> "Table":
        classes, sums = self.classes, self.sums
        if classes == other.classes:
            sums = sums + other.sums
        elif other.classes:
            stacked = np.vstack([each.sums for each in (self, other) if each.classes])
            classes, sums = _pooled(self.classes + other.classes, stacked)
        stated = self.stated if self.stated.size else other.stated
        if self.stated.size and other.stated.size:
            stated = self.stated + other.stated
        return Table(self.predictions + other.predictions, classes, sums, stated)


def total(tables: Iterable[Table]) -> Table:
    return sum(tables, Table())


class Tally(msgspec.Struct, frozen=True):
    """A window's tables, by the model's version."""

    tables: dict[str, Table] = {}

    @classmethod
    def of(cls, frame: pl.DataFrame, task: Task | None, settings: StreamSettings) -> "Tally":
        if task is None or not frame.height:
            return cls()
        tables = {}
        for version, part in by_version(answers(frame, settings)):
            pairs = Pairs.of(part, task, settings.model.threshold)
            made = Table(int(pairs.usable.sum()), stated=pairs.stated())
            tables[version] = (
                made + pairs.tables(np.ones(part.height), np.zeros(part.height, int))[0]
            )
        return cls(tables)

    def __add__(self, other: "Tally") -> "Tally":
        tables = dict(self.tables)
        for version, table in other.tables.items():
            tables[version] = tables[version] + table if version in tables else table
        kept = sorted(tables, key=lambda version: (-tables[version].predictions, version))
        return Tally({version: tables[version] for version in kept[:MOST_VERSIONS]})


def by_version(frame: pl.DataFrame) -> list[tuple[str, pl.DataFrame]]:
    """The lines of each of the commonest versions."""
    if frame["version"].null_count() == frame.height:
        return [("", frame)] if frame.height else []
    versions = as_text(frame["version"]).str.head(LONGEST_WORD).fill_null("")
    common = (
        versions.alias("version")
        .value_counts()
        .sort("count", "version", descending=True)["version"]
    )
    return [(version, frame.filter(versions == version)) for version in common[:MOST_VERSIONS]]


class Pairs(NamedTuple):
    """Predictions beside their labels, as arrays."""

    task: Task
    classes: tuple[str, ...]
    usable: Mask  # the prediction is one that this kind of model can make
    line: Ints  # the label's place in `classes`; -1 without a usable prediction and label
    hit: Mask
    value: Floats  # the probability, or the absolute error
    bin: Ints  # the value's bin, or the predicted class's place

    @classmethod
    def of(cls, frame: pl.DataFrame, task: Task, threshold: float) -> "Pairs":
        prediction, label = frame["prediction"], frame["label"]
        if task == "regression":
            guess, truth = _numbers(prediction), _numbers(label)
            error = abs(guess - truth)
            line, bins = np.where(np.isnan(error), -1, 0), np.searchsorted(OCTAVES, error)
            return cls(task, ("",), ~np.isnan(guess), line, guess >= truth, error, bins)
        if task == "classes":
            classes, places = _coded(label, prediction)
            actual, called = np.split(places, 2)
            hit = actual == called
            if POOLED in classes:  # two rare classes are not the same one
                equal = (as_text(label) == as_text(prediction)).fill_null(False).to_numpy()
                hit &= equal | (actual != classes.index(POOLED))
            line = np.where(called >= 0, actual, -1)
            return cls(task, classes, called >= 0, line, hit, np.zeros(len(hit)), called)
        classes, places = _coded(label)
        p = _numbers(prediction)
        usable = (p >= 0) & (p <= 1)
        odds = threshold * np.exp(EDGES)
        edges = np.where(EDGES == 0, threshold, odds / (odds + 1 - threshold))
        bins = np.searchsorted(edges, p, side="right")
        return cls(task, classes, usable, np.where(usable, places, -1), p >= threshold, p, bins)

    def stated(self) -> Floats:
        if self.task != "probability":
            return np.empty((2, 0))
        bins, p = self.bin[self.usable], self.value[self.usable]
        return np.array([np.bincount(bins, minlength=BINS), np.bincount(bins, p, BINS)])

    def tables(self, weight: Floats, group: Ints) -> list[Table]:
        """The sums over the labelled pairs of each group. Groups are numbered from 0."""
        groups, rows = int(group.max()) + 1, np.flatnonzero(self.line >= 0)
        if not len(rows):
            return [Table()] * groups
        first, size = group[rows] * len(self.classes), groups * len(self.classes)
        line, weight = first + self.line[rows], weight[rows]
        value, bins = self.value[rows], self.bin[rows]

        def summed(values: Floats, cell: Ints = line, width: int = 1) -> Floats:
            return np.bincount(cell, values, size * width).reshape(size, width).astype(np.float64)

        columns = [summed(weight), summed(weight * self.hit[rows])]
        if self.task == "classes":
            columns.append(summed(weight, first + bins))
        elif self.task == "regression":
            width = len(OCTAVES) + 1
            columns.append(summed(weight * value**2))
            columns += [
                summed(each, line * width + bins, width) for each in (weight, weight * value)
            ]
        else:
            columns += [summed(weight * value**power) for power in (1, 2, 3, 4)]
            columns.append(summed(weight, line * BINS + bins, BINS))
        return [Table(0, self.classes, sums) for sums in np.split(np.column_stack(columns), groups)]


def _numbers(column: pl.Series) -> Floats:
    values = as_numbers(column).to_numpy()
    return np.where(abs(values) <= LARGEST, values, np.nan)


def _coded(*columns: pl.Series) -> tuple[tuple[str, ...], Ints]:
    """The columns' classes in order, and each value's place among them, or -1 for none."""
    text = as_text(columns[0]) if len(columns) == 1 else pl.concat(map(as_text, columns))
    if text.null_count() == len(text):
        return (), np.full(len(text), -1)
    _, first, which, counts = np.unique(text.hash().to_numpy(), True, True, True)
    written = text.gather(first).to_list()
    ranked = sorted(
        (n, it) for n, it in zip(counts.tolist(), written, strict=True) if it is not None
    )
    spelling = {it: spelled(it) for _, it in ranked[-MOST_CLASSES:]} | {None: None}
    names = [spelling.get(each, POOLED) for each in written]
    classes = sorted({name for name in names if name is not None})
    place = {name: i for i, name in enumerate(classes)}
    return tuple(classes), np.array([-1 if name is None else place[name] for name in names])[which]


def _pooled(names: tuple[str, ...], lines: Floats) -> tuple[tuple[str, ...], Floats]:
    """Lines of the same name added up, and the rarest pooled if there are too many."""
    classes = sorted(set(names))
    place = {name: i for i, name in enumerate(classes)}
    sums = np.zeros((len(classes), lines.shape[1]))
    np.add.at(sums, [place[name] for name in names], lines)
    if len(classes) <= MOST_CLASSES + 1:
        return tuple(classes), sums
    kept = set(np.argsort(-sums[:, COUNT], kind="stable")[:MOST_CLASSES].tolist())
    return _pooled(tuple(name if i in kept else POOLED for i, name in enumerate(classes)), sums)
