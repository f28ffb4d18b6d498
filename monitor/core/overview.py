"""Puts a stream's state into a snapshot."""

from collections.abc import Iterator

import numpy as np

from monitor.config.stream import StreamSettings
from monitor.core.drift import seasons
from monitor.core.drift.past import YOUNG
from monitor.core.judging.normal import PATIENCE, WARMUP_RECORDS, WARMUP_WINDOWS
from monitor.core.snapshot import FieldView, Snapshot
from monitor.core.state import State
from monitor.core.summarising.inference import covers


def snapshot(state: State, settings: StreamSettings, fields: tuple[FieldView, ...]) -> Snapshot:
    judge, counts, baseline = state.judge, state.counts, state.judge.baseline
    active, points = tuple(judge.incidents.active), judge.timeline.points
    return Snapshot(
        stream=judge.name,
        domain=settings.domain,
        window=str(settings.window),
        stage="judging" if baseline else "scoring" if judge.normal.learner else "warming_up",
        warmup_progress=1.0 if baseline else min(_progress(state, settings), 0.99),
        seasons=tuple(_seasons(state, settings)),
        notes=(*_notes(state, settings), *judge.model.notes()),
        records=counts.records,
        rejected=dict(counts.rejected),
        late=counts.late,
        novel=counts.novel,
        windows=judge.timeline.windows,
        time=points[-1].time if points else None,
        novelty_rate=judge.windows[-1].summary.novelty_rate if judge.windows else None,
        fields=fields,
        skipped=judge.normal.schema.skipped,
        segments=len(baseline.segments.tracked) if baseline and baseline.segments else 0,
        active=active,
        incidents=(*judge.incidents.past, *active),
        evidence=dict(judge.evidence),
        timeline=tuple(points),
        performance=judge.model.performance(settings),
        labels=dict(judge.model.counts),
        mutes=dict(judge.mutes),
        baseline_version=judge.version,
    )


def _progress(state: State, settings: StreamSettings) -> float:
    window, warmup, holding = settings.window, settings.warmup, state.holding
    records = state.counts.records - state.before
    seconds = holding.seconds(window.seconds) if holding else state.clock.latest - state.began
    seconds = max(float(np.nan_to_num(seconds)), 0)
    if warmup and not state.overdue:
        return records / warmup.records if warmup.records else seconds / warmup.seconds
    if holding is None:
        return state.judge.normal.progress
    windows = records / window.records if window.records else min(seconds / window.seconds, records)
    return max(min(windows / WARMUP_WINDOWS, records / WARMUP_RECORDS), windows / PATIENCE)


def _seasons(state: State, settings: StreamSettings) -> Iterator[str]:
    baseline = state.judge.baseline
    if baseline and (fit := baseline.tracker.fit):
        if fit.season.any() and settings.window.seconds < seasons.DAY:
            yield "daily"
        if (fit.season > seasons.DAILY).any():
            yield "weekly"


def _notes(state: State, settings: StreamSettings) -> Iterator[str]:
    baseline, schema, counts = state.judge.baseline, state.judge.normal.schema, state.counts
    if state.before and not baseline:
        yield "A setting that the baseline rests on changed, so the warm-up began again."
    if state.holding is None:
        named = filter(None, (*settings.features, settings.segment, settings.prediction))
        seen = [*schema.places, *schema.skipped]
        if absent := [name for name in named if not any(covers([name], each) for each in seen)]:
            yield f"No record has had {', '.join(absent)} so far."
        elif not schema.watched:
            yield "No field is watched: name some with `features`."
    if counts.late > 0.01 * counts.records:
        yield f"{counts.late / counts.records:.0%} of the records came after their window closed."
    if baseline:
        budget, have = settings.windows_in(settings.false_alarm), baseline.tracker.windows
        if have < min(budget / 10, 200):
            yield (
                f"A history of {have:,} windows is too short to support a budget of one false "
                f"alarm in {budget:,.0f}, so the thresholds are estimates for now."
            )
        if 3600 < baseline.tracker.past.history.seconds < YOUNG:
            yield "Seasons are being learned: daily ones take two days, weekly ones two weeks."
