"""`replay`, and the flags that stand for a stream's settings."""

from pathlib import Path
from typing import Annotated, Any

import typer

from monitor.errors import UserError


def _flag(help: str, panel: str, metavar: str = "FIELD") -> Any:
    return typer.Option(help=help, rich_help_panel=panel, metavar=metavar, show_default=False)


def _setting(help: str, metavar: str = "FIELD") -> Any:
    return _flag(help, "Stream settings", metavar)


def _output(help: str) -> Any:
    return _flag(help, "Outputs (- is standard output)", "OUT")


Text = str | None
Time = Annotated[Text, _setting("The event-time field. Without one, windows are counts.")]
TimeUnit = Annotated[Text, _setting("Of an epoch time outside 1990 to 2100.", "s|ms|us|ns")]
Encoding = Annotated[Text, _flag("If not UTF-8, such as cp1252.", "Reading the file", "NAME")]
Decimal = Annotated[Text, _flag("Where 1,234 is unclear.", "Reading the file", "point|comma")]
DateOrder = Annotated[
    Text, _flag("Where 01/02 is unclear.", "Reading the file", "day_first|month_first")
]


def register(app: typer.Typer) -> None:
    app.command()(replay)


def replay(
    file: Annotated[str, typer.Argument(help="CSV, JSON Lines or Parquet; - is standard input.")],
    domain: Annotated[Text, _setting("physical, economic, social, fraud or cyber.", "NAME")] = None,
    time: Time = None,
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
    time_unit: TimeUnit = None,
    false_alarm: Annotated[Text, _setting("One per 30d, or per 3000 windows.", "SPAN")] = None,
    reminder: Annotated[Text, _setting("How often an incident is repeated.", "SPAN")] = None,
    baseline: Annotated[Text, _setting("Whether it follows the data.", "pinned|following")] = None,
    min_effect: Annotated[Text, _setting("The least change that matters, in sd.", "SD")] = None,
    detector: Annotated[Text, _setting("Another change detector, such as adwin.", "NAME")] = None,
    accept_after: Annotated[Text, _setting("Windows until a new normal is taken.", "N")] = None,
    max_segments: Annotated[Text, _setting("The most that get their own baseline.", "N")] = None,
    ordered: Annotated[Text, _setting("Records are successive readings.", "true|false")] = None,
    pages: Annotated[Text, _setting("The kinds of alert that page.", "A,B")] = None,
    other: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            help="Any other setting, like novelty.rate=0.01. May be repeated.",
            metavar="KEY=VALUE",
            rich_help_panel="Stream settings",
        ),
    ] = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
    date_order: DateOrder = None,
    config: Annotated[
        Text, typer.Option(help="Settings that flags override.", metavar="FILE")
    ] = None,
    stream: Annotated[Text, typer.Option(help="The stream's name.", metavar="NAME")] = None,
    labels: Annotated[Text, typer.Option(help="Labels that came late.", metavar="FILE")] = None,
    alerts: Annotated[Text, _output("Every alert, as JSON Lines.")] = None,
    scores: Annotated[Text, _output("Every record's novelty score, as JSON Lines.")] = None,
    report: Annotated[Text, _output("A self-contained HTML page.")] = None,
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
        from monitor.replay.outputs import Paths
        from monitor.replay.run import run

        raised = run(file, read, name, settings, Paths(alerts, scores, report), labels)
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
