"""Audits a file, and writes what was asked for."""

import shutil
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
from rich.console import Console

from monitor.audit import clean, report, terminal
from monitor.audit.export import encoded
from monitor.audit.findings import Findings
from monitor.audit.summary import summarise
from monitor.audit.table import Table
from monitor.config.stream import StreamSettings
from monitor.errors import UserError, printable
from monitor.files.source import opened
from monitor.files.writing import opened_to_write, refuse_clashes
from monitor.words import counted

QUARANTINE = "treatment quarantine"  # the flag that asks for a second clean file


def run(
    file: str, settings: StreamSettings, robust: bool, votes: int | None, paths: dict[str, str]
) -> None:
    """`paths` holds the outputs by their flags. Nothing is written until all of them are ready."""
    if "clean" in paths and settings.outliers.treatment == "quarantine":
        if paths["clean"] == "-":
            raise UserError("quarantine needs a file beside the clean one; give --clean a name")
        paths = paths | {QUARANTINE: clean.quarantine_path(paths["clean"])}
    refuse_clashes(paths, [file])

    contents, notes = {}, []
    with ExitStack() as stack:
        file = _lasting(file, stack) if "clean" in paths else file
        findings = Findings.of(Table.read(file, settings), settings, robust, votes)
        summary = summarise(findings)
        if "json" in paths:
            contents[paths["json"]] = msgspec.json.encode(summary) + b"\n"
        if "report" in paths:
            contents[paths["report"]] = report.render(findings, summary, Path(file).name).encode()
        if "clean" in paths:
            numbers = [field.name for field in findings.table.schema.numbers]
            places = paths["clean"], paths.get(QUARANTINE)
            for path, frame in zip(places, clean.treated(findings, file), strict=True):
                if path:
                    contents[path] = encoded(frame, path, numbers)
                    notes.append(f"Wrote {counted(frame.height, 'row')} to {path}.")
            if settings.outliers.treatment == "flag":
                notes.append("Its outliers are marked in audit_outlier; see --treatment.")

    for path, content in contents.items():
        with opened_to_write(path) as output:
            output.write(content)
    console = Console(stderr="-" in contents, highlight=False, markup=False, emoji=False)
    terminal.show(summary, console)
    if notes:
        console.print("\n" + printable(" ".join(notes)))


def _lasting(file: str, stack: ExitStack) -> str:
    """The file or, since a pipe cannot be read a second time, a copy of it."""
    if Path(file).expanduser().is_file():
        return file
    with opened(file) as source:
        copy = Path(stack.enter_context(TemporaryDirectory()), Path(source.name).name)
        with copy.open("wb") as output:
            shutil.copyfileobj(source.stream, output)
    return str(copy)
