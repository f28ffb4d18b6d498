"""Each destination's wire format."""

import base64
import json

import msgspec
import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from monitor.delivery import sender
from tests.support.broker import until
from tests.support.prometheus import alertmanager
from tests.support.samples import alert

SECRET = "whsec_" + base64.b64encode(bytes(range(32))).decode()
LASTING = alert(windows=3)


def sent(loop, *alerts):
    loop.turn(*alerts)
    loop.settle()


def test_a_webhook_is_a_cloud_event_that_the_reference_library_verifies(start, hook, receiver):
    sent(start(out={**hook, "secret": SECRET}), alert(summary="größer"))
    [call] = receiver.calls
    event = Webhook(SECRET).verify(call.body, call.headers)
    assert call.headers["content-type"] == "application/cloudevents+json"
    assert event["id"] == call.headers["webhook-id"]
    assert (event["specversion"], event["source"]) == ("1.0", "/drift-monitor/pay")
    assert event["type"] == "drift-monitor.alert.firing"
    assert event["data"] == json.loads(msgspec.json.encode(alert(summary="größer")))
    with pytest.raises(WebhookVerificationError):
        Webhook(SECRET).verify(call.body.replace(b"pay", b"pax"), call.headers)


def test_slack_shows_users_text_as_text(start, receiver):
    summary = "<!channel> *a* & b " + "x" * 5000
    sent(start(out={"type": "slack", "url": receiver.url}), alert(summary=summary, segment="<@U1>"))
    [call] = receiver.calls
    section, context = call.json["blocks"]
    assert b"<" not in call.body
    assert call.json["mrkdwn"] is False
    assert section["text"]["type"] == context["elements"][0]["type"] == "plain_text"
    assert "drift in pay / &lt;@U1&gt;\n&lt;!channel&gt; *a* &amp; b" in section["text"]["text"]
    assert len(section["text"]["text"]) <= 3000


def test_standard_output_has_one_alert_a_line(start, capfd):
    alerts = [alert(summary="two\nlines"), alert(status="resolved")]
    sent(start(out={"type": "stdout"}), *alerts)
    lines = capfd.readouterr().out.splitlines()
    assert lines == [msgspec.json.encode(each).decode() for each in alerts]


def test_airflow_2_gets_a_run_named_after_the_trigger(start, receiver):
    receiver.answer = lambda call: 409  # the run exists already
    login = {"username": "me", "password": "pw", "version": 2}
    loop = start(out={"type": "airflow", "url": f"{receiver.url}/af/", "dag": "fit", **login})
    sent(loop, LASTING)
    [call] = receiver.calls
    assert call.path == "/af/api/v1/dags/fit/dagRuns"
    assert call.headers["authorization"] == "Basic bWU6cHc="
    assert call.json.keys() == {"dag_run_id", "conf"}
    assert call.json["dag_run_id"] == call.json["conf"]["id"]
    assert loop.view().delivered == 1


def test_airflow_3_is_logged_in_to_again_when_its_token_has_expired(start, receiver):
    def answer(call):
        if call.path == "/auth/token":
            return 201, {}, {"access_token": f"t{len(receiver.calls)}"}
        return 401 if call.headers["authorization"] == "Bearer t0" else 200

    receiver.answer = answer
    login = {"username": "me", "password": "pw"}
    sent(start(out={"type": "airflow", "url": receiver.url, "dag": "fit", **login}), LASTING)
    assert receiver.calls[0].json == login
    [run] = receiver.accepted("/api/v2/dags/fit/dagRuns")
    assert run.json.keys() == {"dag_run_id", "conf", "logical_date"}
    assert run.json["logical_date"] is None


def test_a_github_dispatch_keeps_within_its_limits(start, receiver):
    wide = dict.fromkeys(range(1000), (10**12, 10**13))
    settings = {"type": "github", "url": receiver.url, "repository": "o/r", "token": "t"}
    sent(start(out=settings), alert(windows=3, offsets=wide, features=LASTING.features * 1000))
    [call] = receiver.calls
    assert (call.path, call.headers["authorization"]) == ("/repos/o/r/dispatches", "Bearer t")
    assert call.json["event_type"] == "retrain"
    assert len(call.json["client_payload"]) <= 10
    assert len(call.body) < 64_000


def test_a_dry_run_is_logged_and_counted_but_not_sent(start, hook, receiver, caplog):
    caplog.set_level("INFO")
    loop = start(retrain={"dry_run": True}, out={**hook, "send": ["retraining"]})
    sent(loop, LASTING)
    ledger = loop.dispatcher.view().streams["pay"]
    assert (ledger.triggers, receiver.calls) == (1, [])
    assert ledger.last_trigger.id in caplog.text


def test_a_real_alertmanager_follows_an_incident_on_old_event_times(start, receiver, tmp_path):
    with alertmanager(tmp_path, receiver.url) as server:

        def firing():
            return [each["labels"] for each in server.get("/api/v2/alerts").json()]

        def heard(status):
            return [c.json for c in receiver.calls if c.json["status"] == status]

        url = str(server.base_url)
        loop = start(out={"type": "alertmanager", "url": url, "labels": {"team": "risk"}})
        sent(loop, alert())
        [page] = until(lambda: heard("firing"))
        assert page["commonAnnotations"]["description"] == alert().summary
        assert page["commonLabels"] == {
            "alertname": "StreamDrift",
            "stream": "pay",
            "kind": "drift",
            "severity": "warning",
            "incident": "a1",
            "team": "risk",
        }
        sent(loop, alert(status="updated", severity="critical"))
        assert [labels["severity"] for labels in firing()] == ["critical"]
        sent(loop, alert(status="resolved", severity="critical"))
        assert firing() == []
        until(lambda: heard("resolved"))
        assert loop.view().failures == 0


def test_alertmanager_is_reminded_of_open_incidents_after_a_restart(start, receiver, monkeypatch):
    monkeypatch.setattr(sender, "REPEAT_EVERY", 0)
    settings = {"type": "alertmanager", "url": receiver.url}
    before = start(out=settings)
    sent(before, alert())
    before.checkpoint()
    before.dispatcher.close()
    start(before.saved, out={**settings, "url": f"{receiver.url}/new"})
    [repeated] = until(lambda: receiver.accepted("/new/api/v2/alerts"))[0].json
    assert repeated["labels"]["incident"] == "a1"
