"""At least once, in order, under stable ids, whatever the destination does."""

import logging
import random
import threading
import time
from email.utils import formatdate

import pytest

from monitor.delivery import outbox, sender
from tests.support.broker import until
from tests.support.prometheus import free_port
from tests.support.samples import alert


def ids(calls):
    return [call.json["id"] for call in calls]


def test_nothing_is_sent_before_a_checkpoint_holds_it(start, hook, receiver):
    loop = start(out=hook)
    assert loop.take(alert())
    loop.dispatcher.save()
    loop.take(alert(id="b"))
    loop.dispatcher.release()
    loop.dispatcher.close()
    assert ids(receiver.calls) == ["a1-1"]
    assert loop.view().pending == 1


def test_a_restart_sends_what_was_waiting_under_the_same_id(start, hook, receiver):
    receiver.answer = lambda call: 503
    first = start(out=hook)
    first.turn(alert())
    until(lambda: receiver.calls)
    first.dispatcher.close()
    receiver.answer = lambda call: 200
    start(first.saved, out=hook).settle()
    assert ids(receiver.accepted())[0] == ids(receiver.calls)[0] == "a1-1"


def test_a_clean_stop_repeats_nothing(start, hook, receiver):
    first = start(out=hook)
    first.turn(alert())
    first.settle()
    assert first.dispatcher.unsaved
    first.checkpoint()
    assert not first.dispatcher.unsaved
    second = start(first.saved, out=hook)
    second.open = first.open
    second.turn()
    second.turn(alert(status="resolved"))
    second.settle()
    assert ids(receiver.calls) == ["a1-1", "a1-2"]


def test_a_hung_destination_delays_nothing_else(start, hook, receiver):
    hung = threading.Event()
    loop = start(out=hook, topic={"type": "kafka", "topic": "t"}, publish=lambda _: hung.wait())
    loop.turn(alert())
    loop.turn(alert(status="resolved"))
    until(lambda: loop.view().delivered == 2)
    assert loop.view("topic").pending == 2
    hung.set()


@pytest.mark.parametrize("header", [lambda: "1", lambda: formatdate(time.time() + 3, usegmt=True)])
def test_retry_after_is_honoured(start, hook, receiver, header):
    receiver.answer = lambda call: 200 if receiver.calls else (429, {"retry-after": header()}, {})
    loop = start(out=hook)
    loop.turn(alert())
    loop.settle()
    first, second = receiver.calls
    assert second.time - first.time >= 1


def test_waits_grow_to_a_limit():
    waits = [sender.backoff(failures) for failures in range(1, 8)]
    assert waits == sorted(waits)
    assert 45 <= sender.backoff(10**6) <= 60


def test_a_refused_message_holds_up_only_its_own_incident(start, hook, receiver):
    receiver.answer = lambda call: 400 if call.json["id"] == "a1-1" else 200
    loop = start(out=hook)
    loop.turn(alert())
    loop.turn(alert(status="resolved"), alert(id="b"))
    assert ids(until(receiver.accepted)) == ["b-1"]
    receiver.answer = lambda call: 200
    loop.settle()
    assert ids(receiver.accepted()) == ["b-1", "a1-1", "a1-2"]


def test_a_message_that_is_always_refused_is_given_up(start, hook, receiver, monkeypatch):
    monkeypatch.setattr(sender, "GIVE_UP_AFTER", 2)
    receiver.answer = lambda call: 422
    loop = start(out=hook)
    loop.turn(alert())
    loop.settle()
    assert (loop.view().dropped, loop.view().failures, loop.view().delivered) == (1, 2, 0)


def test_gone_stops_the_calls_but_loses_nothing(start, hook, receiver):
    receiver.answer = lambda call: 410
    loop = start(gone=hook)
    loop.turn(alert(), alert(id="b"))
    until(lambda: receiver.calls)
    until(lambda: "delivery-gone" not in [thread.name for thread in threading.enumerate()])
    assert len(receiver.calls) == 1
    assert loop.view("gone").pending == 2


def test_a_redirect_is_a_failure_and_is_not_followed(start, hook, receiver):
    receiver.answer = lambda call: (307, {"location": f"{receiver.url}/elsewhere"}, {})
    loop = start(out=hook)
    loop.turn(alert())
    until(lambda: loop.view().failures >= 2)
    assert {call.path for call in receiver.calls} == {"/"}
    assert loop.view().error == "HTTP 307"


def test_a_full_outbox_gives_up_updates_first(start, hook, receiver, monkeypatch):
    monkeypatch.setattr(outbox, "CAPACITY", 3)
    loop = start(out=hook)
    for status in ["firing", "updated", "updated", "updated", "resolved"]:
        loop.take(alert(status=status))
    loop.checkpoint()
    loop.settle()
    assert ids(receiver.calls) == ["a1-1", "a1-4", "a1-5"]
    assert loop.view().dropped == 2


def test_secrets_reach_no_log_view_or_state(start, receiver, caplog):
    caplog.set_level(logging.DEBUG)
    receiver.answer = lambda call: (500, {}, {"echo": call.path})
    loop = start(
        out={"type": "slack", "url": f"{receiver.url}/hush", "token": "hush"},
        shut={"type": "webhook", "url": f"http://me:hush@127.0.0.1:{free_port()}/hush"},
    )
    loop.turn(alert())
    until(lambda: loop.view().error and loop.view("shut").error)
    assert "ConnectError: Connection refused" in caplog.text
    assert "hush" not in f"{caplog.text} {loop.dispatcher.view()} {loop.saved}"


@pytest.mark.parametrize("seed", range(8))
def test_crashes_and_failures_neither_lose_nor_reorder(start, seed):
    rng, flaky, arrived = random.Random(seed), random.Random(seed), []

    def publish(record):
        if flaky.random() < 0.3:
            raise OSError
        arrived.append(dict(record.headers)["id"].decode())

    story = [
        alert(id=f"i{n}", status=s) for n in range(8) for s in ("firing", "updated", "resolved")
    ]
    route = {"publish": publish, "out": {"type": "kafka", "topic": "t"}}
    loop, position, committed = start(**route), 0, (0, {})
    while committed[0] < len(story):
        loop.take(story[position])
        position += 1
        if rng.random() < 0.3:
            loop.dispatcher.close()
            loop = start(loop.saved, **route)
            position, loop.open = committed[0], dict(committed[1])
        elif rng.random() < 0.6 or position == len(story):
            loop.checkpoint()
            committed = position, dict(loop.open)
    loop.settle()
    assert list(dict.fromkeys(arrived)) == [f"i{n}-{k}" for n in range(8) for k in (1, 2, 3)]
