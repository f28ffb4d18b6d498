"""The status in words: as the page, and as the summary that `drift-monitor status` prints."""

import msgspec

from monitor.core.alerts import Alert
from monitor.delivery.view import DestinationView, Note
from monitor.retraining import Trigger
from monitor.web.status import Status


class StreamSummary(msgspec.Struct, frozen=True, kw_only=True):
    stage: str | None = None  # None on a replica that has no verdict to show
    warmup_progress: float = 0
    records: int = 0
    lag: int | None
    baseline_version: int = 0
    incidents: tuple[Alert, ...] = ()
    mutes: dict[str, float] = {}
    notes: tuple[str, ...] = ()
    last_trigger: Trigger | None
    retraining_held: str | None
    journal: tuple[Note, ...]


class Summary(msgspec.Struct, frozen=True):
    problems: list[str]
    streams: dict[str, StreamSummary]
    deliveries: tuple[DestinationView, ...]


def problems(status: Status, stalled: str | None) -> list[str]:
    found = [stalled, status.why_not_ready(), status.problem]
    found += [f"{each.name} is paused: {each.paused}" for each in status.streams if each.paused]
    found += [
        f"delivery to {each.name} is failing, with {each.pending} waiting: {each.error}"
        for each in status.deliveries.destinations
        if each.error
    ]
    return [problem for problem in dict.fromkeys(found) if problem]


def page(status: Status, stalled: str | None, now: float) -> str:
    from monitor import pages  # Jinja loads only if someone looks

    return pages.render(
        [each.snapshot for each in status.streams if each.snapshot],
        now=now,
        lag={each.name: each.lag for each in status.streams if each.lag is not None},
        problems=problems(status, stalled),
    )


def summary(status: Status, stalled: str | None) -> Summary:
    streams = {}
    for each in status.streams:
        ledger = status.deliveries.streams.get(each.name)
        stream = StreamSummary(
            lag=each.lag,
            last_trigger=ledger.last_trigger if ledger else None,
            retraining_held=ledger.retraining_held if ledger else None,
            journal=ledger.journal if ledger else (),
        )
        if snapshot := each.snapshot:
            stream = msgspec.structs.replace(
                stream,
                stage=snapshot.stage,
                warmup_progress=snapshot.warmup_progress,
                records=snapshot.records,
                baseline_version=snapshot.baseline_version,
                incidents=snapshot.active,
                mutes=snapshot.mutes,
                notes=snapshot.notes,
            )
        streams[each.name] = stream
    return Summary(problems(status, stalled), streams, status.deliveries.destinations)
