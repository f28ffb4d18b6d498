import os
import pty
import re
import signal
import subprocess
import sys

import httpx

from monitor.demo import feeds
from tests.support.broker import until

DEMO = [sys.executable, "-m", "monitor", "demo"]


def test_it_finds_drift_and_novelty_and_serves_them(tmp_path, visit):
    out = tmp_path / "out"
    with out.open("w") as file:
        demo = subprocess.Popen(
            [*DEMO, "--port=0", "--speed=4"], stdout=file, stderr=file, cwd=tmp_path
        )
    try:
        wanted = ("payments  drift alert: amount rose", "network   novelty alert")
        until(lambda: all(line in out.read_text() for line in wanted), 180, out.read_text)
        url = re.search(r"Status page (\S+)", out.read_text())[1]
        metrics = httpx.get(f"{url}metrics", trust_env=False, timeout=30).text
        page = visit(url)
        until(lambda: "payments  concept alert" in out.read_text(), 180, out.read_text)
        demo.send_signal(signal.SIGINT)
        assert demo.wait(60) == 0
    finally:
        demo.kill()
    text = out.read_text()
    for name in ("payments  ", "network   "):
        story = "".join(line for line in text.splitlines() if name in line)
        assert story.index("warming up") < story.index("calm") < story.index("alert")
    assert "\x1b" not in text
    assert 'drift_monitor_records_total{stream="shuttle"}' in metrics
    assert sorted(page.locator("h2").all_inner_texts()) == sorted(feeds.FEEDS)
    assert list(tmp_path.iterdir()) == [out]


def test_on_a_terminal_it_draws_a_live_view_and_stops_by_itself():
    ours, theirs = pty.openpty()
    env = os.environ | {"TERM": "xterm", "COLUMNS": "80", "LINES": "24"}
    demo = subprocess.Popen([*DEMO, "--port=0", "--seconds=3"], stdout=theirs, env=env)
    os.close(theirs)
    screen = b""
    with open(ours, "rb", buffering=0) as terminal:  # noqa: PTH123
        try:
            while chunk := terminal.read(65536):
                screen += chunk
        except OSError:  # how Linux says that the other side has closed
            pass
    assert demo.wait(60) == 0
    assert all(word in screen.decode() for word in ("NASA Shuttle", "generated", "/metrics"))
    assert screen.rstrip().endswith(b"\x1b[?25h")  # the cursor is back


def test_it_writes_the_same_streams_to_kafka(real_kafka):
    command = [*DEMO, "--produce", real_kafka.servers]
    for name in feeds.FEEDS:
        real_kafka.topic(1, name=name)
    producer = subprocess.Popen(command)
    try:
        until(lambda: all(real_kafka.read(name) for name in feeds.FEEDS))
    finally:
        producer.terminate()
    assert producer.wait(60) == 0
    for name in feeds.FEEDS:
        written = [message.value() for message in real_kafka.read(name)]
        assert len(written) > 0
        assert written == feeds.records(name, 0, len(written))


def test_records_do_not_depend_on_how_they_are_asked_for():
    parts = [feeds.records("payments", *span) for span in ((900, 1001), (1001, 1001), (1001, 3050))]
    assert [line for part in parts for line in part] == feeds.records("payments", 900, 3050)
