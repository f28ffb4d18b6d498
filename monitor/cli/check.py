"""`check`: try a config without running it."""

import typer

from monitor.cli.run import ConfigPath
from monitor.errors import printable


def register(app: typer.Typer) -> None:
    app.command()(check)


def check(path: ConfigPath) -> None:
    """Validate the config, connect, sample its topics, and say what would be watched.

    It changes nothing, and exits with 1 if it finds a problem.
    """
    from monitor.config.load import load
    from monitor.service.checkup import Problem, checkup

    config, problems = load(path), 0
    print(f"{path} is valid.", flush=True)
    for line in checkup(config):
        problems += isinstance(line, Problem)
        print(printable(f"  PROBLEM: {line}" if isinstance(line, Problem) else line), flush=True)
    print(f"\n{problems} problem{'s' * (problems > 1)} found." if problems else "\nReady to run.")
    raise typer.Exit(bool(problems))
