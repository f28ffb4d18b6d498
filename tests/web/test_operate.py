"""The operator commands, typed as a user would."""

import json
import os
import subprocess

from monitor.delivery.view import DeliveryView, DestinationView
from tests.support.prometheus import free_port
from tests.support.samples import alert, payments, payments_stream, snapshot
from tests.support.service import COMMAND, TOKEN


def typed(url, *words, token=TOKEN, code=0):
    env = os.environ | {"DRIFT_MONITOR_URL": url, "DRIFT_MONITOR_TOKEN": token}
    done = subprocess.run([COMMAND, *words], env=env, capture_output=True, text=True, timeout=120)
    assert done.returncode == code, done.stderr
    assert "Traceback" not in done.stderr
    return done.stdout + done.stderr


def test_changes_take_effect_are_logged_and_survive_a_crash(kafka, monitors):
    topic = kafka.topic()
    monitor = monitors(kafka=kafka.settings(), streams={"pay": payments_stream(topic)})
    kafka.send(topic, [*payments(40), *payments(10, shift=1, seed=1)])
    monitor.start().counts(25_000)

    def stream():
        return json.loads(typed(monitor.url, "status", "--json"))["streams"]["pay"]

    assert "drift: amount" in typed(monitor.url, "status")
    assert "DRIFT_MONITOR_TOKEN" in typed(monitor.url, "accept", "pay", token="wrong", code=2)
    assert "baseline" in typed(monitor.url, "rollback", "pay", code=2)
    assert "accepted the new normal of pay" in typed(
        monitor.url, "accept", "pay", "--reason", "sale"
    )
    assert "operator: accepted the new normal of pay, because 'sale'" in monitor.log()
    monitor.kill()
    kafka.send(topic, payments(10, shift=1, seed=2))
    monitor.start().counts(30_000)
    assert stream()["incidents"] == []

    typed(monitor.url, "rollback", "pay")
    typed(monitor.url, "mute", "pay", "2h")
    monitor.kill()
    kafka.send(topic, payments(6, shift=1, seed=3))
    monitor.start().counts(33_000)
    assert stream()["incidents"] == []
    assert "the stream is muted until" in typed(monitor.url, "status")

    typed(monitor.url, "unmute", "pay")
    kafka.send(topic, payments(6, shift=1, seed=4))
    monitor.counts(36_000)
    final = stream()
    assert [each["kind"] for each in final["incidents"]] == ["drift"]
    assert [note["text"].split()[0] for note in final["journal"]] == [
        "accepted",
        "rolled",
        "muted",
        "unmuted",
    ]
    kept = [path.read_bytes() for path in monitor.state.iterdir()]
    assert not any(TOKEN.encode() in content for content in [*kept, monitor.log().encode()])


def test_status_shows_trouble_first_and_data_cannot_steer_the_terminal(site):
    web = site()
    failing = DeliveryView((DestinationView("chat", 2, 1.0, 0, 4, 0, "HTTP 500"),))
    web.show(snapshot(alert(segment="\x1b[2J", summary="[red]a\nb")), deliveries=failing)
    assert typed(web.server.url, "status").splitlines() == [
        "PROBLEM: delivery to chat is failing, with 2 waiting: HTTP 500",
        "pay: judging, 27,500 records, lag 0, baseline 1",
        r"  WARNING drift in \x1b[2J: [red]a\nb",
        "delivery to chat: 0 sent, 2 waiting",
    ]


def test_a_proxy_in_the_environment_is_not_shown_the_token(site, receiver, monkeypatch):
    url = site(token=TOKEN).server.url
    for name, value in (("http_proxy", receiver.url), ("no_proxy", "")):
        monkeypatch.setenv(name, value)
        monkeypatch.setenv(name.upper(), value)
    assert "no stream is named 'other'" in typed(url, "unmute", "other", code=2)
    assert receiver.calls == []


def test_a_monitor_without_a_token_refuses_commands(site):
    assert "the config sets none" in typed(site().server.url, "mute", "pay", "1h", code=2)


def test_an_address_with_no_monitor_is_explained(receiver):
    assert "is the monitor running?" in typed(f"127.0.0.1:{free_port()}", "status", code=2)
    assert "is not a drift-monitor" in typed(receiver.url, "status", code=2)
    assert "is not a drift-monitor" in typed(receiver.url, "unmute", "pay", code=2)
