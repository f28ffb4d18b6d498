"""Writes Grafana's dashboards, and its alert rules from Prometheus's: `python generate.py`."""

import json
from pathlib import Path

import yaml

HERE = Path(__file__).parent
DATASOURCE = {"type": "prometheus", "uid": "${datasource}"}
PROVISIONED_UID = "prometheus"  # alert rules cannot use a variable
JOB = 'job=~"$job"'
STREAM = f'{JOB}, stream="$stream"'
GREEN_THEN_RED = [{"color": "green", "value": None}, {"color": "red", "value": 1}]
RED_THEN_GREEN = [{"color": "red", "value": None}, {"color": "green", "value": 1}]


def panel(kind, title, query, legend, unit, width, defaults):
    return {
        "type": kind,
        "title": title,
        "datasource": DATASOURCE,
        "gridPos": {"w": width, "h": 4 if kind == "stat" else 8},
        "fieldConfig": {"defaults": {"unit": unit, **defaults}},
        "targets": [
            {"refId": "A", "expr": query, "legendFormat": legend, "instant": kind == "stat"}
        ],
    }


def stat(title, query, steps=None, unit="short"):
    thresholds = {"mode": "absolute", "steps": steps or [{"color": "text", "value": None}]}
    return panel("stat", title, query, title, unit, 6, {"thresholds": thresholds})


def graph(title, query, legend, unit="short", **defaults):
    return panel("timeseries", title, query, legend, unit, 12, defaults)


def evidence(title, query, legend):
    thresholds = {"mode": "absolute", "steps": GREEN_THEN_RED}
    line = {"thresholdsStyle": {"mode": "dashed"}}
    return graph(f"{title} (1 is an alarm)", query, legend, thresholds=thresholds, custom=line)


def timeline(title, query, legend, **defaults):
    defaults |= {
        "thresholds": {"mode": "absolute", "steps": GREEN_THEN_RED},
        "color": {"mode": "thresholds"},
    }
    options = {"showValue": "never", "legend": {"showLegend": False}}
    return panel("state-timeline", title, query, legend, "short", 24, defaults) | {
        "options": options
    }


def value(metric, where, by="stream", over="max"):
    """Aggregated, so that a series does not break when another replica takes its stream over."""
    return f"{over} by ({by}) (drift_monitor_{metric}{{{where}}})"


def rate(metric, where, by="stream", over="max"):
    return f"{over} by ({by}) (rate(drift_monitor_{metric}{{{where}}}[$__rate_interval]))"


def fleet():
    url = "/d/drift-monitor-stream?var-stream=${__field.labels.stream}&${__url_time_range}"
    links = [{"title": "Open the stream", "url": url}]
    stream, destination = "{{stream}}", "{{destination}}"
    return [
        stat("Processes ready", f"sum(drift_monitor_ready{{{JOB}}})", RED_THEN_GREEN),
        stat("Streams", f"count({value('stream_info', JOB)})"),
        stat(
            "Open incidents",
            f"sum({value('incidents', JOB, 'stream, kind, severity')})",
            GREEN_THEN_RED,
        ),
        stat(
            "Failing destinations",
            f"sum(1 - {value('delivery_up', JOB, 'destination', 'min')})",
            GREEN_THEN_RED,
        ),
        timeline("Incidents", value("alert_active", JOB), stream, links=links),
        evidence("Drift", value("drift", JOB), stream),
        graph("Novel records", value("novelty_ratio", JOB), stream, "percentunit", links=links),
        graph("Records read", rate("records_total", JOB), stream, "cps", links=links),
        graph("Lag, in records", value("lag_records", JOB, over="sum"), stream, links=links),
        graph(
            "Messages waiting",
            value("delivery_pending_messages", JOB, "destination", "sum"),
            destination,
        ),
        graph(
            "Failed deliveries",
            rate("delivery_failures_total", JOB, "destination", "sum"),
            destination,
            "cps",
        ),
    ]


def stream():
    psi = f'{STREAM}, measure="psi"'
    return [
        stat("Warm-up", value("warmup_progress_ratio", STREAM), unit="percentunit"),
        stat("Records", value("records_total", STREAM)),
        stat("Baseline version", value("baseline_version", STREAM)),
        stat("Retraining triggers", value("retraining_triggers_total", STREAM)),
        timeline("Incidents", value("alert_active", STREAM, "kind"), "{{kind}}"),
        evidence("Drift by field", value("feature_drift", STREAM, "feature"), "{{feature}}"),
        graph(
            "Effect of the fields to blame",
            value("blamed_feature", STREAM, "feature, change"),
            "{{feature}}: {{change}}",
        ),
        graph(
            "Population stability index", value("feature_distance", psi, "feature"), "{{feature}}"
        ),
        graph(
            "Missing values",
            value("feature_missing_ratio", STREAM, "feature"),
            "{{feature}}",
            "percentunit",
        ),
        graph("Novel records", value("novelty_ratio", STREAM), "novel", "percentunit"),
        graph(
            "Model performance",
            value("model_performance", STREAM, "measure, basis"),
            "{{measure}}, {{basis}}",
        ),
        graph("Records read", rate("records_total", STREAM), "read", "cps"),
        graph(
            "Records rejected",
            rate("rejected_records_total", STREAM, "reason"),
            "{{reason}}",
            "cps",
        ),
        graph("Lag, in records", value("lag_records", STREAM, over="sum"), "lag"),
        graph("Retraining held", value("retraining_held", STREAM, "reason"), "{{reason}}"),
    ]


def variable(name, selector, **more):
    query = f"label_values({selector}, {name})"
    return {
        "name": name,
        "type": "query",
        "datasource": DATASOURCE,
        "query": query,
        "refresh": 2,
    } | more


def dashboard(name, panels, *variables):
    x = y = 0
    for number, each in enumerate(panels, 1):
        each["id"] = number
        each["gridPos"] |= {"x": x, "y": y}
        x = (x + each["gridPos"]["w"]) % 24
        y += 0 if x else each["gridPos"]["h"]
    common = [
        {"name": "datasource", "type": "datasource", "query": "prometheus"},
        variable("job", "drift_monitor_ready", includeAll=True, multi=True, allValue=".+"),
    ]
    board = {
        "uid": f"drift-monitor-{name}",
        "title": f"Drift monitor: {name}",
        "tags": ["drift-monitor"],
        "schemaVersion": 39,
        "refresh": "30s",
        "time": {"from": "now-3h", "to": "now"},
        "graphTooltip": 1,
        "links": [{"type": "dashboards", "tags": ["drift-monitor"], "keepTime": True}],
        "templating": {"list": [*common, *variables]},
        "panels": panels,
    }
    return json.dumps(board, indent=2) + "\n"


def alert_rule(rule):
    query, threshold = " ".join(rule["expr"].split()).rsplit(" > ", 1)
    evaluator = {"type": "gt", "params": [float(threshold)]}
    models = {
        PROVISIONED_UID: {"refId": "A", "expr": query, "instant": True},
        "__expr__": {
            "refId": "B",
            "type": "threshold",
            "expression": "A",
            "conditions": [{"evaluator": evaluator}],
        },
    }
    return {
        "uid": rule["alert"],
        "title": rule["alert"],
        "condition": "B",
        "data": [
            {
                "refId": model["refId"],
                "datasourceUid": uid,
                "relativeTimeRange": {"from": 600, "to": 0},
                "model": model,
            }
            for uid, model in models.items()
        ],
        "for": rule.get("for", "0s"),
        "noDataState": "OK",  # DriftMonitorDown has data whatever happens, and speaks for all
        "execErrState": "Error",
        "labels": rule.get("labels", {}),
        # Grafana's templates cannot run the query behind `features`, and some of its releases
        # take a `$` in this file for an environment variable.
        "annotations": {
            key: rule["annotations"][key].replace("$labels", ".Labels")
            for key in ("summary", "runbook_url")
        },
    }


def alert_rules():
    source = yaml.safe_load((HERE.parent / "prometheus/rules.yml").read_text())
    groups = [
        {
            "name": group["name"],
            "folder": "Drift monitor",
            "interval": "30s",
            "rules": [alert_rule(rule) for rule in group["rules"]],
        }
        for group in source["groups"]
    ]
    text = yaml.safe_dump(
        {"apiVersion": 1, "groups": groups}, sort_keys=False, default_flow_style=None, width=100
    )
    return f"# Written by generate.py from prometheus/rules.yml.\n{text}"


def files():
    streams = variable("stream", f"drift_monitor_stream_info{{{JOB}}}")
    return {
        HERE / "dashboards/fleet.json": dashboard("fleet", fleet()),
        HERE / "dashboards/stream.json": dashboard("stream", stream(), streams),
        HERE / "provisioning/alerting/rules.yml": alert_rules(),
    }


if __name__ == "__main__":
    for path, text in files().items():
        path.write_text(text)
