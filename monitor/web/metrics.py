"""A `Status` as Prometheus text. Each scrape is built afresh, so what has gone is not served."""

from collections.abc import Iterable, Iterator
from typing import get_args

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from monitor.config.delivery import Severity
from monitor.config.stream import Kind
from monitor.core.snapshot import Snapshot, Stage
from monitor.decoding import REASONS
from monitor.delivery.view import DestinationView, LedgerView
from monitor.retraining import Hold
from monitor.web.catalogue import METRICS, PREFIX
from monitor.web.status import Status, StreamStatus

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
FEATURES_PER_STREAM = 50
FEATURES_IN_ALL = 1000
MOST_BLAMED = 3  # for each kind of incident
WAITING = ("pending", "early")  # of the label join's counts, those that also fall

# A metric's name, its value (None leaves it out) and the labels after the first.
Sample = tuple[str, float | None, *tuple[str, ...]]


def exposition(status: Status) -> bytes:
    return generate_latest(_Scrape(status))


class _Scrape(Collector):
    def __init__(self, status: Status) -> None:
        self._status = status

    def collect(self) -> Iterable[Metric]:
        families = {}
        for name, (labels, meaning) in METRICS.items():
            family = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
            families[name] = family(PREFIX + name, meaning, labels=labels.split())
        for owner, samples in _sources(self._status):
            for name, value, *rest in samples:
                if value is not None:
                    families[name].add_metric([*owner, *rest], float(value))
        return [family for family in families.values() if family.samples]


def _sources(status: Status) -> Iterator[tuple[list[str], Iterable[Sample]]]:
    yield [], _process(status)
    cap = max(1, min(FEATURES_PER_STREAM, FEATURES_IN_ALL // max(1, len(status.streams))))
    for stream in status.streams:
        yield [stream.name], _reading(stream)
        if stream.snapshot and stream.judge:
            yield [stream.name], _verdict(stream.snapshot)
            yield [stream.name], _features(stream.snapshot, cap)
            if ledger := status.deliveries.streams.get(stream.name):
                yield [stream.name], _actions(ledger)
    if any(stream.judge for stream in status.streams):
        for destination in status.deliveries.destinations:
            yield [destination.name], _delivery(destination)


def _process(status: Status) -> Iterator[Sample]:
    yield "ready", status.why_not_ready() is None
    yield "broker_reachable", status.broker_reachable
    yield "last_progress_timestamp_seconds", status.last_progress
    yield "last_checkpoint_timestamp_seconds", status.last_checkpoint


def _reading(stream: StreamStatus) -> Iterator[Sample]:
    yield "lag_records", stream.lag
    yield "partitions", stream.partitions
    yield "caught_up", stream.caught_up
    yield "paused", stream.paused is not None
    yield "last_record_timestamp_seconds", stream.last_record
    yield "offset_jumps_total", stream.offset_jumps


def _verdict(snapshot: Snapshot) -> Iterator[Sample]:
    yield "stream_info", 1, snapshot.domain
    yield "records_total", snapshot.records
    # From 0, or `rate` would miss the first rejects for a reason.
    for reason, count in (dict.fromkeys(REASONS, 0) | snapshot.rejected).items():
        yield "rejected_records_total", count, reason
    yield "late_records_total", snapshot.late
    yield "novel_records_total", snapshot.novel
    yield "windows_total", snapshot.windows
    yield "last_window_timestamp_seconds", snapshot.time
    for stage in get_args(Stage):
        yield "stage", stage == snapshot.stage, stage
    yield "warmup_progress_ratio", snapshot.warmup_progress
    yield "baseline_version", snapshot.baseline_version
    yield "segments", snapshot.segments
    yield "muted", "" in snapshot.mutes
    yield "muted_segments", len(snapshot.mutes.keys() - {""})
    yield "novelty_ratio", snapshot.novelty_rate
    for kind in get_args(Kind):
        yield "alert_active", any(alert.kind == kind for alert in snapshot.active), kind
    for model in snapshot.performance[-1:]:  # a version is a data value, so it is no label
        for basis in ("realised", "baseline", "estimated"):
            for measure, value in getattr(model, basis).items():
                yield "model_performance", value, measure, basis
        yield "label_coverage_ratio", model.label_coverage
    for name, count in snapshot.labels.items():
        yield "label_join_waiting" if name in WAITING else "label_join_total", count, name


def _features(snapshot: Snapshot, cap: int) -> Iterator[Sample]:
    yield "drift", max((field.drift for field in snapshot.fields), default=None)
    yield "features_omitted", max(0, len(snapshot.fields) - cap)
    # Fields in alarm come first. The others keep their order, so a calm stream keeps its series.
    for field in sorted(snapshot.fields, key=lambda f: -f.drift if f.drift >= 1 else 0)[:cap]:
        yield "feature_drift", field.drift, field.name
        seen = field.count + field.missing
        yield "feature_missing_ratio", field.missing / seen if seen else None, field.name
        for measure, distance in field.distances.items():
            yield "feature_distance", distance, field.name, measure


def _actions(ledger: LedgerView) -> Iterator[Sample]:
    for kind in get_args(Kind):
        alerts = [alert for alert in ledger.announced if alert.kind == kind]
        for severity in get_args(Severity):
            yield "incidents", sum(alert.severity == severity for alert in alerts), kind, severity
        blamed: dict[tuple[str, str], float] = {}
        for change in (change for alert in alerts for change in alert.features):
            blamed.setdefault((change.name, change.change), change.effect)
        for labels, effect in list(blamed.items())[:MOST_BLAMED]:
            yield "blamed_feature", effect, kind, *labels
    yield "retraining_triggers_total", ledger.triggers
    for reason in get_args(Hold):
        yield "retraining_held", reason == ledger.retraining_held, reason


def _delivery(destination: DestinationView) -> Iterator[Sample]:
    yield "delivery_up", destination.error is None
    yield "delivery_pending_messages", destination.pending
    yield "delivery_oldest_timestamp_seconds", destination.oldest
    yield "delivered_messages_total", destination.delivered
    yield "delivery_failures_total", destination.failures
    yield "dropped_messages_total", destination.dropped
