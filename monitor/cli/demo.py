"""`demo`: the service at work, with no broker and no config."""

from typing import Annotated

import typer

Seconds = Annotated[
    float | None, typer.Option(min=0, metavar="N", help="Stop after N seconds, not at Ctrl-C.")
]
Port = Annotated[
    int | None,
    typer.Option(min=0, max=65535, help="Of the page and metrics. Default: 9464, or any free one."),
]
Speed = Annotated[
    float | None,
    typer.Option(min=0.01, max=20, help="Times 1,000 records a second. Default: 1; to Kafka, 0.1."),
]
Produce = Annotated[
    str | None,
    typer.Option(metavar="BOOTSTRAP", help="Only write the three streams to this Kafka cluster."),
]


def register(app: typer.Typer) -> None:
    app.command()(demo)


def demo(
    seconds: Seconds = None, port: Port = None, speed: Speed = None, produce: Produce = None
) -> None:
    """Watch three streams go wrong: no broker and no config."""
    import signal
    import threading

    stop = threading.Event()

    def interrupted(*_: object) -> None:
        stop.set()
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a second Ctrl-C does not wait

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, interrupted)

    from monitor.demo import show, source

    if seconds is not None:
        timer = threading.Timer(seconds, stop.set)
        timer.daemon = True
        timer.start()
    if produce:
        source.produce(produce, speed or 0.1, stop)  # slowly enough for Prometheus to see it
    else:
        show.show(port, speed or 1, stop)
