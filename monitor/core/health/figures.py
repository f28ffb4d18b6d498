"""A model's familiar figures, from a table's sums. One that is undefined is left out."""

from typing import NamedTuple

import numpy as np

from monitor.config.health import Task
from monitor.core.arrays import Floats
from monitor.core.health.tally import (
    ABSOLUTE,
    BINNED,
    BINS,
    CLAIMED,
    COUNT,
    HITS,
    POWERS,
    SQUARED,
    Table,
)

Figures = dict[str, float]

CALLED = slice(BINS // 2, None)  # the bins from the threshold up
TRUST = 5.0  # labels in a bin that weigh as much as the model's own word
LEAST_SEPARATION = 0.1  # of the classes' mean probabilities, to work out their true shares from


class Model(NamedTuple):
    """What it takes to read a table."""

    task: Task
    positive: str | None  # None for a regressor, or where no class stands out among many


def positive_class(seen: Table, task: Task) -> str | None:
    """The class 1 or true, or else the one given higher probabilities, or the rarer of two."""
    counts = seen.counts()
    if task == "probability":
        if "1" in counts or "0" in counts or not counts:
            return "1"
        mean = {
            name: seen.sums[seen.classes.index(name), POWERS.start] / n
            for name, n in counts.items()
        }
        likeliest = max(list(mean)[:2], key=mean.__getitem__)
        above = seen.sums[seen.classes.index(likeliest), HITS] / counts[likeliest]
        return likeliest if len(counts) > 1 or above >= 0.5 else None
    if task == "regression" or "2" in seen.classes:
        return None
    if "1" in seen.classes:
        return "1"
    return list(counts)[-1] if len(counts) == 2 else None


def realised(table: Table, model: Model) -> Figures:
    if table.labelled <= 0:
        return {}
    if model.task == "classes":
        return _of_classes(table, model.positive)
    if model.task == "regression":
        line = table.sums[0]
        return _defined(loss=(line[SQUARED], line[COUNT]), mae=(line[ABSOLUTE].sum(), line[COUNT]))
    positive, negative = _sides(table, model.positive)
    squares = (positive + negative)[POWERS][1] - 2 * positive[POWERS][0] + positive[COUNT]
    brier = _defined(loss=(squares, positive[COUNT] + negative[COUNT]))
    return brier | _of_bins(positive[BINNED], negative[BINNED])


def estimated(recent: Table, baseline: Table, model: Model) -> Figures:
    """The figures that the recent probabilities imply, once calibrated on the baseline's labels."""
    if model.task != "probability" or not recent.predictions:
        return {}
    count, stated = recent.stated
    chance = stated / np.maximum(count, 1)
    if len(baseline.counts()) > 1:
        positive, negative = (side[BINNED] for side in _sides(baseline, model.positive))
        chance = (positive + TRUST * chance) / (positive + negative + TRUST)
    return _of_bins(count * chance, count * (1 - chance))


def _sides(table: Table, name: str | None) -> tuple[Floats, Floats]:
    """The lines of the positive and the negative records.

    Where some are unlabelled, one class may be labelled more often than the other. The mean
    probability of all predictions then gives the true shares (Forman's adjusted count).
    """
    chosen = np.array([each == name for each in table.classes])
    positive, negative = table.sums[chosen].sum(axis=0), table.sums[~chosen].sum(axis=0)
    if min(positive[COUNT], negative[COUNT]) <= 0 or table.labelled >= table.predictions:
        return positive, negative
    one, other = positive / positive[COUNT], negative / negative[COUNT]
    high, low = one[POWERS.start], other[POWERS.start]
    if high - low < LEAST_SEPARATION:
        return positive, negative
    share = (table.stated[1].sum() / table.predictions - low) / (high - low)
    n = table.predictions
    share = np.clip(share, positive[COUNT] / n, 1 - negative[COUNT] / n)
    return one * share * table.labelled, other * (1 - share) * table.labelled


def _of_bins(positive: Floats, negative: Floats) -> Figures:
    positives, negatives = positive.sum(), negative.sum()
    caught, accused = positive[CALLED].sum(), negative[CALLED].sum()
    return _defined(
        accuracy=(caught + negatives - accused, positives + negatives),
        precision=(caught, caught + accused if negatives else 0),
        recall=(caught, positives),
        roc_auc=(np.sum(positive * (np.cumsum(negative) - negative / 2)), positives * negatives),
    )


def _of_classes(table: Table, positive: str | None) -> Figures:
    """Without a positive class, precision and recall are means over the classes."""
    count, hits, claimed = table.sums[:, [COUNT, HITS, CLAIMED]].T
    chosen = np.array([positive in (None, name) for name in table.classes])
    called = chosen & (claimed > 0) & (count < count.sum())
    present = chosen & (count > 0)
    return _defined(
        loss=(count.sum() - hits.sum(), count.sum()),
        accuracy=(hits.sum(), count.sum()),
        precision=(np.sum(hits[called] / claimed[called]), called.sum()),
        recall=(np.sum(hits[present] / count[present]), present.sum()),
    )


def _defined(**ratios: tuple[float, float]) -> Figures:
    return {name: max(0.0, float(a / b)) for name, (a, b) in ratios.items() if b > 0}
