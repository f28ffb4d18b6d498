"""Holds the pages on configuration and input to the code, and runs their examples."""

import os
import re
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest
from msgspec import inspect as types

from monitor.config import values
from monitor.config.fitting import fit
from monitor.config.load import load
from monitor.config.root import Config
from monitor.config.stream import StreamSettings, presets
from monitor.decoding import rejects
from tests.decoding.helpers import NOW, decode
from tests.files.helpers import read

DOCS = Path(__file__).parents[2] / "docs"
PAGES = {
    name: (DOCS / f"{name}.md").read_text()
    for name in ("configuration", "input", "getting-started")
}
ELSEWHERE = ("deliveries", "retrain")  # the sections whose keys are on the pages of their topic


def inside(kind):
    """Every type in this one, down to the next section."""
    yield kind
    for child in getattr(kind, "types", None) or filter(
        None, (getattr(kind, n, None) for n in ("value_type", "item_type"))
    ):
        yield from inside(child)


def sections(heading, struct):
    yield heading, struct
    for field in struct.fields:
        for kind in inside(field.type):
            if isinstance(kind, types.StructType):
                yield from sections("A stream" if kind.cls is StreamSettings else field.name, kind)


SECTIONS = list(sections("Top level", types.type_info(Config)))


def table(heading):
    text = re.search(rf"(?ms)^#+ `?{heading}`?$(.*?)(?=^#|\Z)", PAGES["configuration"])[1]
    return {
        key: (default, rest)
        for key, default, rest in re.findall(r"(?m)^\| `(\w+)` \| (.*?) \|(.*)", text)
    }


@pytest.mark.parametrize(("heading", "struct"), SECTIONS, ids=[heading for heading, _ in SECTIONS])
def test_the_reference_has_every_key_with_its_default_and_choices(heading, struct):
    if heading in ELSEWHERE:
        text = (DOCS / "alerts.md").read_text() + (DOCS / "retraining.md").read_text()
        assert [
            field.name for field in struct.fields if not re.search(rf"\b{field.name}\b", text)
        ] == []
        return
    rows = table(heading)
    assert set(rows) - {"domains"} == {field.name for field in struct.fields}
    by_domain = (
        {key for preset in presets().values() for key in preset} if heading == "A stream" else ()
    )
    for field in struct.fields:
        written, meaning = rows[field.name]
        default = (
            field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory()
        )
        if field.name in by_domain:
            assert written == (
                "below" if f"### `{field.name}`" in PAGES["configuration"] else "domain"
            )
        elif written.startswith("`"):
            fitted = fit(written.strip("`").strip("[]"), field.type, (field.name,))
            annotation = next(
                f.type for f in msgspec.structs.fields(struct.cls) if f.name == field.name
            )
            assert msgspec.convert(fitted, annotation, dec_hook=values.parse) == default, field.name
        elif written == "none":
            assert default in (None, {}), field.name
        elif written == "required":
            assert field.required or field.name == "streams"
        else:
            assert written in ("below", "see there"), field.name
        for kind in inside(field.type):
            for choice in getattr(kind, "values", ()):
                assert f"`{choice}`" in written + meaning, field.name


def blocks(page, language):
    return re.findall(rf"(?ms)^```({language})\n(.*?)^```", PAGES[page])


@pytest.mark.parametrize(
    "text", [text for page in PAGES for _, text in blocks(page, "yaml")], ids=len
)
def test_every_config_in_the_pages_loads(tmp_path, monkeypatch, text):
    monkeypatch.setenv("REGISTRY_PASSWORD", "secret")
    (tmp_path / "config.yaml").write_text(text)
    assert load(tmp_path / "config.yaml").streams


def test_getting_started_works_as_written(tmp_path):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    where = {"cwd": tmp_path, "env": os.environ | {"PATH": path, "COLUMNS": "200"}}
    for language, text in blocks("getting-started", "python|console"):
        if language == "python":
            subprocess.run([sys.executable, "-c", text], check=True, **where)
        for command, shown in re.findall(r"(?m)^\$ (.*)\n((?:[^$].*\n)*)", text):
            out = subprocess.check_output(command, shell=True, text=True, **where)
            for line in shown.splitlines():
                assert re.search("(?m)^" + ".*".join(map(re.escape, line.split("..."))), out), out


def examples(*rows):
    lines = [
        line
        for line in PAGES["input"].splitlines()
        if line.startswith(tuple(f"| {r} |" for r in rows))
    ]
    assert len(lines) == len(rows)
    return [example for line in lines for example in re.findall("`(.*?)`", line.split(";")[0])]


def test_the_spellings_on_the_input_page_are_read(tmp_path):
    times = examples("ISO 8601", "epoch s, ms, us or ns", "other dates")
    assert set(decode([{"at": time} for time in times], time="at").time) == {NOW}
    for cells, meant in ((examples("numbers"), {"x": 1234.5}), (examples("missing"), {})):
        for cell in cells:
            assert read(tmp_path, f"n\tx\n1\t{cell}\n") == [{"n": 1} | meant], cell


def test_the_input_page_has_every_reason_and_limit():
    assert [reason for reason in rejects.REASONS if f"`{reason}`" not in PAGES["input"]] == []
    limits = {
        "too_large": rejects.LARGEST >> 20,
        "too_deep": rejects.DEEPEST,
        "too_many_fields": rejects.MOST_FIELDS,
        "name_too_long": rejects.LONGEST_NAME,
        "vector_too_long": rejects.LONGEST_VECTOR,
    }
    for reason, limit in limits.items():
        assert f"| `{reason}` | {limit:,} " in PAGES["input"]
