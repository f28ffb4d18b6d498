"""Follows the manual's links, tries its commands, and adds a detector as it says."""

import os
import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from tests.replay.streams import payments

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def commands(page):
    """What follows `drift-monitor` on each line that starts with it."""
    text = page.read_text().replace("\\\n", "")
    return re.findall(r"(?m)^(?: {4}|\$ |\.venv/bin/)?drift-monitor ([^#\n]*)", text)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_and_flag_exists(command, page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / (path or page.name)
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
    for line in commands(page):
        assert command(f"{line} --help").code == 0, line


def test_the_readme_lists_every_page():
    assert [
        page.name for page in PAGES[1:] if f"docs/{page.name}" not in PAGES[0].read_text()
    ] == []


def test_the_readme_replays_a_file(command):
    payments(2000).rename({"at": "timestamp"}).write_csv("data.csv")
    assert "2,000 records" in command(commands(PAGES[0])[0]).out


def test_the_audit_page_makes_a_report_and_a_baseline(command):
    area = np.random.default_rng(0).normal(100, 20, (2, 300))
    area[0, 7] = 5000
    pl.DataFrame({"area": area[0], "price": 3000 * area.sum(axis=0)}).write_csv("houses.csv")
    assert [command(line).code for line in commands(ROOT / "docs/audit.md")] == [0, 0]
    assert "Influence" in Path("audit.html").read_text()
    assert pl.read_csv("baseline.csv")["area"].max() < 200
    assert pl.read_csv("baseline-quarantine.csv")["area"].max() == 5000


def test_a_detector_can_be_added_as_the_architecture_says(tmp_path):
    text = (ROOT / "docs/architecture.md").read_text()
    path, code = re.search(r"(?s)Write `(\S+)`:\s+```python\n(.*?) *```", text).groups()
    kind, name, settings = re.search(
        r"Add `(\w+)` to `Fitted` .* `(\S+)` to `DETECTORS` in\s+`(\S+)`", text
    ).groups()
    for folder in ("monitor", "tests"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    (tmp_path / path).write_text(textwrap.dedent(code))
    imported = f"from {path.removesuffix('.py').replace('/', '.')} import {kind}\n"
    for file, old, new in (
        (Path(path).with_name("__init__.py"), "\nFitted = (", f"{imported}Fitted = ({kind} |"),
        (settings, "\nDETECTORS = (", f"\nDETECTORS = ({name},"),
    ):
        (tmp_path / file).write_text((tmp_path / file).read_text().replace(old, new))
    line = [sys.executable, "-m", *re.search(r"Run `(pytest .*?)`", text)[1].split()]
    where = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(tmp_path)}}
    run = subprocess.run(line, capture_output=True, text=True, **where)
    assert run.returncode == 0, run.stdout  # 5 if no test knew the name
