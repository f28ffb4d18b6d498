"""`run`: the service."""

from pathlib import Path
from typing import Annotated

import typer

ConfigPath = Annotated[Path, typer.Argument(metavar="CONFIG", help="The YAML config.")]


def register(app: typer.Typer) -> None:
    app.command()(run)


def run(path: ConfigPath) -> None:
    """Watch the config's Kafka topics. Alerts go to standard output, logs to standard error."""
    import logging
    import signal

    from monitor.config.load import load

    # Until the loop takes the signals over there is nothing to save.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("monitor").setLevel(logging.INFO)
    config = load(path)

    from monitor.service.process import serve_kafka

    serve_kafka(config)
