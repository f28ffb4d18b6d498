"""Kafka, the monitor, Prometheus with the shipped rules, Alertmanager, and a receiver."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack
from itertools import groupby
from pathlib import Path

import pytest
import yaml

from tests.support.broker import until
from tests.support.prometheus import alertmanager, free_port, prometheus, tool
from tests.support.samples import payments, payments_stream
from tests.support.service import PATIENCE, TOKEN

ROOT = Path(__file__).parents[2]
EAGER = {"when": ["unknown", "input_shift_performance_intact"], "after": 3, "cooldown": "1s"}
VARIABLES = {"$job": ".+", "$stream": "pay", "$__rate_interval": "5m"}


class Paging:
    """Prometheus and Alertmanager, in front of the receiver."""

    def __init__(self, folder, receiver, stack):
        self.ports, self._receiver = [free_port(), free_port()], receiver
        manager = stack.enter_context(alertmanager(folder, f"{receiver.url}/page"))
        targets = [{"targets": [f"127.0.0.1:{port}" for port in self.ports]}]
        managers = [{"targets": [manager.base_url.netloc.decode()]}]
        config = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [str(ROOT / "deploy/prometheus/rules.yml")],
            "alerting": {"alertmanagers": [{"static_configs": managers}]},
            "scrape_configs": [{"job_name": "drift-monitor", "static_configs": targets}],
        }
        self._server = stack.enter_context(prometheus(folder, config))

    def query(self, text):
        answer = self._server.post("/api/v1/query", data={"query": text}).json()
        assert answer["status"] == "success", (text, answer)
        return answer["data"]["result"]

    def has_fired_for(self, seconds):
        return self.query(f'ALERTS{{alertname="StreamDrift"}} offset {seconds}s')

    def story(self):
        """What the receiver was told. A repeat of one page, as after a lost answer, counts once."""
        pages = [page for call in self._receiver.accepted("/page") for page in call.json["alerts"]]
        steps = groupby(pages, lambda page: (page["labels"], page["status"], page["startsAt"]))
        return [f"{labels['alertname']} {status}" for (labels, status, _), _ in steps]


@pytest.fixture
def paging(tmp_path, receiver):
    with ExitStack() as stack:
        yield Paging(tmp_path, receiver, stack)


def trainer(receiver):
    return {"type": "webhook", "url": f"{receiver.url}/retrain", "send": ["retraining"]}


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


def test_drift_pages_once_and_retrains_once_through_a_crash(real_kafka, monitors, receiver, paging):
    topic, events = real_kafka.topic(), real_kafka.topic()
    monitor = monitors(
        kafka=real_kafka.settings(),
        http={"port": paging.ports[0]},
        streams={"pay": payments_stream(topic, retrain=EAGER)},
        deliveries={
            "trainer": trainer(receiver),
            "events": {"type": "kafka", "topic": events, "send": ["alerts", "retraining"]},
        },
    )

    def tried(path):
        return [call.json for call in list(receiver.calls) if call.path == path]

    receiver.answer = lambda call: 503
    real_kafka.send(topic, [b"{", *payments(40)])
    monitor.start().counts(20_001)
    real_kafka.send(topic, payments(6, shift=1, seed=1))
    monitor.until(lambda: tried("/retrain") and tried("/page") and paging.has_fired_for(2))
    monitor.until(lambda: paging.query('drift_monitor_delivery_up{destination="trainer"} == 0'))
    tool("promtool", "check", "metrics", stdin=monitor.http.get(f"{monitor.url}/metrics").text)
    queries = grafana_queries()
    assert len(queries) > 40
    until(
        lambda: all(map(paging.query, queries)),
        explain=lambda: [q for q in queries if not paging.query(q)],
    )

    monitor.kill()
    real_kafka.send(topic, payments(4, shift=1, seed=2))
    until(lambda: paging.query("max(max_over_time(up[5s])) == 0"))
    receiver.answer = lambda call: 200
    until(paging.story)
    monitor.start().counts(25_001)
    monitor.until(lambda: receiver.accepted("/retrain"))
    assert paging.story() == ["StreamDrift firing"]

    real_kafka.send(topic, payments(20, seed=3))
    monitor.until(lambda: "StreamDrift resolved" in paging.story())
    monitor.until(lambda: monitor.metric("delivery_pending_messages") == 0)
    assert paging.story() == ["StreamDrift firing", "StreamDrift resolved"]
    assert "amount (location)" in tried("/page")[0]["commonAnnotations"]["features"]

    [trigger] = {event["id"]: event["data"] for event in tried("/retrain")}.values()
    first, last = trigger["train_on"]["offsets"]["0"]
    assert 19_000 <= first <= 20_500 < last <= 23_000
    published = [json.loads(message.value()) for message in real_kafka.read(events)]
    assert {each["id"] for each in published} == {trigger["id"], trigger["incident"]}
    assert published[-1] == monitor.alerts()[-1]
    assert published[-1]["status"] == "resolved"


def test_a_takeover_between_replicas_pages_nobody_again(real_kafka, monitors, receiver, paging):
    topic, section = real_kafka.topic(), real_kafka.settings(replicas=True, session_timeout="6s")
    stream = payments_stream(topic, time="at", window="500s", retrain=EAGER)
    shared = {"kafka": section, "streams": {"pay": stream}, "deliveries": {"t": trainer(receiver)}}
    replicas = [monitors(http={"port": port}, **shared).start() for port in paging.ports]
    records = [*payments(40), *payments(10, shift=1, seed=1), *payments(20, seed=3)]
    timed = [record | {"at": 1_700_000_000 + second} for second, record in enumerate(records)]

    real_kafka.send(topic, timed[:23_000])
    until(lambda: paging.story() and paging.has_fired_for(2), PATIENCE)
    until(lambda: receiver.accepted("/retrain"))
    judge = until(lambda: next((each for each in replicas if each.metric("stream_info")), None))
    [heir] = set(replicas) - {judge}
    judge.kill()
    real_kafka.send(topic, timed[23_000:25_000])
    heir.counts(25_000)
    heir.until(lambda: paging.query("drift_monitor_records_total == 25000"))
    assert paging.story() == ["StreamDrift firing"]

    real_kafka.send(topic, timed[25_000:])
    heir.until(lambda: "StreamDrift resolved" in paging.story())
    assert paging.story() == ["StreamDrift firing", "StreamDrift resolved"]
    assert len({call.json["id"] for call in receiver.accepted("/retrain")}) == 1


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
