"""A stream's snapshot, arranged for a person: its state, its incidents and their charts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import takewhile

from monitor.core.alerts import Alert
from monitor.core.snapshot import FieldView, Histogram, Snapshot
from monitor.pages.charts import Axis, Chart
from monitor.words import number, percent

SEVERITIES = ("info", "warning", "critical")
MOST_EVIDENCE = 3.0  # evidence grows without limit in an incident, and would flatten the rest
MOST_INCIDENTS = 200
MOST_FIELDS = 60

METRICS: dict[str, tuple[str, Callable[[float | None], str]]] = {
    "loss": ("Loss", number),
    "accuracy": ("Accuracy", percent),
    "precision": ("Precision", percent),
    "recall": ("Recall", percent),
    "roc_auc": ("ROC AUC", number),
    "mae": ("Mean absolute error", number),
}
DIAGNOSES = {
    "broken_feed": "The feed is broken. Mend it before anything else, and do not retrain on it.",
    "sensor_fault": "A sensor looks faulty. Check it, and do not retrain on its readings.",
    "new_pattern": "These records are unlike any before. Look at some of them.",
    "input_shift_performance_intact": "The inputs moved, but the model does as well as before.",
    "input_shift_performance_down": "The inputs moved, and the model does worse on them.",
    "concept_drift": "The right answers changed. The model needs retraining on recent labels.",
    "unknown": "There are no labels yet to say whether the model suffers.",
}


@dataclass(frozen=True)
class Overlay:
    """A field's distribution over its baseline: a chart for numbers, bars for categories."""

    name: str
    histogram: Histogram
    numeric: bool

    def chart(self, height: int = 84, labelled: bool = True) -> Chart:
        bins = self.histogram
        marked = range(len(bins.labels) // 8, len(bins.labels), max(1, len(bins.labels) // 4))
        x = Axis(0, len(bins.labels), [(i + 0.5, bins.labels[i]) for i in marked if labelled])
        # Beside one towering bin, a change in the tail would be a pixel high.
        power, title = (0.5, f"{self.name} (root scale)") if self.tallest > 0.4 else (1, self.name)
        chart = Chart(title, x, Axis(0, self.tallest**power), height)
        for style, shares in (("baseline", bins.baseline), ("current", bins.current)):
            chart.columns([share**power for share in shares], style, style)
        return chart

    def shares(self, most: int = 6) -> list[tuple[str, float, float]]:
        """The categories that moved most, with their baseline and current shares."""
        bins = self.histogram
        rows = zip(bins.labels, bins.baseline, bins.current, strict=True)
        return sorted(rows, key=lambda row: -abs(row[2] - row[1]))[:most]

    @property
    def tallest(self) -> float:
        return max((*self.histogram.baseline, *self.histogram.current), default=0) or 1


@dataclass(frozen=True)
class Incident:
    first: Alert  # the earliest of its alerts that is known, which says why it fired
    last: Alert
    overlays: list[Overlay]
    advice: str

    @property
    def is_open(self) -> bool:
        return self.last.status != "resolved"


class StreamView:
    metrics = METRICS

    def __init__(self, snapshot: Snapshot, alerts: Sequence[Alert] | None) -> None:
        self.snapshot = snapshot
        lives: dict[str, list[Alert]] = {}
        for alert in (*snapshot.incidents, *snapshot.active) if alerts is None else alerts:
            if alert.stream == snapshot.stream:
                lives.setdefault(alert.id, []).append(alert)
        self.incidents = [self._incident(life[0], life[-1]) for life in lives.values()]
        self.open = sorted((each for each in self.incidents if each.is_open), key=_urgency)[::-1]
        self.listed = self.incidents[-MOST_INCIDENTS:]
        self.fields = sorted(snapshot.fields, key=lambda field: -field.drift)[:MOST_FIELDS]
        self._timed = all(point.time is not None for point in snapshot.timeline)
        self._x = [self._place(point.record, point.time) for point in snapshot.timeline]

    @property
    def urgency(self) -> int:
        return _urgency(self.open[0]) if self.open else -1

    @property
    def tone(self) -> str:
        if self.open:
            return self.open[0].last.severity
        if "" in self.snapshot.mutes:
            return "info"
        return "good" if self.snapshot.stage == "judging" else "current"

    @property
    def state(self) -> str:
        if self.open:
            return ", ".join(dict.fromkeys(incident.last.kind for incident in self.open))
        if "" in self.snapshot.mutes:
            return "muted"
        return "quiet" if self.snapshot.stage == "judging" else "learning"

    def overlay(self, field: FieldView) -> Overlay | None:
        if not field.histogram or not field.histogram.labels:
            return None
        return Overlay(field.name, field.histogram, field.type == "number")

    def timelines(self) -> list[Chart]:
        points, charts = self.snapshot.timeline, []
        if len(points) < 2:
            return []
        warmup = sum(1 for _ in takewhile(lambda point: not point.drift, points))
        drift = [None if i < warmup else point.drift for i, point in enumerate(points)]
        top = min(max(1.25, *(point.drift for point in points)), MOST_EVIDENCE)
        chart = self._chart(
            "Evidence of change in the inputs", Axis.of([0, top]), ("drift", "quality")
        )
        charts.append(chart.line(self._x, drift).rule(1, "alarm"))
        rates = [point.novelty_rate for point in points]
        if any(rate is not None for rate in rates):
            chart = self._chart("Novelty rate", Axis.of([0, 0.01, *rates], percent), ("novelty",))
            charts.append(chart.line(self._x, rates))
        return charts + self._performance()

    def _performance(self) -> list[Chart]:
        """One figure over time: recall where positives are so rare that accuracy says nothing."""
        figures = [point.performance for point in self.snapshot.timeline]
        latest = next((each for each in reversed(figures) if each), {})
        accuracy = latest.get("accuracy", latest.get("estimated_accuracy"))
        recall = latest.get("recall", latest.get("estimated_recall", 1))
        key = (
            "mae"
            if accuracy is None
            else "recall"
            if 1 - recall > 4 * (1 - accuracy)
            else "accuracy"
        )
        realised = [each.get(key) for each in figures]
        estimated = [each.get(f"estimated_{key}") for each in figures]
        known = [value for value in (*realised, *estimated) if value is not None]
        if not known:
            return []
        name, write = METRICS[key]
        y = Axis.of([0, *known] if key == "mae" else [0.9 * min(known), 1], write)
        chart = self._chart(f"The model's {name.lower()}", y, ("concept",))
        if any(value is not None for value in estimated):
            chart.line(self._x, estimated, "estimate", "estimated")
        return [chart.line(self._x, realised, "current", "realised")]

    def _chart(self, title: str, y: Axis, kinds: Sequence[str]) -> Chart:
        x = Axis.of_times(self._x) if self._timed else Axis.of(self._x, ticks=7)
        chart = Chart(title, x, y, height=84)
        for incident in self.listed:
            first, last = incident.first, incident.last
            if first.kind in kinds:
                length = first.windows * self.snapshot.timeline[-1].records
                start = self._place(first.record - length, last.since or first.time)
                stop = x.high if incident.is_open else self._place(last.record, last.time)
                chart.band(start, stop, first.kind, first.summary)
                chart.legend[f"{first.kind} incident"] = f"shade {first.kind}"
        return chart

    def _place(self, record: int, time: datetime | float | None) -> float:
        if not self._timed or time is None:
            return record
        return time.timestamp() if isinstance(time, datetime) else time

    def _incident(self, first: Alert, last: Alert) -> Incident:
        numbers = {field.name for field in self.snapshot.fields if field.type == "number"}
        overlays = [
            Overlay(name, histogram, name in numbers)
            for name, histogram in self.snapshot.evidence.get(last.id, {}).items()
            if histogram.labels
        ]
        moot = last.diagnosis == "unknown" and not self.snapshot.performance
        return Incident(first, last, overlays, "" if moot else DIAGNOSES[last.diagnosis])


def _urgency(incident: Incident) -> int:
    return SEVERITIES.index(incident.last.severity)
