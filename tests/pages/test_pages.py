"""The status page and the backtest report, in a browser, on the engine's real output."""

import subprocess
import sys
from contextlib import closing

import msgspec
import numpy as np
import polars as pl
import pytest

from monitor import pages
from monitor.config.http import HttpSettings
from monitor.config.load import stream_settings
from monitor.core.batch import Batch
from monitor.core.stream import Stream
from monitor.web.commands import Commands
from monitor.web.server import serve
from monitor.web.status import Status, StreamStatus
from tests.support.browser import MARKUP

AMOUNT, SHOP = f"amount {MARKUP}", f"shop {MARKUP}"
SETTINGS = {"domain": "fraud", "window": "200", "warmup": "6000"}
MODEL = {"prediction": "score", "label": "fraud", "model_version": "version"}


def payments(n=14_000, trouble=(11_000, 14_000)):
    """In the time of trouble amounts rise, and one shop takes more of the trade."""
    rng, place = np.random.default_rng(0), np.arange(n)
    troubled, score = (trouble[0] <= place) & (place < trouble[1]), rng.beta(0.3, 1, n)
    shop = np.where(troubled & (rng.random(n) < 0.4), MARKUP, rng.choice(["north", MARKUP], n))
    return pl.DataFrame(
        {
            AMOUNT: rng.normal(50, 10, n) + 8 * troubled,
            SHOP: shop,
            f"id {MARKUP}": place,
            "score": score,
            "fraud": rng.random(n) < score,
            "version": [MARKUP] * n,
        }
    )


def snapshot(frame, name="payments", **more):
    stream = Stream(name, stream_settings(SETTINGS | MODEL | more))
    stream.feed(Batch.of(frame, time=1_767_571_200.0 + np.arange(frame.height)))
    return stream.snapshot()


@pytest.fixture(scope="module")
def troubled():
    return snapshot(payments(), name=MARKUP)


@pytest.fixture(scope="module")
def quiet():
    return snapshot(payments(8_000))


@pytest.fixture
def show(visit, tmp_path):
    def show(*snapshots, **more):
        path = tmp_path / "page.html"
        path.write_text(pages.render(snapshots, **more), encoding="utf-8")
        return visit(path)

    return show


@pytest.mark.parametrize("width", [1280, 360])
def test_the_served_page_shows_what_changed_and_keeps_markup_as_text(visit, quiet, troubled, width):
    streams = tuple(StreamStatus(name=s.stream, snapshot=s, lag=1234) for s in (quiet, troubled))
    status = Status(last_progress=2e9, restored=True, broker_reachable=True, streams=streams)
    with closing(serve(HttpSettings(port=0), lambda: status, Commands())) as server:
        page = visit(f"{server.url}/", width)
    assert "open incident" in page.inner_text("h1")
    assert page.locator("h2").all_inner_texts() == [MARKUP, "payments"]  # the worst first
    drift = page.locator(".incident.drift")
    assert AMOUNT in drift.locator(".lead").inner_text()
    assert (
        drift.locator("path.area.baseline").count()
        == drift.locator("path.area.current").count()
        > 0
    )
    assert MARKUP in drift.locator(".shares").inner_text()
    assert "1,234" in page.inner_text("nav")
    card = page.locator(".stream").first
    assert card.locator("rect.band.drift").bounding_box()["width"] > 20
    assert "cannot see concept drift" in card.inner_text()
    assert "Estimated" in card.locator(".performance").inner_text()
    card.locator(".fields summary").click()
    assert f"id {MARKUP}" in card.locator(".fields").inner_text()
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_the_headline_is_quiet_only_when_all_is_judged_and_well(show, quiet):
    assert show(quiet).inner_text("h1") == "All quiet"
    for records in (0, 50, 3000):
        page = show(quiet, snapshot(payments(records)))
        assert page.inner_text("h1") == "1 stream still learning what is normal"
    muted = msgspec.structs.replace(quiet, mutes={"": 2e9, MARKUP: 2e9})
    assert "muted" in show(muted).inner_text("h1")
    page = show(quiet, problems=[MARKUP])
    assert page.inner_text("h1") == "The monitor needs attention"
    assert page.inner_text(".callout.critical") == MARKUP


def test_a_sensitive_fields_values_are_not_in_the_page():
    html = pages.render([snapshot(payments(), fields={SHOP: {"sensitive": True}})])
    assert "open incident" in html
    assert "north" not in html


def report(visit, folder, frame):
    frame.write_parquet(folder / "payments.parquet")
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in (SETTINGS | MODEL).items()]
    command = [sys.executable, "-m", "monitor", "replay", "payments.parquet", "--report=r.html"]
    subprocess.run([*command, *flags], cwd=folder, capture_output=True)
    return visit(folder / "r.html")


def test_the_backtest_counts_pages_and_shows_an_incident_that_is_over(visit, tmp_path):
    frame = payments(16_000, trouble=(9_000, 11_000)).drop(SHOP)
    page = report(visit, tmp_path, frame)
    assert page.inner_text("h1") == "This config would have paged once"
    incident = page.locator(".incident")
    assert f"{AMOUNT} rose" in incident.inner_text()
    assert "Over" in incident.inner_text()
    assert incident.locator("path.area.current").is_visible()
    chart, band = (
        page.locator(".plot > svg").first.bounding_box(),
        page.locator("rect.band").bounding_box(),
    )
    assert (band["x"] - chart["x"]) / chart["width"] == pytest.approx(9 / 16, abs=0.04)


def test_the_backtest_of_a_short_file_does_not_look_like_a_quiet_one(visit, tmp_path):
    page = report(visit, tmp_path, payments(500))
    assert page.inner_text("h1") == "The file ended before any window was judged"
