"""`init`: a starting config from a file or a topic."""

import re
from pathlib import Path
from typing import Annotated

import typer

from monitor.cli.flags import DateOrder, Decimal, Encoding, Text, TimeUnit
from monitor.errors import UserError

SAMPLE = 20_000  # records
SAMPLE_VALUES = 1_000_000  # so that a wide file gives fewer


def register(app: typer.Typer) -> None:
    app.command()(init)


def init(
    file: Annotated[Text, typer.Argument(help="A file to sample, or else --topic.")] = None,
    topic: Annotated[Text, typer.Option(help="The topic; sampled if no file is given.")] = None,
    domain: Annotated[
        str, typer.Option(help="physical, economic, social, fraud, cyber.")
    ] = "fraud",
    time: Annotated[Text, typer.Option(help="The event-time field. Default: inferred.")] = None,
    segment: Annotated[Text, typer.Option(help="Each of its values gets a baseline.")] = None,
    bootstrap_servers: Annotated[str, typer.Option(help="The brokers.")] = "localhost:9092",
    config: Annotated[
        Text, typer.Option(help="Connect with this config's `kafka` and `schema_registry`.")
    ] = None,
    output: Annotated[str, typer.Option(help="A new file; - is standard output.")] = "-",
    time_unit: TimeUnit = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
    date_order: DateOrder = None,
) -> None:
    """Write a commented starting config, with a window that suits the record rate."""
    from monitor import files
    from monitor.config.kafka import KafkaSettings
    from monitor.config.load import load_connections, stream_settings
    from monitor.config.root import Config
    from monitor.decoding import Decoder, Paused
    from monitor.files.writing import opened_to_write
    from monitor.starter import starter

    reading = {"encoding": encoding, "decimal": decimal, "date_order": date_order}
    fields = {"time": time, "time_unit": time_unit, "segment": segment}
    settings = stream_settings({"domain": domain, "topic": topic, "input": reading, **fields})
    plain = Config(kafka=KafkaSettings(bootstrap_servers=bootstrap_servers))
    connections = load_connections(config) if config else plain
    sample = []
    if file:
        for batch in files.read(file, settings):
            sample.append(batch)
            if batch.offset[-1] >= min(SAMPLE, SAMPLE_VALUES / max(1, batch.frame.width)):
                break
    elif topic:
        from monitor.kafka.sample import latest

        records = latest(connections.kafka, topic, SAMPLE)
        try:
            sample.append(Decoder(settings, connections.schema_registry).decode(records))
        except Paused as pause:
            raise UserError(str(pause)) from None
    else:
        raise UserError("name a file to sample, or a topic with --topic")
    stem = topic or Path(str(file)).name.split(".")[0]
    name = re.sub(r"[^A-Za-z0-9._-]+", "-", stem).strip("._-")[:100] or "stream"
    text = starter(name, settings, sample, connections.kafka.servers)
    with opened_to_write(output, "xb") as written:
        written.write(text.encode())
    if output != "-":
        print(f"Wrote {output}. Next: drift-monitor check {output}")
