"""What can be checked of deploy/ without a cluster, a Docker engine or Grafana."""

import json
import re
import subprocess
from pathlib import Path
from typing import get_args

import pytest
import yaml

from deploy.grafana import generate
from monitor.config.load import load
from monitor.config.stream import Kind
from monitor.demo.feeds import FEEDS
from monitor.web.catalogue import METRICS
from tests.support.prometheus import program, tool

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
CHART = DEPLOY / "helm/drift-monitor"
RULE_FILE = yaml.safe_load((DEPLOY / "prometheus/rules.yml").read_text())
RULES = [rule for group in RULE_FILE["groups"] for rule in group["rules"]]
TOKEN = "0123456789abcdef"


def test_the_rules_pass_their_tests():
    tool("promtool", "check", "rules", DEPLOY / "prometheus/rules.yml")
    assert "SUCCESS" in tool("promtool", "test", "rules", DEPLOY / "prometheus/rules_test.yml")


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule["alert"])
def test_a_rule_is_tested_silent_and_firing_and_has_a_runbook_entry(rule):
    cases = yaml.safe_load((DEPLOY / "prometheus/rules_test.yml").read_text())["tests"]
    checks = [
        c for case in cases for c in case["alert_rule_test"] if c["alertname"] == rule["alert"]
    ]
    assert {len(check["exp_alerts"]) for check in checks} == {0, 1}
    page, anchor = rule["annotations"]["runbook_url"].split("#")
    assert f"\n## {anchor}\n" in (ROOT / page).read_text().lower()
    assert set(re.findall(r"drift_monitor_(\w+)", str(rule))) <= METRICS.keys()


def test_every_kind_of_alert_has_a_rule():
    assert set(re.findall(r'kind="(\w+)"', " ".join(r["expr"] for r in RULES))) == set(
        get_args(Kind)
    )


def test_grafanas_files_are_up_to_date():
    for path, text in generate.files().items():
        assert path.read_text() == text, "run python deploy/grafana/generate.py"


def test_compose_is_valid_and_publishes_on_loopback_only():
    file = DEPLOY / "compose/compose.yaml"
    stack = json.loads(tool("docker-compose", "-f", file, "config", "--format", "json"))
    for service in stack["services"].values():
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", []))
        mounts = [volume for volume in service.get("volumes", []) if volume["type"] == "bind"]
        assert all(Path(mount["source"]).exists() for mount in mounts)
    assert len(stack["services"]) == 6


def test_the_stacks_monitor_watches_what_the_demo_produces(monkeypatch):
    monkeypatch.setenv("DRIFT_MONITOR_TOKEN", TOKEN)
    file = DEPLOY / "compose/monitor.yaml"
    assert load(file).http.host == "0.0.0.0"
    assert yaml.safe_load(file.read_text())["streams"] == {n: f.settings for n, f in FEEDS.items()}


def test_the_stacks_prometheus_and_alertmanager_accept_their_configs(tmp_path):
    for file in ("compose/prometheus.yml", "prometheus/rules.yml"):
        (tmp_path / Path(file).name).write_text((DEPLOY / file).read_text())
    assert f"{len(RULES)} rules" in tool("promtool", "check", "config", tmp_path / "prometheus.yml")
    assert "SUCCESS" in tool("amtool", "check-config", DEPLOY / "compose/alertmanager.yml")


def test_the_image_copies_what_exists_and_does_not_run_as_root():
    text = (DEPLOY / "Dockerfile").read_text()
    sources = [
        name for line in re.findall(r"^COPY (\w.*)", text, re.M) for name in line.split()[:-1]
    ]
    let_in = (DEPLOY / "Dockerfile.dockerignore").read_text().split()
    assert sources
    assert all((ROOT / name).exists() and f"!{name}" in let_in for name in sources)
    assert re.findall(r"^USER (\d+)", text, re.M) == ["10001"]


@pytest.fixture
def render(tmp_path, monkeypatch):
    """The chart's objects by kind, and the monitor's reading of the config among them."""
    monkeypatch.setenv("DRIFT_MONITOR_TOKEN", TOKEN)

    def render(kafka=None, **values):
        streams = {"pay": {"topic": "pay", "domain": "fraud", "false_alarm": 1_000_000}}
        file, config = tmp_path / "values.yaml", tmp_path / "config.yaml"
        file.write_text(
            yaml.safe_dump({"config": {"streams": streams, "kafka": kafka or {}}, **values})
        )
        tool("helm", "lint", "--strict", CHART, "-f", file)
        documents = yaml.safe_load_all(tool("helm", "template", "risk", CHART, "-f", file))
        objects = {each["kind"]: each for each in documents if each}
        config.write_text(objects["ConfigMap"]["data"]["config.yaml"])
        return objects, load(config)

    return render


def volume_at(objects, path):
    pod = objects["Deployment"]["spec"]["template"]["spec"]
    [name] = [
        m["name"] for m in pod["containers"][0]["volumeMounts"] if m["mountPath"] == str(path)
    ]
    return next(volume for volume in pod["volumes"] if volume["name"] == name)


def test_one_process_keeps_its_state_on_a_claim(render):
    objects, config = render(tokenSecret="login")
    claim = volume_at(objects, config.state_dir)["persistentVolumeClaim"]["claimName"]
    assert claim == objects["PersistentVolumeClaim"]["metadata"]["name"]
    assert objects["Deployment"]["spec"]["strategy"]["type"] == "Recreate"
    assert (config.http.host, config.http.token.reveal()) == ("0.0.0.0", TOKEN)


def test_replicas_need_no_disk_and_are_scraped_under_a_job_that_the_rules_know(render):
    on = {"enabled": True, "labels": {"release": "prometheus"}}
    objects, config = render(
        {"replicas": True}, replicaCount=3, serviceMonitor=on, prometheusRule=on
    )
    assert "PersistentVolumeClaim" not in objects
    assert "emptyDir" in volume_at(objects, config.state_dir)
    service, scrape = objects["Service"]["metadata"], objects["ServiceMonitor"]
    assert service["name"] == "risk-drift-monitor"
    assert scrape["spec"]["selector"]["matchLabels"].items() <= service["labels"].items()
    assert scrape["metadata"]["labels"]["release"] == "prometheus"
    assert objects["PrometheusRule"]["spec"] == RULE_FILE


def test_the_memory_limit_grows_with_the_streams_unless_one_is_given(render):
    def limits(**values):
        pod = render(**values)[0]["Deployment"]["spec"]["template"]["spec"]
        return pod["containers"][0]["resources"]["limits"]

    assert limits() == {"memory": "1056Mi"}
    assert limits(resources={"limits": {"memory": "3Gi"}}) == {"memory": "3Gi"}


def test_several_pods_that_would_each_page_are_refused():
    command = [program("helm"), "template", CHART, "--set", "replicaCount=2"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode
    assert "needs config.kafka.replicas" in done.stderr
