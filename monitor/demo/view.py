"""What the demo shows of the service: a live screen on a terminal, and plain lines elsewhere."""

import time
from collections.abc import Iterator

from rich import box
from rich.console import Console, Group, RenderableType
from rich.table import Column, Table
from rich.text import Text

from monitor.core.alerts import Alert
from monitor.core.snapshot import Snapshot
from monitor.demo.feeds import FEEDS
from monitor.web.status import Status

BARS = "▁▂▃▄▅▆▇█"
COLOURS = {"drift": "yellow", "novelty": "magenta", "concept": "cyan", "quality": "red"}
FULL_NOVELTY = 0.05  # the rate that fills a bar
STARTING = "The first run compiles the detectors, so it pauses now and then."


class Journal:
    """Follows the service's status, and tells what has changed."""

    def __init__(self, url: str) -> None:
        self._url, self._began = url.rstrip("/"), time.monotonic()
        self._snapshots: list[Snapshot] = []
        self._stages: dict[str, str] = {}
        self._incidents: dict[str, tuple[str, Alert]] = {}  # by id: when it fired, and its state

    def addresses(self) -> str:
        return f"Status page {self._url}/   Metrics {self._url}/metrics"

    def follow(self, status: Status) -> list[str]:
        """The news since the last call, a line each."""
        self._snapshots = [each.snapshot for each in status.streams if each.snapshot]
        return [
            f"{self._clock()}  {snapshot.stream:<8}  {news}"
            for snapshot in self._snapshots
            for news in self._news(snapshot)
        ]

    def screen(self, width: int, height: int) -> RenderableType:
        title = Text.assemble(("drift-monitor demo", "bold"), f"  {self._clock()}  ")
        title.append("Ctrl-C stops it", "dim")
        alerts = self._alerts(width, max(4, height - 14))
        return Group(title, Text(self.addresses()), self._streams(width), alerts)

    def _clock(self) -> str:
        return "{}:{:02}".format(*divmod(int(time.monotonic() - self._began), 60))

    def _news(self, snapshot: Snapshot) -> Iterator[str]:
        stage = "calm" if snapshot.stage == "judging" else "warming up"
        if self._stages.get(snapshot.stream) != stage:
            self._stages[snapshot.stream] = stage
            about = f"{snapshot.domain}, {FEEDS[snapshot.stream].about}"
            yield "calm: the baseline is learned" if stage == "calm" else f"{stage} ({about})"
        for alert in snapshot.incidents:
            fired, known = self._incidents.get(alert.id, (self._clock(), None))
            over = alert.status == "resolved"
            if known is None or over != (known.status == "resolved"):
                yield f"{alert.kind} {'resolved' if over else 'alert'}: {alert.summary}"
            self._incidents[alert.id] = fired, alert

    def _streams(self, width: int) -> Table:
        bars = min(max((width - 58) // 2, 7), 40)
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False, padding=(0, 1, 0, 0), show_edge=True)
        table.add_column("Stream", no_wrap=True)
        table.add_column("Records", justify="right")
        table.add_column("State", width=15)
        table.add_column("Drift", width=bars)
        table.add_column("Novelty", width=bars)
        for snapshot in self._snapshots:
            points = snapshot.timeline[-bars:]
            table.add_row(
                Text.assemble(
                    (snapshot.stream, "bold"),
                    f" ({snapshot.domain})\n",
                    (FEEDS[snapshot.stream].about, "dim"),
                ),
                f"{snapshot.records:,}",
                _state(snapshot),
                _spark([point.drift for point in points], COLOURS["drift"]),
                _spark(
                    [(p.novelty_rate or 0) / FULL_NOVELTY for p in points], COLOURS["novelty"], 0.3
                ),
            )
        return table

    def _alerts(self, width: int, lines: int) -> RenderableType:
        if not self._incidents:
            return Text("No alerts." if "calm" in self._stages.values() else STARTING, "dim")
        widths = (5, 8, 7, max(width - 28, 10))
        table = Table.grid(*(Column(width=each) for each in widths), padding=(0, 2, 0, 0))
        newest = list(self._incidents.values())[::-1]
        for fired, alert in sorted(newest, key=lambda each: each[1].status == "resolved"):
            over = alert.status == "resolved"
            summary = Text(alert.summary, no_wrap=over, overflow="ellipsis")
            lines -= len(summary.wrap(Console(), widths[-1], no_wrap=over))
            if lines < 0:
                break
            kind = Text(alert.kind, "" if over else f"bold {COLOURS[alert.kind]}")
            table.add_row(fired, alert.stream, kind, summary, style="dim" if over else None)
        return table


def _state(snapshot: Snapshot) -> Text:
    if snapshot.active:
        kinds = dict.fromkeys(alert.kind for alert in snapshot.active)
        return Text(" ").join(Text(kind, f"bold {COLOURS[kind]}") for kind in kinds)
    if snapshot.stage == "judging":
        return Text("calm", "green")
    return Text(f"warming up {snapshot.warmup_progress:.0%}", "blue")


def _spark(values: list[float], colour: str, high: float = 1.0) -> Text:
    """Bars that are full at 1, and coloured from `high` up."""
    return Text.assemble(
        *((BARS[int(min(v, 1) * (len(BARS) - 1))], colour if v >= high else "dim") for v in values)
    )
