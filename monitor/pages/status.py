"""The status page and the backtest report: the same views, of a live stream or of a whole file."""

from collections import Counter
from collections.abc import Mapping, Sequence

from monitor.core.alerts import Alert
from monitor.core.snapshot import Snapshot
from monitor.pages.html import page
from monitor.pages.views import StreamView
from monitor.words import counted


def render(
    snapshots: Sequence[Snapshot],
    *,
    alerts: Sequence[Alert] | None = None,
    source: str = "",
    now: float | None = None,
    lag: Mapping[str, int] | None = None,
    problems: Sequence[str] = (),
) -> str:
    """The status page or, given all the `alerts` that replaying `source` raised, the backtest.

    `problems` are the service's own, such as an unreachable broker.
    """
    streams = [StreamView(snapshot, alerts) for snapshot in snapshots]
    if alerts is not None:
        sent = Counter(alert.status for alert in alerts if alert.severity != "info")
        return page("backtest.html", streams=streams, source=source, sent=sent)
    streams.sort(key=lambda stream: -stream.urgency)
    tone, verdict = _verdict(streams, problems)
    return page(
        "status.html",
        streams=streams,
        tone=tone,
        verdict=verdict,
        now=now,
        lag=lag or {},
        problems=problems,
    )


def _verdict(streams: Sequence[StreamView], problems: Sequence[str]) -> tuple[str, str]:
    """The page's colour and headline. It never says "quiet" of a stream that is not judged."""
    if problems:
        return "critical", "The monitor needs attention"
    if open_now := sum(len(stream.open) for stream in streams):
        return streams[0].tone, counted(open_now, "open incident")
    if muted := sum("" in stream.snapshot.mutes for stream in streams):
        return "info", f"No open incidents, {counted(muted, 'stream')} muted"
    if learning := sum(stream.snapshot.stage != "judging" for stream in streams):
        return "current", f"{counted(learning, 'stream')} still learning what is normal"
    return ("good", "All quiet") if streams else ("info", "No stream is being watched here")
