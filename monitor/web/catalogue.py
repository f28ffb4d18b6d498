"""Every metric, less the prefix `drift_monitor_`: its labels and its meaning.

A name that ends in `_total` is a counter, and any other is a gauge.
"""

PREFIX = "drift_monitor_"

METRICS: dict[str, tuple[str, str]] = {
    # Each process.
    "ready": ("", "1 if the state is restored and the broker is reachable."),
    "broker_reachable": ("", "1 if the broker answered the last probe."),
    "last_progress_timestamp_seconds": ("", "When the loop last turned."),
    "last_checkpoint_timestamp_seconds": ("", "When the state was last saved."),
    # Each process, for the partitions that it reads.
    "lag_records": ("stream", "Records not read yet. Absent while unknown."),
    "partitions": ("stream", "Partitions that this process reads."),
    "caught_up": ("stream", "1 if they are read to their end."),
    "paused": ("stream", "1 while reading has stopped, as in a schema registry outage."),
    "last_record_timestamp_seconds": ("stream", "When a record was last read."),
    "offset_jumps_total": ("stream", "Times that retention or a new topic moved the position."),
    # The process that judges the stream.
    "stream_info": ("stream domain", "Always 1."),
    "records_total": ("stream", "Records read, rejected ones too. Exact across restarts."),
    "rejected_records_total": ("stream reason", "Records set aside, by reason."),
    "late_records_total": ("stream", "Records that came after their window had closed."),
    "novel_records_total": ("stream", "Records flagged as novel."),
    "windows_total": ("stream", "Windows closed."),
    "last_window_timestamp_seconds": ("stream", "The end of the last window, in event time."),
    "stage": ("stream stage", "1 for the present stage: warming_up, scoring or judging."),
    "warmup_progress_ratio": ("stream", "How far the warm-up has come."),
    "baseline_version": ("stream", "Changes when a baseline is accepted or rolled back."),
    "segments": ("stream", "Segments with a baseline of their own."),
    "muted": ("stream", "1 while the whole stream is muted."),
    "muted_segments": ("stream", "Segments that are muted."),
    "novelty_ratio": ("stream", "The share of novel records in the last window."),
    "drift": ("stream", "The strongest evidence of any field, over its alarm threshold."),
    "feature_drift": ("stream feature", "Evidence over the alarm threshold: 1 is an alarm."),
    "feature_missing_ratio": ("stream feature", "The missing share in the last window."),
    "feature_distance": ("stream feature measure", "The last window's distance from the baseline."),
    "features_omitted": ("stream", "Fields that the cap on series leaves out."),
    "model_performance": ("stream measure basis", "Realised, baseline or estimated performance."),
    "label_coverage_ratio": ("stream", "The share of predictions whose label has come."),
    "label_join_waiting": ("stream state", "Predictions that are pending, and early labels."),
    "label_join_total": ("stream outcome", "What became of predictions and their late labels."),
    "alert_active": ("stream kind", "1 while an incident of this kind is open."),
    "incidents": ("stream kind severity", "Open incidents, less those found while catching up."),
    "blamed_feature": ("stream kind feature change", "The effect of a field that is to blame."),
    "retraining_triggers_total": ("stream", "Triggers, dry runs too. Exact across restarts."),
    "retraining_held": ("stream reason", "1 while a trigger is due but must wait."),
    # The same process, which also delivers.
    "delivery_up": ("destination", "0 if the last attempt failed."),
    "delivery_pending_messages": ("destination", "Messages that wait in the outbox."),
    "delivery_oldest_timestamp_seconds": ("destination", "When the oldest of them was queued."),
    "delivered_messages_total": ("destination", "Messages that arrived."),
    "delivery_failures_total": ("destination", "Attempts that failed."),
    "dropped_messages_total": ("destination", "Messages given up."),
}
