"""The findings as plain data: what `--json` holds, and what the terminal and the page show."""

from itertools import compress

import msgspec
import numpy as np

from monitor.audit.findings import Findings
from monitor.audit.method import Method
from monitor.config.novelty import NoveltySettings
from monitor.core.arrays import Floats
from monitor.core.novelty.detectors.cook import Cook
from monitor.core.novelty.detectors.dbscan import Dbscan
from monitor.core.novelty.detectors.isolation_forest import IsolationForest
from monitor.core.novelty.detectors.pca import Pca
from monitor.core.rows import MISSING

STATISTICS = ("mean", "sd", "min", "q1", "median", "q3", "max")
RULES = {
    "zscore": "a value beyond 3 standard deviations",
    "chebyshev": "a value past Chebyshev's 5% bound",
    "tukey": "a value 1.5 IQR outside the quartiles",
    "mad": "a modified z-score above 3.5",
    "categories": "a value among a field's rarest 0.5%",
}


class Statistics(msgspec.Struct):
    """Of one number. Each holds `count` and, if that is not 0, the `STATISTICS`."""

    all: dict[str, float]
    without_outliers: dict[str, float]


class Outlier(msgspec.Struct):
    row: int
    methods: list[str]
    features: list[str]


class Summary(msgspec.Struct):
    """Rows are counted from 0, without a header line."""

    rows: int
    rejected: dict[int, str]
    invalid: dict[str, list[int]]  # by number, the rows where it holds a word or an infinity
    fields: list[str]
    skipped: dict[str, str]
    votes: int
    flagged: dict[str, list[int]]
    rules: dict[str, str]
    overlap: dict[str, dict[str, int]]  # the rows that both methods flag
    outliers: list[Outlier]  # strangest first
    statistics: dict[str, Statistics]
    pca: dict[str, list[float]] | None  # explained_variance: each component's share
    dbscan: dict[str, float] | None


def summarise(findings: Findings) -> Summary:
    table, methods, names = findings.table, findings.methods, findings.table.names
    places, flags, outliers = table.rows.offset, findings.flags, findings.outliers
    both = [np.count_nonzero(flags[:, line], axis=1).tolist() for line in flags]
    found = zip(places[outliers].tolist(), flags.T[outliers], findings.blamed, strict=True)
    listed = [
        Outlier(row, list(compress(methods, by)), list(compress(names, blamed)))
        for row, by, blamed in found
    ]
    summary = Summary(
        rows=len(places),
        rejected=table.rejected,
        invalid={
            field.name: places[wrong].tolist()
            for field, wrong in zip(
                table.schema.numbers, table.rows.faults.T > MISSING, strict=True
            )
            if wrong.any()
        },
        fields=list(names),
        skipped=table.schema.skipped,
        votes=findings.votes,
        flagged={name: places[method.flagged].tolist() for name, method in methods.items()},
        rules={name: _rule(method, findings.settings.novelty) for name, method in methods.items()},
        overlap={
            name: dict(zip(methods, line, strict=True))
            for name, line in zip(methods, both, strict=True)
        },
        outliers=[listed[i] for i in np.argsort(-findings.excess, kind="stable")],
        statistics={
            field.name: Statistics(statistics(values), statistics(values[~outliers]))
            for field, values in zip(table.schema.numbers, table.rows.numbers.T, strict=True)
            if not field.sensitive
        },
        pca=None,
        dbscan=None,
    )
    for method in methods.values():
        if isinstance(method.detector, Pca):
            summary.pca = {"explained_variance": method.components[0].tolist()}
        elif isinstance(dbscan := method.detector, Dbscan):
            summary.dbscan = {"eps": dbscan.eps, "min_samples": dbscan.min_samples}
    return summary


def statistics(values: Floats) -> dict[str, float]:
    values = values[~np.isnan(values)]
    if not len(values):
        return {"count": 0}
    sd = values.std(ddof=min(1, len(values) - 1))
    figures = values.mean(), sd, *np.quantile(values, [0, 0.25, 0.5, 0.75, 1])
    return {"count": len(values), **dict(zip(STATISTICS, map(float, figures), strict=True))}


def _rule(method: Method, settings: NoveltySettings) -> str:
    detector = method.detector
    if isinstance(detector, Dbscan):
        return f"noise at eps {detector.eps:.3g}, min_samples {detector.min_samples}"
    if isinstance(detector, Cook):
        rule = "4/n" if settings.cook == "4/n" else "3 times the mean"
        return f"Cook's distance above {rule} ({detector.most:.3g})"
    if isinstance(detector, IsolationForest):
        return f"its strangest {100 * settings.contamination:g}%"
    return RULES.get(method.name, "a score 1.5 IQR above the upper quartile")
