"""Who hears of which incident."""

import time

import pytest

from tests.support.samples import alert


@pytest.fixture
def heard(receiver):
    def heard(loop, path="/"):
        loop.settle()
        events = [call.json["data"] for call in receiver.calls if call.path == path]
        return [f"{event['id']} {event['status']}" for event in events]

    return heard


def test_a_backlog_pages_only_for_what_is_still_open(start, hook, heard):
    loop = start(out=hook, log={**hook, "url": f"{hook['url']}/log", "history": True})
    loop.turn(alert(id="over"), alert(id="open"), caught_up=False)
    loop.turn(alert(id="open", status="updated"), caught_up=False)
    assert heard(loop) == []
    assert loop.dispatcher.view().streams["pay"].announced == ()
    loop.turn(alert(id="over", status="resolved"))
    assert heard(loop) == ["open firing"]
    assert heard(loop, "/log") == ["over firing", "open firing", "open updated", "over resolved"]


def test_an_incident_that_paged_resolves_even_in_a_backlog(start, hook, heard):
    loop = start(out=hook)
    loop.turn(alert())
    loop.turn(alert(status="resolved"), caught_up=False)
    assert heard(loop) == ["a1 firing", "a1 resolved"]


def test_a_fresh_verdict_pages_despite_some_lag(start, hook, heard):
    loop = start(out=hook)
    loop.turn(alert(), caught_up=False, time=time.time() - 5)
    assert heard(loop) == ["a1 firing"]


def test_a_monitor_that_never_catches_up_still_pages(start, hook, heard):
    loop = start(out=hook)
    loop.turn(alert(), caught_up=False)
    loop.turn(caught_up=False, later=14 * 60)
    assert heard(loop) == []
    loop.turn(caught_up=False, later=16 * 60)
    assert heard(loop) == ["a1 firing"]


def test_a_story_begins_when_it_is_severe_enough_and_is_told_to_its_end(start, hook, heard):
    loop = start(out=hook)
    loop.turn(alert(severity="info"))
    assert heard(loop) == []
    loop.turn(alert(status="updated", severity="critical"))
    loop.turn(alert(status="resolved", severity="info"))
    assert heard(loop) == ["a1 firing", "a1 resolved"]


def test_a_destination_gets_only_its_streams_and_events(start, hook, heard):
    loop = start(a={**hook, "streams": ["other"]}, b={**hook, "send": ["retraining"]})
    loop.turn(alert())
    assert heard(loop) == []


def test_a_new_destination_hears_of_open_incidents(start, hook, heard):
    before = start()
    before.turn(alert())
    after = start(before.saved, out=hook)
    after.open = before.open
    after.turn()
    assert heard(after) == ["a1 firing"]


def test_an_incident_that_the_stream_has_forgotten_is_resolved(start, hook, heard, receiver):
    before = start(out=hook)
    before.turn(alert())
    before.settle()
    before.checkpoint()
    after = start(before.saved, out=hook)
    after.turn()
    assert heard(after) == ["a1 firing", "a1 resolved"]
    assert receiver.calls[-1].json["data"]["cause"] == "reset"
