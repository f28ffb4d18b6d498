"""Kafka, the monitor, Prometheus with the shipped rules, Alertmanager, and a receiver."""

import json
import os
import subprocess
import sys
from itertools import groupby
from pathlib import Path

import yaml

from tests.support.broker import until
from tests.support.prometheus import alertmanager, free_port, prometheus, tool
from tests.support.samples import payments, payments_stream
from tests.support.service import PATIENCE, TOKEN

ROOT = Path(__file__).parents[2]
VARIABLES = {"$job": ".+", "$stream": "pay", "$__rate_interval": "5m"}


def scraping(port, manager):
    return {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [str(ROOT / "deploy/prometheus/rules.yml")],
        "alerting": {"alertmanagers": [{"static_configs": [{"targets": [manager]}]}]},
        "scrape_configs": [
            {"job_name": "drift-monitor", "static_configs": [{"targets": [f"127.0.0.1:{port}"]}]}
        ],
    }


def grafana_queries():
    queries = []
    for file in (ROOT / "deploy/grafana/dashboards").glob("*.json"):
        board = json.loads(file.read_text())
        queries += [target["expr"] for panel in board["panels"] for target in panel["targets"]]
        for variable in board["templating"]["list"]:
            if variable["type"] == "query":
                series, label = variable["query"].removeprefix("label_values(")[:-1].rsplit(", ", 1)
                queries.append(f"count by ({label}) ({series}) unless on ({label}) vector(0)")
    rules = yaml.safe_load((ROOT / "deploy/grafana/provisioning/alerting/rules.yml").read_text())
    queries += [r["data"][0]["model"]["expr"] for group in rules["groups"] for r in group["rules"]]
    for name, value in VARIABLES.items():
        queries = [query.replace(name, value) for query in queries]
    return queries


def test_drift_pages_once_and_retrains_once_through_a_crash(
    real_kafka, monitors, receiver, tmp_path
):
    topic, events, port = real_kafka.topic(), real_kafka.topic(), free_port()
    retrain = {"when": ["unknown", "input_shift_performance_intact"], "after": 3, "cooldown": "1s"}
    monitor = monitors(
        kafka=real_kafka.settings(),
        http={"port": port},
        streams={"pay": payments_stream(topic, retrain=retrain)},
        deliveries={
            "trainer": {
                "type": "webhook",
                "url": f"{receiver.url}/retrain",
                "send": ["retraining"],
            },
            "events": {"type": "kafka", "topic": events, "send": ["alerts", "retraining"]},
        },
    )

    def tried(path):
        return [call.json for call in list(receiver.calls) if call.path == path]

    def pages():
        return [alert for call in receiver.accepted("/page") for alert in call.json["alerts"]]

    with (
        alertmanager(tmp_path, f"{receiver.url}/page") as manager,
        prometheus(tmp_path, scraping(port, manager.base_url.netloc.decode())) as server,
    ):

        def query(text):
            answer = server.post("/api/v1/query", data={"query": text}).json()
            assert answer["status"] == "success", (text, answer)
            return answer["data"]["result"]

        receiver.answer = lambda call: 503
        real_kafka.send(topic, [b"{", *payments(40)])
        monitor.start().counts(20_001)
        real_kafka.send(topic, payments(6, shift=1, seed=1))
        monitor.until(lambda: tried("/retrain") and tried("/page"))
        monitor.until(lambda: query('drift_monitor_delivery_up{destination="trainer"} == 0'))
        assert (
            tool(
                "promtool",
                "check",
                "metrics",
                stdin=monitor.http.get(f"{monitor.url}/metrics").text,
            )
            == ""
        )
        queries = grafana_queries()
        assert len(queries) > 40
        until(
            lambda: all(map(query, queries)), explain=lambda: [q for q in queries if not query(q)]
        )

        monitor.kill()
        real_kafka.send(topic, payments(4, shift=1, seed=2))
        until(lambda: query("max_over_time(up[5s]) == 0"))
        receiver.answer = lambda call: 200
        until(pages)
        monitor.start().counts(25_001)
        monitor.until(lambda: receiver.accepted("/retrain"))
        assert {page["status"] for page in pages()} == {"firing"}

        real_kafka.send(topic, payments(20, seed=3))
        monitor.until(lambda: pages()[-1]["status"] == "resolved")
        monitor.until(lambda: monitor.metric("delivery_pending_messages") == 0)

    story = [(page["labels"]["alertname"], page["status"]) for page in pages()]
    assert [step for step, _ in groupby(story)] == [
        ("StreamDrift", "firing"),
        ("StreamDrift", "resolved"),
    ]
    assert len({page["startsAt"] for page in pages()}) == 1
    assert "amount (location)" in tried("/page")[0]["commonAnnotations"]["features"]

    [trigger] = {event["id"]: event["data"] for event in tried("/retrain")}.values()
    first, last = trigger["train_on"]["offsets"]["0"]
    assert 19_000 <= first <= 20_500 < last <= 23_000
    published = [json.loads(message.value()) for message in real_kafka.read(events)]
    assert {each["id"] for each in published} == {trigger["id"], trigger["incident"]}
    assert published[-1] == monitor.alerts()[-1]
    assert published[-1]["status"] == "resolved"


def test_the_example_closes_the_loop(real_kafka, monitors):
    folder = ROOT / "docs/examples"
    config = yaml.safe_load((folder / "closed_loop.yaml").read_text())
    sections = {key: config[key] for key in ("streams", "deliveries")}
    monitor = monitors(kafka=real_kafka.settings(), **sections).start(ready=False)
    settings = {
        "KAFKA_SERVERS": real_kafka.servers,
        "DRIFT_MONITOR_URL": monitor.url,
        "DRIFT_MONITOR_TOKEN": TOKEN,
    }
    command = [sys.executable, folder / "closed_loop.py"]
    done = subprocess.run(
        command, env=os.environ | settings, capture_output=True, text=True, timeout=PATIENCE
    )
    assert done.returncode == 0, done.stderr
    calm, changed, trigger, accepted, new = done.stdout.splitlines()
    before, during, after = (
        float(line.split()[line.split().index("accuracy") + 1][:-1])
        for line in (calm, changed, new)
    )
    assert during < 0.8 < 0.9 < min(before, after)
    assert "repayment" in changed
    assert calm.endswith("incidents []")
    assert new.endswith("incidents []")
    assert trigger.split()[1] in accepted
    assert monitor.metric("retraining_triggers_total") == 1
    assert monitor.alerts(kind="drift")[-1]["cause"] == "accepted"
