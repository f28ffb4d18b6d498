"""Decides what each field is, from the records of the warm-up and what the user declared."""

import math
import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from monitor.config.health import Task
from monitor.config.stream import FieldSettings, StreamSettings
from monitor.core.arrays import Floats, Ints
from monitor.core.batch import Batch, joined
from monitor.core.casts import EPOCHS, as_lists, as_numbers, as_text
from monitor.core.health import infer_task
from monitor.core.schema import Field, Schema
from monitor.core.summarising.encoding import local_time

TYPES = ("number", "category", "text", "vector")  # in the order of `Schema.groups`
ROLES = ("time", "key", "version", "label", "ignored")  # reasons to skip that settings give
AUDIT_MARKS = ("audit_outlier", "audit_methods", "audit_weight")  # added to a cleaned file
MOST_FIELDS = 2000
MOSTLY = 0.9  # a few bad values do not decide what a field is
ENOUGH = 15  # values needed to say that a field never repeats or only rises
SURELY = 100
TEXT_WORDS = 3  # a mean of more words than this is prose

_ID_NAME = re.compile(r"(^|[._\s-])(?i:id|uuid|guid)$|[a-z](Id|ID)$")
_TIME_NAME = re.compile(r"(?i)time|date|epoch|(^|[._])(ts|at)($|_)")
_DATE = (
    r"(?i)^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4}"
    r"|\d\d?[ -][a-z]{3,9}[ -]\d{2,4}|[a-z]{3,9}\.? \d\d?,? \d{4})([T ,]|$)"
)
_HOUR_NAME = re.compile(r"(?i)(^|[._])(hr|hour)(_of_day)?$")
_CALENDAR_NAME = re.compile(
    r"(?i)(^|[._])(yr|year|mnth|month|season|quarter|week|day|weekday|dow|day_of_\w+"
    r"|(is_?)?(weekend|holiday|work(ing)?_?day))$"
)


def infer(batches: Sequence[Batch], settings: StreamSettings) -> Schema:
    batch = joined(batches)
    frame, partition = batch.frame, batch.partition
    declared = {name for name, field in settings.fields.items() if field.type}
    found: dict[str, list[Field]] = {kind: [] for kind in TYPES}
    skipped: dict[str, str] = {}
    for name in sorted({*frame.columns, *declared}):
        column = frame[name] if name in frame else pl.Series(name, [])
        verdict = role(name, settings)
        if not verdict and not column.count():
            continue  # decided when it has values
        if not verdict and settings.time and _calendar(column, batch.time, settings):
            verdict = "calendar"
        verdict = verdict or _type(column, partition, settings)
        if verdict in found and sum(map(len, found.values())) >= MOST_FIELDS:
            verdict = "too many fields"
        if verdict == "vector" and not _width(column):
            continue
        if verdict in found:
            found[verdict].append(
                declared_field(name, settings, _width(column) if verdict == "vector" else 1)
            )
        else:
            skipped[name] = verdict
    return _rebuilt(list(found.values()), skipped, infer_task(frame, settings), settings)


def widened(schema: Schema, batches: Sequence[Batch], settings: StreamSettings) -> Schema:
    """The schema with the new fields that the batches hold."""
    new = infer(batches, settings)
    room = MOST_FIELDS - len(schema.watched)
    fresh = [field.name for field in new.watched if field.name not in schema.places]
    skipped = new.skipped | dict.fromkeys(fresh[room:], "too many fields")
    return _rebuilt(
        [
            (*old, *(field for field in more if field.name in fresh[:room]))
            for old, more in zip(schema.groups, new.groups, strict=True)
        ],
        schema.skipped | (skipped if len(schema.skipped) < MOST_FIELDS else {}),
        schema.task or new.task,
        settings,
    )


def revised(schema: Schema, settings: StreamSettings) -> Schema:
    """A saved schema under today's settings. A field that it no longer fits is inferred again."""
    groups = [
        tuple(
            declared_field(field.name, settings, field.width)
            for field in fields
            if role(field.name, settings) in (None, kind)
        )
        for kind, fields in zip(TYPES, schema.groups, strict=True)
    ]
    skipped = {
        name: why
        for name, why in schema.skipped.items()
        if role(name, settings) == why
        or not (role(name, settings) or why in ROLES or name in settings.features)
    }
    task = (settings.model.task or schema.task) if settings.prediction else None
    return _rebuilt(groups, skipped, task, settings)


def _rebuilt(
    groups: Sequence[Sequence[Field]],
    skipped: dict[str, str],
    task: Task | None,
    settings: StreamSettings,
) -> Schema:
    numbers, categories, texts, vectors = map(tuple, groups)
    segment = next((j for j, f in enumerate(categories) if f.name == settings.segment), None)
    return Schema(numbers, categories, texts, vectors, skipped, segment, task, settings.ordered)


def declared_field(name: str, settings: StreamSettings, width: int) -> Field:
    declared = settings.fields.get(name, FieldSettings())
    return Field(
        name,
        scored=name not in (settings.prediction, settings.label),
        sensitive=settings.is_sensitive(name),
        low=-math.inf if declared.min is None else declared.min,
        high=math.inf if declared.max is None else declared.max,
        width=width,
    )


def _width(column: pl.Series) -> int:
    """The length that nearly all of a column's lists of numbers have; otherwise 0."""
    lengths = as_lists(column).list.drop_nulls().list.len().drop_nulls().to_numpy()
    counts = np.bincount(lengths, minlength=1)
    return int(counts.argmax()) if counts.max() > MOSTLY * column.count() else 0


def covers(names: Sequence[str], field: str) -> bool:
    """Whether the field, or an object that holds it, is named."""
    return any(field == name or field.startswith(f"{name}.") for name in names)


def role(name: str, settings: StreamSettings) -> str | None:
    """What the settings say that a field is."""
    if name == settings.segment:
        return "category"
    roles = {settings.time: "time", settings.id: "key", settings.model_version: "version"}
    if settings.labels.topic:
        roles[settings.label] = "label"
    if name in roles:
        return roles[name]
    chosen = covers(settings.features, name) if settings.features else name not in AUDIT_MARKS
    named = name in (settings.prediction, settings.label, settings.target)
    if covers(settings.ignore, name) or not (chosen or named):
        return "ignored"
    return settings.fields.get(name, FieldSettings()).type


def _calendar(column: pl.Series, time: Floats, settings: StreamSettings) -> bool:
    """Whether a field only restates the record's time, as its name suggests."""
    hourly = _HOUR_NAME.search(column.name)
    if column.name in settings.features or not (hourly or _CALENDAR_NAME.search(column.name)):
        return False
    hour = local_time(time, settings.timezone) // 3600
    if hourly:
        apart = (as_numbers(column).to_numpy() - hour) % 24
        return len(np.unique(apart[~np.isnan(apart)])) == 1
    frame = pl.DataFrame({"day": hour // 24, "value": as_text(column)}).drop_nulls()
    return frame.n_unique() == frame["day"].n_unique() < frame.height


def _type(column: pl.Series, partition: Ints, settings: StreamSettings) -> str:
    if column.dtype.is_nested():
        return "vector" if _width(column) else "list"
    if column.dtype.is_temporal():
        return "timestamp"
    wanted = column.name in (*settings.features, settings.prediction, settings.label)
    if (numbers := as_numbers(column)).count() > column.count() / 2:
        read = np.isfinite(values := numbers.to_numpy())
        return "number" if wanted else _number(column.name, values[read], partition[read])
    text = as_text(column).drop_nulls()
    if _share(text.str.starts_with("[") & text.str.ends_with("]")) > MOSTLY:
        return "vector" if _width(column) else "list"
    if _share(text.str.contains(_DATE)) > MOSTLY:
        return "timestamp"
    distinct = text.n_unique()
    spaces = text.str.count_matches(r"\s+").to_numpy().mean()
    if spaces >= TEXT_WORDS - 0.5 and distinct > min(100, len(text) / 2):
        return "text"
    # One that merely seldom repeats stays a category: a flood of one value is worth knowing.
    unique = len(text) >= ENOUGH and distinct >= 0.99 * len(text)
    return "identifier" if unique and not wanted else "category"


def _number(name: str, values: Floats, partition: Ints) -> str:
    whole = bool(np.all(values == np.round(values)))
    distinct = len(np.unique(values))
    if whole and _ID_NAME.search(name):
        return "identifier" if distinct > MOSTLY * len(values) else "category"
    if len(values) < ENOUGH:
        return "number"
    middle = abs(np.median(values))
    epoch = any(EPOCHS[0] <= middle / unit <= EPOCHS[1] for unit in (1, 1e3, 1e6, 1e9))
    if epoch and _TIME_NAME.search(name):
        return "timestamp"
    order = np.argsort(partition, kind="stable")
    steps = np.diff(values[order])[np.diff(partition[order]) == 0]
    rises, falls = np.sum(steps > 0), np.sum(steps < 0)
    # For a few records anything may rise, but a counter does so in whole and equal steps.
    sure = rises >= SURELY or (rises >= ENOUGH - 1 and whole and np.ptp(steps) == 0)
    # One that starts again and again counts in whole numbers, or it is a signal with a sawtooth.
    if sure and falls <= (0.01 * rises if whole else 1):
        return "timestamp" if epoch else "counter"
    if whole and distinct >= 0.99 * len(values):
        dense = np.ptp(values) < 1.1 * len(values)  # row numbers, in any order
        if dense or middle >= 1e12:
            return "identifier"
    return "number"


def _share(truths: pl.Series) -> float:
    return float(truths.to_numpy().mean())
