"""What a replay found, for a person to read."""

from collections.abc import Sequence
from datetime import datetime

from rich.console import Console
from rich.table import Table
from rich.text import Text

from monitor.core.alerts import Alert
from monitor.core.snapshot import Snapshot
from monitor.decoding.rejects import REASONS
from monitor.errors import printable
from monitor.replay.cadence import Extent, round_count, round_duration
from monitor.words import counted

MOST_INCIDENTS = 20  # shown
MOST_NAMES = 12
FEWEST_RECORDS = 300  # a baseline of 100, and twice that to judge
WINDOWS = 60  # in a short file: 20 for the baseline, and 40 to judge
STYLES = {"critical": "bold red", "warning": "yellow", "info": "dim"}


def show(
    snapshot: Snapshot, alerts: Sequence[Alert], extent: Extent, notes: list[str], console: Console
) -> None:
    def say(line: str, style: str = "") -> None:
        console.print(Text(printable(line), style), soft_wrap=True)

    windows = f"{counted(snapshot.windows, 'window')} of {snapshot.window}"
    say(
        f"{snapshot.stream} ({snapshot.domain}): {counted(snapshot.records, 'record')}, {windows}",
        "bold",
    )
    for line in _facts(snapshot):
        say(f"  {line}")
    for note in (*notes, *snapshot.notes):
        say(f"  Note: {note}", "dim")
    stamps = [name for name, why in snapshot.skipped.items() if why == "timestamp"]
    if stamps and extent.first > extent.last:
        say(f"  Note: To judge it by the clock, try --time {' or '.join(stamps[:3])}.", "dim")
    firing = [alert for alert in alerts if alert.status == "firing"]
    console.print()
    if firing:
        say(counted(len(firing), "incident"), "bold")
        console.print(_table(firing[:MOST_INCIDENTS], alerts))
        if more := len(firing[MOST_INCIDENTS:]):
            say(f"... and {more:,} more: see --alerts or --report")
    if snapshot.stage != "judging":
        say(_too_short(snapshot, extent), "yellow")
    elif not firing:
        say("No incidents.", "green")


def _facts(snapshot: Snapshot) -> list[str]:
    facts = []
    if snapshot.fields:
        facts.append(f"Watched: {_listed([field.name for field in snapshot.fields])}")
    if snapshot.skipped:
        facts.append(
            f"Left out: {_listed([f'{n} ({why})' for n, why in snapshot.skipped.items()])}"
        )
    if snapshot.segments > 1:
        facts.append(f"Segments: {snapshot.segments:,}")
    if snapshot.seasons:
        facts.append(f"Seasons: {', '.join(snapshot.seasons)}")
    if snapshot.stage != "warming_up":
        facts.append(f"Novel records: {snapshot.novel:,}")
    if snapshot.late:
        facts.append(
            f"Late: {snapshot.late:,} came after their window closed; is the file in time order?"
        )
    for reason, count in snapshot.rejected.items():
        if count:
            facts.append(f"Set aside: {count:,} ({reason}: {REASONS.get(reason, reason)})")
    for model in snapshot.performance[-1:]:
        if model.realised:
            figures = ", ".join(f"{name} {value:.3g}" for name, value in model.realised.items())
            facts.append(f"Model, of late: {figures}")
    return facts


def _listed(names: list[str]) -> str:
    more = len(names[MOST_NAMES:])
    return ", ".join(names[:MOST_NAMES]) + (f" and {more:,} more" if more else "")


def _table(firing: Sequence[Alert], alerts: Sequence[Alert]) -> Table:
    ends = {alert.id: alert for alert in alerts if alert.status == "resolved"}
    table = Table(box=None, pad_edge=False, header_style="dim")
    for heading in ("fired (UTC)" if firing[0].time else "fired", "lasted", "kind"):
        table.add_column(heading, no_wrap=True)
    table.add_column("what changed", overflow="fold")
    for alert in firing:
        end = ends.get(alert.id)
        where = f"{alert.segment}: " if alert.segment and alert.segment not in alert.summary else ""
        table.add_row(
            _when(alert.time, alert.record),
            counted(end.windows, "window") if end else "to the end",
            Text(alert.kind, STYLES[alert.severity]),
            Text(printable(where + alert.summary)),
        )
    return table


def _when(time: datetime | None, record: int) -> str:
    return f"{time:%Y-%m-%d %H:%M:%S}".removesuffix(":00") if time else f"record {record:,}"


def _too_short(snapshot: Snapshot, extent: Extent) -> str:
    done = "records were scored, but" if snapshot.stage == "scoring" else "no record was scored and"
    lead = f"The file is too short for its window and warm-up: {done} no window was judged."
    if extent.good < FEWEST_RECORDS:
        return f"{lead} It takes about {FEWEST_RECORDS} good records, and it has {extent.good:,}."
    window: object = round_count(extent.records / WINDOWS)
    if extent.seconds >= WINDOWS:
        window = round_duration(extent.seconds / WINDOWS)
    return f"{lead} Try --window {window} --warmup {int(float(f'{extent.records / 3:.2g}'))}"
