"""What is watched of a model: each measure turns a table into readings, and a rise into words."""

import math
from typing import Literal

import msgspec
import numpy as np

from monitor.config.stream import StreamSettings
from monitor.core.alerts import Change
from monitor.core.arrays import Floats
from monitor.core.drift.channels import Channel, Reading
from monitor.core.findings import Account, amount, percent
from monitor.core.health.figures import Model
from monitor.core.health.tally import ABSOLUTE, COUNT, HITS, POWERS, SIZED, Table
from monitor.core.summarising.encoding import HIDDEN

LARGEST_ERROR = 10.0  # typical errors: one wild label neither pages nor blinds
LEAST_SD = 0.1  # of a probability, so that a shift in its third decimal is no effect
# The powers of 1 - p, from those of p.
_MIRROR = np.array(
    [[1, 0, 0, 0, 0], [1, -1, 0, 0, 0], [1, -2, 1, 0, 0], [1, -3, 3, -1, 0], [1, -4, 6, -4, 1]]
)


class Measure(msgspec.Struct, frozen=True):
    """The errors on all records or on one true class, or else that class's share of records.

    The errors on one class do not depend on how many labels the other classes have got.
    """

    of: Literal["errors", "share"]
    name: str | None = None  # the class

    def channels(self, model: Model) -> list[Channel]:
        if model.task == "regression":
            return [Channel("", "error", rises=True)]
        wrong = Channel("", "wrong", share=True, rises=True)
        if model.task == "classes" or self.of == "share":
            return [wrong]
        return [wrong, Channel("", "doubt", unit=LEAST_SD, rises=True)]

    def is_in(self, table: Table) -> bool:
        """Whether the table has labels that say anything of it."""
        if self.name is None or self.of == "share":
            return table.labelled > 0
        return self.name in table.classes and table.sums[table.classes.index(self.name), COUNT] > 0

    def reading(self, table: Table, model: Model, scale: float) -> Reading:
        """`scale` is a regressor's typical error."""
        reading = np.zeros((5, len(self.channels(model))))
        for name, line in zip(table.classes, table.sums, strict=False):
            if self.name in (None, name) and line[COUNT] > 0:
                if self.of == "share":
                    reading[:, 0] = _events(max(table.predictions, line[COUNT]), line[COUNT])
                else:
                    reading += _errors(line, name == model.positive, model, scale)
        if self.of == "share" and table.labelled > 0:
            reading[0] = max(reading[0, 0], table.predictions)
        return reading

    def tell(
        self, before: Table, after: Table, model: Model, scale: float, settings: StreamSettings
    ) -> Account:
        label, field = settings.label or "", settings.fields.get(settings.label or "")
        hidden = bool(field and field.sensitive)
        name = HIDDEN if hidden else self.name
        if self.of == "share":
            old, new = (
                each.counts().get(self.name or "", 0) / each.labelled for each in (before, after)
            )
            phrase = f"{label} is more often {name}: {percent(old)} to {percent(new)}"
            return Account(phrase, (Change(label, "category", _effect(old, new), old, new, name),))
        (old, *doubt), (new, *doubt_now) = (self._means(t, model, scale) for t in (before, after))
        if model.task == "regression":
            old, new = old * scale, new * scale
            move = f"from {amount(old, new)} to {amount(new, old)}"
            phrase = f"the model's mean absolute error rose {move}"
            change = Change(settings.prediction or "", "mae", new / (old or new) - 1, old, new)
            return Account(phrase, (change,))
        where = "" if self.name is None else f" on {label} {name}"
        if doubt and _effect(old, new) < _effect(doubt[0], doubt_now[0]) / 2:
            old, new = doubt[0], doubt_now[0]
            metric, words = "confidence", f"mean probability for the right class{where}"
        elif self.name is None:
            metric = words = "accuracy"
        elif model.positive is None:
            metric, words = "recall", f"recall{where}"
        elif self.name == model.positive:
            metric = words = "recall"
        else:
            metric, words = "false_positive_rate", "false positive rate"
        effect = _effect(old, new)
        if metric != "false_positive_rate":
            old, new = 1 - old, 1 - new
        move = f"{'rose' if new > old else 'fell'} from {_share(old, new)} to {_share(new, old)}"
        change = Change(settings.prediction or "", metric, effect, old, new, name)
        return Account(f"the model's {words} {move}", (change,))

    def _means(self, table: Table, model: Model, scale: float) -> list[float]:
        reading = self.reading(table, model, scale)
        return [float(each) for each in reading[1] / np.maximum(reading[0], 1)]


def typical_error(table: Table) -> float:
    """A regressor's error in the octave of the ninth decile of those that are not zero."""
    count, size = table.sums[0, SIZED], table.sums[0, ABSOLUTE]
    count = np.where(size > 0, count, 0)
    octave = np.argmax(np.cumsum(count) >= 0.9 * count.sum())
    return float(size[octave] / count[octave]) if count[octave] > 0 else 1.0


def _errors(line: Floats, positive: bool, model: Model, scale: float) -> Reading:
    n, hits = line[COUNT], line[HITS]
    if model.task == "classes":
        return _events(n, n - hits)[:, None]
    if model.task == "regression":
        size = np.clip(line[ABSOLUTE] / np.maximum(line[SIZED], 1) / scale, 0, LARGEST_ERROR)
        return np.asarray(line[SIZED] @ np.vander(size, 5, increasing=True))[:, None]
    powers = np.array([n, *line[POWERS]])
    if positive:
        return np.column_stack([_events(n, n - hits), _MIRROR @ powers])
    return np.column_stack([_events(n, hits), powers])


def _events(trials: float, events: float) -> Floats:
    return np.array([trials, *[events] * 4])


def _effect(before: float, after: float) -> float:
    middle = (before + after) / 2
    return round((after - before) / math.sqrt(max(middle * (1 - middle), 1e-9)), 3)


def _share(value: float, beside: float) -> str:
    return (
        f"{amount(round(100 * value, 2), 100 * beside)}%"
        if abs(value - beside) < 0.05
        else percent(value)
    )
