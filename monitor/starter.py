"""A commented starting config, from a sample of a stream."""

import json
import re
import textwrap
from collections.abc import Sequence

import numpy as np
import polars as pl
from msgspec.structs import replace

from monitor.config.stream import StreamSettings, presets
from monitor.config.values import Duration
from monitor.core.arrays import Floats, Ints
from monitor.core.batch import Batch
from monitor.core.casts import stacked
from monitor.core.schema import Schema
from monitor.core.summarising.inference import infer
from monitor.decoding.times import TimeReader
from monitor.errors import UserError, printable, suggestion
from monitor.replay.cadence import COUNT_WINDOW, ROUND_DURATIONS

FEWEST, MOST = 100, 100_000  # records a window: fewer show little, and more only make it late
LONGEST = 86400  # seconds; a longer window could not show a weekly season
IN_ORDER = 0.8  # the share of steps that go forward in an event time, unlike in a birthday


def starter(name: str, settings: StreamSettings, sample: Sequence[Batch], servers: str) -> str:
    frames = [batch.frame for batch in sample if batch.frame.width]
    if not frames:
        raise UserError("the sample has no record that can be read")
    frame = stacked(frames)
    partition = np.concatenate([batch.partition for batch in sample if batch.frame.width])
    time = np.concatenate([batch.time for batch in sample if batch.frame.width])
    if settings.segment and settings.segment not in frame:
        hint = suggestion(settings.segment, frame.columns)
        raise UserError(f"the sample has no field {settings.segment!r}; {hint}")
    schema = infer(sample, settings)
    if settings.time is None and (found := _time_field(frame, partition, schema, settings)):
        settings, time = replace(settings, time=found[0]), found[1]
    window, reason = _window(_rate(time, partition), settings)
    lines = [
        f"# Written by `drift-monitor init` from a sample of {len(time):,} records.",
        "# Try `drift-monitor check CONFIG`, or `drift-monitor replay FILE --config CONFIG`.",
        "",
        "kafka:",
        f"  bootstrap_servers: {_scalar(servers)}",
        "  # tls: true",
        "  # sasl: {username: monitor, password: ${KAFKA_PASSWORD}}",
        "",
        "state_dir: ./state",
        "",
        "streams:",
        f"  {name}:",
        f"    topic: {_scalar(settings.topic or name)}",
        f"    domain: {settings.domain}  # one of {', '.join(presets())}",
        *_optional("time", settings.time, "the event-time field; without one, Kafka's timestamp"),
        *_optional("time_unit", settings.time_unit),
        f"    window: {window}  # {reason}",
        *_optional("segment", settings.segment, "each of its values gets its own baseline"),
        *_input(settings),
        "",
        *_inventory(schema),
        "    # ignore: [a, b]  # fields to leave out",
        "    # fields: {a: {type: number, min: 0}, b: {sensitive: true}}",
        "",
        "    # To watch a model's errors too, name its fields:",
        "    # prediction: score",
        "    # label: outcome",
    ]
    return "\n".join(lines) + "\n"


def _time_field(
    frame: pl.DataFrame, partition: Ints, schema: Schema, settings: StreamSettings
) -> tuple[str, Floats] | None:
    """The finest of the timestamps that nearly every record has, and that move forward."""
    order, found = np.argsort(partition, kind="stable"), []
    for name in (name for name, why in schema.skipped.items() if why == "timestamp"):
        times = TimeReader(settings)
        times.settle_order(frame[name])
        time, unread = times.read(frame[name])
        if len(unread) <= 0.05 * len(time) and np.mean(np.diff(time[order]) >= 0) >= IN_ORDER:
            found.append((name, time))
    return max(found, key=lambda each: len(np.unique(each[1])), default=None)


def _rate(time: Floats, partition: Ints) -> float:
    """Records a second, or 0 if unknown. Partitions are sampled over different stretches."""
    rate = 0.0
    for each in np.unique(partition):
        times = time[(partition == each) & np.isfinite(time)]
        if len(times) > 1:
            early, late = np.quantile(times, [0.05, 0.95])  # a stray time must not count
            rate += 0.9 * (len(times) - 1) / (late - early) if late > early else 0
    return rate


def _window(rate: float, settings: StreamSettings) -> tuple[object, str]:
    if not rate:
        return COUNT_WINDOW, "records, since the sample shows no time passing"
    usual = window = Duration(settings.window.seconds)
    if rate * usual < FEWEST:
        enough = (each for each in ROUND_DURATIONS if rate * each >= FEWEST)
        window = Duration(min(next(enough, ROUND_DURATIONS[-1]), max(LONGEST, usual, 1 / rate)))
        window = min((each for each in ROUND_DURATIONS if each >= 0.99 * window), default=window)
    elif rate * usual > MOST:
        window = max((d for d in ROUND_DURATIONS if rate * d <= MOST), default=ROUND_DURATIONS[0])
    note = "" if window == usual else f"; the domain's own is {usual}"
    return window, f"about {float(f'{rate * window:.2g}'):,.0f} records{note}"


def _optional(key: str, value: str | None, comment: str = "") -> list[str]:
    note = f"  # {comment}" if comment else ""
    if value is None:
        return [f"    # {key}: FIELD{note}"] if comment else []
    return [f"    {key}: {_scalar(value)}{note}"]


def _input(settings: StreamSettings) -> list[str]:
    given, usual = settings.input, type(settings.input)()
    changed = [key for key in given.__struct_fields__ if getattr(given, key) != getattr(usual, key)]
    pairs = ", ".join(f"{key}: {_scalar(getattr(given, key))}" for key in changed)
    return [f"    input: {{{pairs}}}"] if changed else []


def _inventory(schema: Schema) -> list[str]:
    groups = {title.capitalize(): names for title, names in schema.inventory().items()}
    lines = ["    # Fields are inferred over the warm-up. The sample has these:"]
    for title, names in groups.items():
        if names:
            text = printable(f"{title}: {', '.join(names)}")
            lines += textwrap.wrap(
                text, 100, initial_indent="    #   ", subsequent_indent="    #     "
            )
    return lines


def _scalar(text: str) -> str:
    """A name from the data stays a name: it can neither add a key nor read a variable."""
    if re.fullmatch(r"[A-Za-z_][\w.-]*(:\d+)?", text) and text.lower() != "null":
        return text
    return json.dumps(text.replace("${", "$${"), ensure_ascii=not text.isprintable())
