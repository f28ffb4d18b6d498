"""Each field as metrics and pages show it."""

import math
from collections.abc import Sequence

import numpy as np

from monitor.core import robust
from monitor.core.alerts import Alert
from monitor.core.arrays import Floats
from monitor.core.drift.distances import shares_between
from monitor.core.drift.explain import category_shares, distances_of
from monitor.core.drift.gauge import Gauge
from monitor.core.judging import recent
from monitor.core.judging.baseline import Baseline
from monitor.core.rows import Rows
from monitor.core.schema import Field, Schema
from monitor.core.snapshot import FieldView, Histogram
from monitor.core.summarising.inference import TYPES
from monitor.core.summarising.summary import COUNT, HIGH, INVALID, LOW, MEAN, SQUARES
from monitor.core.summarising.windows import Window

BINS = 24
QUANTILES = {"p05": 0.05, "p25": 0.25, "p50": 0.5, "p75": 0.75, "p95": 0.95}
TOP = 5
LEAST_ROWS = 200


def fields(
    schema: Schema, windows: Sequence[Window], baseline: Baseline | None
) -> tuple[FieldView, ...]:
    """Statistics are of the last window. Comparisons reach back until they have rows enough."""
    typed = [(kind, f) for kind, group in zip(TYPES, schema.groups, strict=True) for f in group]
    if not windows:
        return tuple(FieldView(f.name, kind, 0, 0, 0, {}, {}, 0.0, {}, None) for kind, f in typed)
    last, lately = windows[-1].summary, recent.latest(windows, LEAST_ROWS)
    drift: dict[str, float] = {}
    if baseline:
        tracker = baseline.tracker
        for channel, evidence in zip(tracker.channels, tracker.evidence.tolist(), strict=True):
            if channel.kind == "drift" and evidence > drift.get(channel.field, 0.0):
                drift[channel.field] = evidence
    present = last.sample.present(schema).sum(axis=0) * last.accepted / max(len(last.sample), 1)
    quantiles = robust.quantiles(last.sample.numbers, [*QUANTILES.values()]).T.tolist()
    views = []
    for (kind, field), estimate in zip(typed, present, strict=True):
        j, count, invalid = schema.places[field.name], round(estimate), 0
        if kind == "number":
            count, invalid = int(last.moments[COUNT, j]), int(last.moments[INVALID, j])
        elif kind == "category":
            count = last.accepted - int(last.blanks[j])
        shown = count > 0 and not field.sensitive
        views.append(
            FieldView(
                field.name,
                kind,
                count,
                last.accepted - count - invalid,
                invalid,
                _stats(last.moments[:, j].tolist(), quantiles[j])
                if shown and kind == "number"
                else {},
                _top(last.sample, j) if shown and kind == "category" else {},
                drift.get(field.name, 0.0),
                distances_of(baseline.gauge, field.name, lately) if baseline else {},
                histogram(baseline.gauge, field, lately) if baseline else None,
            )
        )
    return tuple(views)


def _stats(moments: list[float], quantiles: list[float]) -> dict[str, float]:
    exact = {
        "mean": moments[MEAN],
        "variance": moments[SQUARES] / max(moments[COUNT] - 1, 1),
        "min": moments[LOW],
        "max": moments[HIGH],
    }
    return (
        exact if math.isnan(quantiles[0]) else exact | dict(zip(QUANTILES, quantiles, strict=True))
    )


def _top(rows: Rows, j: int) -> dict[str, float]:
    known = np.flatnonzero(rows.keys[:, j])
    _, first, counts = np.unique(rows.keys[known, j], return_index=True, return_counts=True)
    top = np.argsort(-counts, kind="stable")[:TOP]
    return {rows.words[known[first[t]], j]: float(counts[t] / len(known)) for t in top}


def evidence(alert: Alert, gauge: Gauge, windows: Sequence[Window]) -> dict[str, Histogram]:
    """The fields that an alert blames most, since its onset."""
    rows, blamed = recent.rows_of(windows[-min(alert.windows, 64) :]), alert.features[:3]
    watched = {field.name: field for field in gauge.schema.watched}
    drawn = {
        c.name: histogram(gauge, watched[c.name], rows, c.value)
        for c in blamed
        if c.name in watched
    }
    return {name: each for name, each in drawn.items() if each}


def histogram(gauge: Gauge, field: Field, rows: Rows, value: str | None = None) -> Histogram | None:
    if field.sensitive:
        return None
    if field.name in gauge.categories:
        return _bars(gauge, field.name, rows, value)
    return _bins(gauge, field.name, rows)


def _bars(gauge: Gauge, name: str, rows: Rows, value: str | None) -> Histogram | None:
    """`value` gets a bar of its own, however rare it was."""
    if (shares := category_shares(gauge, name, rows)) is None:
        return None
    part, j = gauge.categories[name], gauge.schema.places[name]
    labels, before, after = [*part.names, "(other)"], shares[0].tolist(), shares[1].tolist()
    own = np.flatnonzero(rows.words[:, j] == value)
    if value is not None and value not in part.names and len(own):
        was = float(part.tokens.shares(rows.keys[own[:1], j])[0])
        now = len(own) / int(np.count_nonzero(rows.keys[:, j]))
        labels.insert(-1, value)
        before[-1:], after[-1:] = (was, before[-1] - was), (now, after[-1] - now)
    shown = slice(None if max(before[-1], after[-1]) > 1e-6 else -1)
    return Histogram(tuple(labels[shown]), tuple(before[shown]), tuple(after[shown]))


def _bins(gauge: Gauge, name: str, rows: Rows) -> Histogram | None:
    if name not in gauge.references:
        return None
    both = gauge.references[name], _sorted(rows.numbers[:, gauge.schema.places[name]])
    if not len(both[1]):
        return None
    low = min(values[len(values) // 100] for values in both)
    high = max(values[-1 - len(values) // 100] for values in both)
    bins = BINS if high > low else 1
    width = float(high - low) / bins
    edges = low + width * np.arange(1, bins + 1)
    before, after = (tuple(shares_between(edges[:-1], values).tolist()) for values in both)
    return Histogram(_labels((edges - width / 2).tolist(), width), before, after)


def _labels(middles: list[float], width: float) -> tuple[str, ...]:
    """With as many decimals as tell neighbours apart."""
    if not 1e-6 < width < 1e10:
        return tuple(f"{middle:.6g}" for middle in middles)
    style = f"z,.{max(0, 1 - math.floor(math.log10(2 * width)))}f"
    return tuple([format(middle, style) for middle in middles])


def _sorted(values: Floats) -> Floats:
    return np.sort(values[~np.isnan(values)])
