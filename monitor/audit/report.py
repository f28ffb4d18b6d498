"""An audit as one self-contained page."""

import numpy as np

from monitor.audit.findings import Findings
from monitor.audit.method import Method
from monitor.audit.summary import STATISTICS, Summary
from monitor.core.arrays import Floats, Mask
from monitor.core.novelty.detectors.cook import Cook
from monitor.core.novelty.detectors.dbscan import Dbscan, k_distances
from monitor.core.rows import Rows
from monitor.pages.charts import Axis, Chart
from monitor.pages.html import page
from monitor.words import percent

MOST_FIELDS = 24  # that are charted, the most blamed first
MOST_DOTS = 1500  # of each colour in a chart
BINS = 40
TALL = 190  # pixels


def render(findings: Findings, summary: Summary, title: str) -> str:
    table, outliers, target = findings.table, findings.outliers, findings.settings.target
    blames = dict(zip(table.names, findings.blamed.sum(axis=0), strict=True))
    columns = {
        field.name: values
        for field, values in zip(table.schema.numbers, table.rows.numbers.T, strict=True)
        if not field.sensitive and not np.isnan(values).all()
    }
    shown = sorted(columns, key=lambda name: -blames[name])[:MOST_FIELDS]
    # These charts place single rows, and with few fields would give a sensitive one away.
    private = any(field.sensitive for field in table.schema.numbers)
    return page(
        "audit.html",
        title=title,
        summary=summary,
        keys=STATISTICS,
        unshown=len(columns) - len(shown),
        fields=[(_histogram(n, columns[n], outliers), _box(columns[n])) for n in shown],
        target=target,
        scatters=[
            _scatter(name, np.column_stack([columns[name], columns[target]]), outliers)
            for name in shown
            if target in columns and name != target
        ],
        structure=[
            chart
            for method in findings.methods.values()
            if not private
            for chart in _structure(method, table.rows, outliers)
        ],
    )


def _histogram(name: str, values: Floats, outliers: Mask) -> Chart:
    x, known = _axis(values), ~np.isnan(values)
    edges = np.linspace(x.low, x.high, BINS + 1)
    # Square roots, or the few rows in a tail would not show.
    every, odd = (np.sqrt(np.histogram(values[m], edges)[0]) for m in (known, known & outliers))
    chart = Chart(name, x, Axis(0, every.max()), height=90)
    return chart.columns(every.tolist(), "baseline", "all").columns(
        odd.tolist(), "critical", "outliers"
    )


def _box(values: Floats) -> Chart:
    values = values[~np.isnan(values)]
    q1, median, q3 = np.quantile(values, [0.25, 0.5, 0.75])
    inside = (values >= q1 - 1.5 * (q3 - q1)) & (values <= q3 + 1.5 * (q3 - q1))
    x, beyond = _axis(values), _thinned(np.sort(values[~inside]))
    return (
        Chart("", Axis(x.low, x.high), Axis(-1, 1), height=16)
        .line([q1, q3, q3, q1, q1, median, median], [1, 1, -1, -1, 1, 1, -1])
        .line([values[inside].min(), q1, q1, q3, values[inside].max()], [0, 0, None, 0, 0])
        .dots(beyond, np.zeros(len(beyond)), "warning")
    )


def _scatter(title: str, pairs: Floats, marked: Mask, name: str = "outliers") -> Chart:
    chart = Chart(title, _axis(pairs[:, 0]), _axis(pairs[:, 1]), TALL)
    for which, style, key in ((~marked, "baseline", ""), (marked, "critical", name)):
        x, y = _thinned(pairs[which]).T
        chart.dots(x, y, style, key)
    return chart


def _structure(method: Method, rows: Rows, outliers: Mask) -> list[Chart]:
    detector, x = method.detector, method.sample
    if method.name == "pca" and x.shape[1] > 1:
        (shares, axes), centred = method.components, method.space.place(rows).x - x.mean(axis=0)
        pairs = {"First": slice(2), "Last": slice(-2, None)}
        return [
            _scatter(
                f"{end} two components: {percent(shares[two].sum())} of the variance",
                centred @ axes[:, two],
                outliers,
            )
            for end, two in pairs.items()
        ]
    if isinstance(detector, Dbscan):
        curve = _thinned(np.sort(k_distances(x, detector.min_samples)))
        title = f"k-distance, k = {detector.min_samples}, over the share of rows"
        along, up = Axis.of([0, 1], percent), Axis.of([0, curve[-1], detector.eps])
        chart = Chart(title, along, up, TALL).line(np.linspace(0, 1, len(curve)), curve)
        return [chart.rule(detector.eps, "eps")]
    if isinstance(detector, Cook):
        influence = np.column_stack(detector.influence(method.space.place(rows)))
        title = "Influence: studentised residual over leverage"
        return [_scatter(title, influence, method.flagged, "above Cook's cut-off")]
    return []


def _axis(values: Floats) -> Axis:
    return Axis.of([np.fmin.reduce(values), np.fmax.reduce(values)])


def _thinned(values: Floats) -> Floats:
    """Evenly, with the first and the last."""
    places = np.linspace(0, len(values) - 1, min(len(values), MOST_DOTS))
    return np.take(values, places.astype(int), axis=0)
