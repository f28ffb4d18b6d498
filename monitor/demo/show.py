"""Runs the service on the demo's source, with its page and metrics, and shows what it finds."""

import threading
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory

from rich.console import Console
from rich.live import Live

from monitor.config.http import HttpSettings
from monitor.config.load import stream_settings
from monitor.config.root import Config
from monitor.demo.feeds import FEEDS
from monitor.demo.source import DemoSource
from monitor.demo.view import Journal
from monitor.errors import UserError
from monitor.service.single import Service
from monitor.state.store import Store
from monitor.web.server import Server, serve

FRAME_SECONDS = 0.25


def show(port: int | None, speed: float, stop: threading.Event) -> None:
    streams = {name: stream_settings(feed.settings) for name, feed in FEEDS.items()}
    service = Service(Config(streams=streams), stdout=False, calm_seconds=FRAME_SECONDS)
    service.stop = stop
    with ExitStack() as stack:
        server = stack.enter_context(closing(_server(service, port)))
        store = stack.enter_context(Store(Path(stack.enter_context(TemporaryDirectory()))))
        draw = _drawing(service, Journal(server.url), stack)

        def watch() -> None:
            try:
                while not stop.wait(FRAME_SECONDS):
                    draw()
                draw()
            except BrokenPipeError:  # as under `demo | head`
                stop.set()

        watcher = threading.Thread(target=watch, name="view")
        watcher.start()
        stack.callback(watcher.join)
        stack.callback(stop.set)
        service.run(DemoSource(speed), store)


def _server(service: Service, port: int | None) -> Server:
    def on(settings: HttpSettings) -> Server:
        return serve(settings, lambda: service.status, service.commands)

    if port is not None:
        return on(HttpSettings(port=port))
    try:
        return on(HttpSettings())
    except UserError:  # a real monitor, or another demo, has the usual port
        return on(HttpSettings(port=0))


def _drawing(service: Service, journal: Journal, stack: ExitStack) -> Callable[[], None]:
    console = Console()
    if not console.is_terminal or console.is_dumb_terminal:
        print(f"{journal.addresses()}   Ctrl-C stops the demo", flush=True)

        def tell() -> None:
            for line in journal.follow(service.status):
                print(line, flush=True)

        return tell
    live = stack.enter_context(Live(console=console, auto_refresh=False))

    def redraw() -> None:
        journal.follow(service.status)
        live.update(journal.screen(*console.size), refresh=True)

    return redraw
