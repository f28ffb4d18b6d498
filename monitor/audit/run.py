"""Audits a file, and writes what was asked for."""

import sys
from pathlib import Path

import msgspec
from rich.console import Console

from monitor.audit import clean, report, terminal
from monitor.audit.findings import Findings
from monitor.audit.summary import summarise
from monitor.audit.table import Table
from monitor.config.stream import StreamSettings
from monitor.errors import UserError, printable
from monitor.pages.html import counted
from monitor.replay.outputs import refuse_clashes


def run(
    file: str, settings: StreamSettings, robust: bool, votes: int | None, paths: dict[str, str]
) -> None:
    """`paths` holds the outputs by their flags. Nothing is written until all of them are ready."""
    if "clean" in paths and settings.outliers.treatment == "quarantine":
        if paths["clean"] == "-":
            raise UserError(
                "quarantined rows go to a file beside the clean one; give --clean a name"
            )
        paths = paths | {"treatment quarantine": clean.quarantine_path(paths["clean"])}
    refuse_clashes(paths, [file])

    findings = Findings.of(Table.read(file, settings), settings, robust, votes)
    summary, contents, notes = summarise(findings), {}, []
    if "json" in paths:
        contents[paths["json"]] = msgspec.json.encode(summary) + b"\n"
    if "report" in paths:
        contents[paths["report"]] = report.render(findings, summary, Path(file).name).encode()
    if "clean" in paths:
        numbers = [field.name for field in findings.table.schema.numbers]
        places = paths["clean"], paths.get("treatment quarantine")
        for path, frame in zip(places, clean.treated(findings, file), strict=True):
            if path:
                contents[path] = clean.encoded(frame, path, numbers)
                notes.append(f"Wrote {counted(frame.height, 'row')} to {path}.")
        if settings.outliers.treatment == "flag":
            notes.append("Its outliers are marked in audit_outlier; --treatment can change them.")

    for path, content in contents.items():
        _write(path, content)
    console = Console(stderr="-" in contents, highlight=False, markup=False, emoji=False)
    terminal.show(summary, console)
    if notes:
        console.print("\n" + printable(" ".join(notes)))


def _write(path: str, content: bytes) -> None:
    if path == "-":
        sys.stdout.buffer.write(content)
        return
    try:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_bytes(content)
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}") from None
