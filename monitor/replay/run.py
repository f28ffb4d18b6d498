"""The replay loop: read a batch, feed the stream, write what it says."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from monitor import files
from monitor.config.stream import StreamSettings
from monitor.core.alerts import Alert
from monitor.core.batch import Batch
from monitor.core.stream import Stream
from monitor.core.summarising.inference import covers
from monitor.decoding.columns import named_fields
from monitor.errors import UserError, suggestion
from monitor.labels import replayed
from monitor.replay.ahead import Reading
from monitor.replay.cadence import Extent, for_source
from monitor.replay.outputs import Paths, created
from monitor.replay.summary import show


def run(
    path: str, read: Reading, name: str, settings: StreamSettings, paths: Paths, labels: str | None
) -> list[Alert]:
    """Writes the outputs, prints a summary, and returns every alert."""
    if [path, labels, settings.reference].count("-") > 1:
        raise UserError("only one file can come from standard input")
    settings, notes = for_source(settings)
    alerts: list[Alert] = []
    extent = Extent()
    with _progress_bar(name) as progress:
        batches = _checked(read(progress), settings, path, notes)
        stream = Stream(name, settings)
        if settings.reference:
            stream.learn_from(files.read(settings.reference, settings, need_time=False))
        explain = paths.scores is not None
        results = (
            replayed(stream, settings, batches, files.read(labels, settings), explain)
            if labels
            else ((batch, stream.feed(batch, explain=explain)) for batch in batches)
        )
        with created(paths, [path, labels, settings.reference]) as outputs:
            for batch, result in results:
                outputs.write_scores(result, extent.records)
                outputs.write_alerts(result.alerts)
                alerts += result.alerts
                extent.add(batch)
            last = stream.finish()
            outputs.write_alerts(last)
            alerts += last
            snapshot = stream.snapshot()
            if outputs.report:
                from monitor.pages import render

                page = render([snapshot], alerts=alerts, source=Path(path).name)
                outputs.report.write(page.encode(errors="replace"))
    show(snapshot, alerts, extent, notes, Console(stderr="-" in paths, highlight=False))
    return alerts


def _checked(
    batches: Iterator[Batch], settings: StreamSettings, path: str, notes: list[str]
) -> Iterator[Batch]:
    """Reads ahead, so that a mistyped name is refused before any output is overwritten."""
    first = next(batches, None)
    if first is None:
        return batches
    present = first.frame.columns
    named = {*named_fields(settings)} - {settings.label}  # labels may come from their own file
    absent = {name for name in named if not any(covers([name], field) for field in present)}
    for name in sorted(absent):
        hint = suggestion(name, present)
        vital = name in (settings.segment, settings.prediction)
        if vital or (name in settings.features and absent.issuperset(settings.features)):
            raise UserError(f"{path} has no field {name!r}; {hint}")
        notes.append(f"The first {len(first):,} records have no field {name!r}; {hint}")
    for name in settings.ignore:  # an ignored object leaves no trace, so only a near miss is told
        if name not in present and (hint := suggestion(name, present)).endswith("?"):
            notes.append(f"There is no field {name!r} to ignore; {hint}")
    return chain([first], batches)


@contextmanager
def _progress_bar(name: str) -> Iterator[Callable[[float | None], None]]:
    console = Console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
    with Progress(
        *columns,
        TimeRemainingColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal,
    ) as bar:
        task = bar.add_task(name, total=None)
        yield lambda share: bar.update(task, total=share and 1, completed=share)
