"""`topics`: make ready for replicas."""

import typer

from monitor.cli.run import ConfigPath
from monitor.errors import UserError


def register(app: typer.Typer) -> None:
    app.command()(topics)


def topics(path: ConfigPath) -> None:
    """Create the topics that replicas need, and copy the state folder into them if there is one."""
    from monitor.config.load import load
    from monitor.kafka.client import connect
    from monitor.kafka.sample import explained
    from monitor.service.replicas.topics import needed, prepare

    config = load(path)
    if not config.kafka.replicas:
        raise UserError("one process needs no topics of its own; for several, set kafka.replicas")
    with explained(config.kafka):
        for done in prepare(connect(config.kafka), config):
            print(done)
    print(f"ready: {', '.join(needed(config))}")
