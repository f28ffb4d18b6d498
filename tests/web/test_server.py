"""Health checks, the guard on the page, and the operator API."""

import time

import pytest

from monitor.errors import UserError
from monitor.web import routes
from tests.support.samples import alert, snapshot

TOKEN = "0123456789abcdef"
BEARER = {"authorization": f"Bearer {TOKEN}"}
PRIVATE = ["/", "/api/status"]


@pytest.mark.parametrize(
    ("state", "health", "readiness"),
    [
        ({}, "ok", "ok"),
        ({"restored": False}, "ok", "not restored"),
        ({"broker_reachable": False}, "ok", "broker is unreachable"),
        ({"problem": "the disk is full"}, "ok", "the disk is full"),
        ({"last_progress": 0}, "stalled", "stalled"),
    ],
)
def test_the_checks_say_what_is_wrong(site, state, health, readiness):
    web = site()
    web.show(snapshot(), **state)
    for path, words in (("/healthz", health), ("/readyz", readiness)):
        response = web.get(path)
        assert response.status_code == (200 if words == "ok" else 503)
        assert words in response.text
    assert readiness == "ok" or readiness in web.get("/").text


def test_the_page_is_open_on_loopback_and_may_run_no_script(site):
    web = site(token=TOKEN)
    web.show(snapshot(alert()))
    page = web.get("/?from=bookmark")
    assert "amount rose" in page.text
    assert "default-src 'none'" in page.headers["content-security-policy"]


@pytest.mark.parametrize("path", PRIVATE)
def test_beyond_loopback_values_need_the_token(site, path):
    web = site(host="0.0.0.0", token=TOKEN)
    assert web.get(path).headers["www-authenticate"].startswith("Basic")
    for wrong in ("", "Bearer x", "Basic !", f"Basic {TOKEN}", f"Bearer {TOKEN}0"):
        assert web.get(path, headers={"authorization": wrong}).status_code == 401
    assert web.get(path, headers=BEARER).status_code == 200
    assert web.get(path, auth=("anyone", TOKEN)).status_code == 200


def test_beyond_loopback_with_no_token_only_metrics_and_checks_answer(site):
    web = site(host="0.0.0.0")
    assert [web.get(path, auth=("", "")).status_code for path in PRIVATE] == [403, 403]
    assert all(web.get(path).is_success for path in ("/metrics", "/healthz", "/readyz"))


def test_a_request_under_another_name_is_not_taken_for_a_local_one(site):
    web = site()
    assert web.get("/", headers={"host": "localhost:9464"}).status_code == 200
    assert web.get("/", headers={"host": "monitor.example"}).status_code == 403
    assert web.get("/", headers={"x-forwarded-for": "203.0.113.7"}).status_code == 403


def test_commands_need_a_bearer_token_even_on_loopback(site):
    path, guarded, bare = "/api/streams/pay/accept", site(token=TOKEN), site()
    assert guarded.post(path).status_code == 401
    assert guarded.post(path, auth=("browser", TOKEN)).status_code == 401
    assert guarded.get(path, headers=BEARER).status_code == 405
    assert bare.post(path, headers=BEARER).status_code == 403
    assert [*guarded.commands.drain(), *bare.commands.drain()] == []


def test_a_command_is_answered_by_the_loop(site):
    web, seen = site(token=TOKEN), []
    web.show(snapshot(stream="eu/pay ü"))
    web.answer_next(lambda command, answer: (seen.append(command), answer.set_result("muted")))
    before, body = time.time(), {"duration": "2h", "segment": "7"}
    response = web.post("/api/streams/eu%2Fpay%20%C3%BC/mute", json=body, headers=BEARER)
    assert response.json() == {"done": "muted"}
    assert (seen[0].stream, seen[0].segment) == ("eu/pay ü", "7")
    assert before <= seen[0].until - 7200 <= time.time()


def test_what_the_stream_cannot_do_is_a_conflict(site):
    web = site(token=TOKEN)
    web.answer_next(lambda command, answer: answer.set_exception(UserError("no earlier one")))
    response = web.post("/api/streams/pay/rollback", headers=BEARER)
    assert (response.status_code, response.json()) == (409, {"error": "no earlier one"})


def test_a_command_that_timed_out_is_not_applied_later(site, monkeypatch):
    monkeypatch.setattr(routes, "ANSWER_WITHIN", 0.01)
    web = site(token=TOKEN)
    assert web.post("/api/streams/pay/accept", headers=BEARER).status_code == 503
    assert list(web.commands.drain()) == []


@pytest.mark.parametrize(
    ("path", "body", "status", "words"),
    [
        ("paid/accept", b"", 404, "there are pay"),
        ("pay/forget", b"", 404, "no such address"),
        ("pay/mute", b"", 400, "takes a duration"),
        ("pay/mute", b'{"duration": 5}', 400, "like 30s"),
        ("pay/mute", b'{"duration": "9000y"}', 400, "365d at most"),
        ("pay/mute", b'{"duration": "1h", "segmnt": "7"}', 400, "segmnt"),
        ("pay/mute", b'{"duration": "1h", "segment": ""}', 400, "segment"),
        ("pay/accept", b'{"segment": "7"}', 400, "whole stream"),
        ("pay/accept", b"{", 400, "truncated"),
        ("pay/accept", b" " * 5000, 413, "4096 bytes"),
    ],
)
def test_a_bad_command_is_explained(site, path, body, status, words):
    web = site(token=TOKEN)
    response = web.post(f"/api/streams/{path}", content=body, headers=BEARER)
    assert response.status_code == status
    assert words in response.json()["error"]
    assert list(web.commands.drain()) == []


def test_a_taken_port_is_explained(site):
    with pytest.raises(UserError, match=r"already in use; set http\.host or http\.port"):
        site(port=site().server.server_address[1])
