"""`replay`, whose flags stand for a stream's settings."""

from pathlib import Path
from typing import Annotated, Any

import typer

from monitor.cli.flags import (
    OUTPUTS,
    DateOrder,
    Decimal,
    Encoding,
    File,
    Report,
    Text,
    TimeUnit,
    flag,
)
from monitor.errors import UserError

STREAM, TUNING = "Stream settings", "Tuning"


def _setting(help: str, metavar: str = "FIELD") -> Any:
    return flag(STREAM, metavar, help)


def register(app: typer.Typer) -> None:
    app.command()(replay)


def replay(
    file: File,
    domain: Annotated[Text, _setting("physical, economic, social, fraud or cyber.", "NAME")] = None,
    time: Annotated[Text, _setting("The event-time field. With none, windows are counts.")] = None,
    window: Annotated[Text, _setting("The cadence: 10s, 1h, or 500 records.", "SPAN")] = None,
    warmup: Annotated[Text, _setting("The start that becomes the baseline.", "SPAN")] = None,
    reference: Annotated[Text, _setting("A file to take the baseline from.", "FILE")] = None,
    features: Annotated[Text, _setting("The fields to watch. Default: inferred.", "A,B")] = None,
    ignore: Annotated[Text, _setting("Fields to leave out.", "A,B")] = None,
    segment: Annotated[Text, _setting("Each of its values gets its own baseline.")] = None,
    prediction: Annotated[Text, _setting("A model's output.")] = None,
    label: Annotated[Text, _setting("The truth.")] = None,
    id: Annotated[Text, _setting("The key that joins late labels.")] = None,
    model_version: Annotated[Text, _setting("Which model predicted.")] = None,
    target: Annotated[Text, _setting("The outcome that the other fields explain.")] = None,
    timezone: Annotated[Text, _setting("Of seasons, and of times without a zone.", "ZONE")] = None,
    false_alarm: Annotated[Text, flag(TUNING, "SPAN", "One per 30d, or per 3000 windows.")] = None,
    reminder: Annotated[Text, flag(TUNING, "SPAN", "How often an incident is repeated.")] = None,
    baseline: Annotated[Text, flag(TUNING, "pinned|following", "As the data moves.")] = None,
    min_effect: Annotated[Text, flag(TUNING, "SD", "The least change that matters.")] = None,
    detector: Annotated[Text, flag(TUNING, "NAME", "Another change detector, like adwin.")] = None,
    accept_after: Annotated[Text, flag(TUNING, "N", "Windows until a new normal is taken.")] = None,
    max_segments: Annotated[Text, flag(TUNING, "N", "The most that get a baseline.")] = None,
    ordered: Annotated[Text, flag(TUNING, "true|false", "Records are successive readings.")] = None,
    pages: Annotated[Text, flag(TUNING, "A,B", "The kinds of alert that page.")] = None,
    other: Annotated[
        list[str] | None,
        flag(TUNING, "KEY=VALUE", "Any setting, like novelty.rate=0.01. May be repeated.", "--set"),
    ] = None,
    time_unit: TimeUnit = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
    date_order: DateOrder = None,
    config: Annotated[
        Text, typer.Option(help="Settings that flags override.", metavar="FILE")
    ] = None,
    stream: Annotated[Text, typer.Option(help="The stream's name.", metavar="NAME")] = None,
    labels: Annotated[Text, typer.Option(help="Labels that came late.", metavar="FILE")] = None,
    alerts: Annotated[Text, flag(OUTPUTS, "OUT", "Every alert, as JSON Lines.")] = None,
    scores: Annotated[Text, flag(OUTPUTS, "OUT", "Each record's score, as JSON Lines.")] = None,
    report: Report = None,
    fail_on_alert: Annotated[
        bool, typer.Option("--fail-on-alert", help="Exit 1 if an alert fires.")
    ] = False,
) -> None:
    """Run a file through the service's own engine, and see what would have fired."""
    flags = dict(locals())
    from monitor.config.load import load_stream, stream_settings
    from monitor.config.stream import StreamSettings, merged
    from monitor.replay.ahead import reading

    written = {key: flags[key] for key in StreamSettings.__struct_fields__ if flags.get(key)}
    written.pop("labels", None)  # the flag is a file, and the setting a topic
    written["input"] = {"encoding": encoding, "decimal": decimal, "date_order": date_order}
    for assignment in other or ():
        written = merged(written, _nested(assignment))
    if config:
        name, settings = load_stream(config, stream, written)
    elif "domain" not in written:
        raise UserError("say --domain physical, economic, social, fraud or cyber, or give --config")
    else:
        name = stream or ("stdin" if file == "-" else Path(file).name.split(".")[0] or "replay")
        settings = stream_settings(written)

    with reading(file, settings) as read:
        from monitor.files.writing import refuse_clashes
        from monitor.replay.outputs import Paths
        from monitor.replay.run import run

        paths = Paths(alerts, scores, report)
        refuse_clashes(paths._asdict(), [config])
        raised = run(file, read, name, settings, paths, labels)
    if fail_on_alert and raised:
        raise typer.Exit(1)


def _nested(assignment: str) -> dict[str, Any]:
    """`a.b=c` as a section. Under `fields`, all but the last name are the field's own."""
    path, equals, text = assignment.partition("=")
    if not equals:
        raise UserError(f"--set {assignment} needs a value; write it like --set novelty.rate=0.01")
    keys = path.strip().split(".")
    if keys[0] == "fields" and len(keys) > 3:
        keys = ["fields", ".".join(keys[1:-1]), keys[-1]]
    value: Any = text
    for key in reversed(keys):
        value = {key: value}
    return dict(value)
