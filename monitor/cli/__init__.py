"""The `drift-monitor` command. Each module here adds its commands, and imports the heavy
libraries only when one of them runs, so that `--help` is quick."""

import io
import os
import sys

import typer

from monitor.cli import audit, check, demo, init, operate, replay, run, topics
from monitor.errors import UserError


def main() -> None:
    # The matrices are small, and BLAS's idle threads would spin on a core that reading needs.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal may not know every field's letters
        sys.stdout.reconfigure(errors="backslashreplace")
    app = typer.Typer(
        help="Drift and novelty alerts for Kafka streams and files.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    for commands in (demo, init, replay, audit, check, run, topics, operate):
        commands.register(app)
    try:
        app(prog_name="drift-monitor")
    except UserError as error:
        print(f"error: {error}", file=sys.stderr)
        raise SystemExit(2) from None
