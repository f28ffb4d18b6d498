"""Commands for a running monitor. Each is one call to its HTTP API."""

import os
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, TypedDict, TypeVar
from urllib.parse import quote

import typer

from monitor.errors import UserError, printable

if TYPE_CHECKING:
    from monitor.web.report import StreamSummary

LOCAL = "http://127.0.0.1:9464"
TOKEN = "DRIFT_MONITOR_TOKEN"  # not a flag, which the process list and the shell's history show
TIMEOUT = 40  # seconds; the monitor gives up sooner

T = TypeVar("T")
Url = Annotated[str, typer.Option(envvar="DRIFT_MONITOR_URL", help="The monitor's address.")]
Stream = Annotated[str, typer.Argument(help="The stream's name in the config.")]
Segment = Annotated[str | None, typer.Option(help="Only this segment.")]
Reason = Annotated[str | None, typer.Option(help="Kept in the log and the stream's journal.")]


class Done(TypedDict):
    done: str


class Refusal(TypedDict):
    error: str


def register(app: typer.Typer) -> None:
    for command in (status, accept, rollback, mute, unmute):
        app.command(
            rich_help_panel="Operate a running monitor", epilog=f"The token is read from {TOKEN}."
        )(command)


def status(
    url: Url = LOCAL,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Show each stream's stage, incidents, mutes and recent changes."""
    import msgspec

    from monitor.web.report import Summary

    summary = _call(url, "/api/status", Summary)
    if as_json:
        print(msgspec.json.encode(summary).decode())
        return
    lines = [f"PROBLEM: {problem}" for problem in summary.problems]
    for name, stream in summary.streams.items():
        lines += _describe(name, stream)
    for each in summary.deliveries:
        lines.append(f"delivery to {each.name}: {each.delivered:,} sent, {each.pending:,} waiting")
    for line in lines:
        print(printable(line))


def accept(stream: Stream, reason: Reason = None, url: Url = LOCAL) -> None:
    """Accept the new normal: what the open incidents found becomes the baseline."""
    _command(url, stream, "accept", reason=reason)


def rollback(stream: Stream, reason: Reason = None, url: Url = LOCAL) -> None:
    """Go back to the baseline before the last accepted one."""
    _command(url, stream, "rollback", reason=reason)


def mute(
    stream: Stream,
    duration: Annotated[str, typer.Argument(help="For how long, like 30m or 2h.")],
    segment: Segment = None,
    reason: Reason = None,
    url: Url = LOCAL,
) -> None:
    """Raise no alerts, and learn nothing, for a time."""
    _command(url, stream, "mute", duration=duration, segment=segment, reason=reason)


def unmute(
    stream: Stream, segment: Segment = None, reason: Reason = None, url: Url = LOCAL
) -> None:
    """End a mute early."""
    _command(url, stream, "unmute", segment=segment, reason=reason)


def _command(url: str, stream: str, action: str, **arguments: str | None) -> None:
    path = f"/api/streams/{quote(stream, safe='')}/{action}"
    print(printable(_call(url, path, Done, arguments)["done"]))


def _call(url: str, path: str, kind: type[T], arguments: object = None) -> T:
    import httpx
    import msgspec

    token = os.environ.get(TOKEN, "").strip()
    if not (token.isascii() and token.isprintable()):
        raise UserError(f"{TOKEN} holds characters that no token has")
    url = url if "://" in url else f"http://{url}"
    try:
        response = httpx.request(
            "GET" if arguments is None else "POST",
            url.rstrip("/") + path,
            json=arguments,
            headers={"authorization": f"Bearer {token}"} if token else None,
            timeout=TIMEOUT,
            trust_env=url.startswith("https:"),  # or HTTP_PROXY would be shown the token
        )
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise UserError(
            f"no answer from {url} ({error}); is the monitor running? See --url"
        ) from None
    try:
        if response.is_success:
            return msgspec.json.decode(response.content, type=kind)
        why = msgspec.json.decode(response.content, type=Refusal)["error"]
    except msgspec.DecodeError:
        why = f"{url} is not a drift-monitor (HTTP {response.status_code}); see --url"
    raise UserError(printable(why) + f"; put it in {TOKEN}" * (response.status_code == 401))


def _describe(name: str, stream: "StreamSummary") -> list[str]:
    stage = (stream.stage or "no verdict on this replica").replace("_", " ")
    if stream.stage == "warming_up":
        stage += f" ({stream.warmup_progress:.0%})"
    lag = "unknown" if stream.lag is None else f"{stream.lag:,}"
    facts = [
        f"{alert.severity.upper()} {alert.kind}{f' in {alert.segment}' if alert.segment else ''}: "
        f"{alert.summary}"
        for alert in stream.incidents
    ] or ["no open incidents"]
    facts += [
        f"{key or 'the stream'} is muted until {_clock(end)}" for key, end in stream.mutes.items()
    ]
    facts += stream.notes
    if trigger := stream.last_trigger:
        facts.append(f"{_clock(trigger.time.timestamp())}: {trigger.id}, for {trigger.reason}")
    if stream.retraining_held:
        facts.append(f"retraining is due, but held: {stream.retraining_held.replace('_', ' ')}")
    facts += [f"{_clock(note.time)}: {note.text}" for note in stream.journal[-5:]]
    figures = f"{stream.records:,} records, lag {lag}, baseline {stream.baseline_version}"
    return [f"{name}: {stage}, {figures}", *(f"  {fact}" for fact in facts)]


def _clock(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M:%S} UTC"
