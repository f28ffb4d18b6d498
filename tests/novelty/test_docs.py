"""Holds the pages on novelty, audit and domains to the code."""

import re
from pathlib import Path

import pytest

from monitor.audit.method import METHODS
from monitor.audit.summary import Summary
from monitor.config.load import load
from monitor.config.novelty import DETECTORS
from monitor.config.stream import presets

DOCS = Path(__file__).parents[2] / "docs"
NOVELTY, AUDIT, DOMAINS = ((DOCS / f"{n}.md").read_text() for n in ("novelty", "audit", "domains"))


def test_every_detector_method_and_key_is_listed():
    assert [name for name in DETECTORS if f"\n| `{name}` | " not in NOVELTY] == []
    assert [n for n in (*METHODS, *Summary.__struct_fields__) if f"`{n}`" not in AUDIT] == []


@pytest.mark.parametrize("text", re.findall(r"(?ms)^```yaml\n(.*?)^```", NOVELTY), ids=len)
def test_the_examples_load(tmp_path, text):
    (tmp_path / "config.yaml").write_text(text)
    assert load(tmp_path / "config.yaml").streams


def test_the_table_of_domains_is_the_presets():
    for name, preset in presets().items():
        cells = [preset[key] for key in ("window", "reminder", "false_alarm", "baseline")]
        cells += [str(preset.get("accept_after", "")), ", ".join(preset["pages"])]
        [row] = re.findall(rf"^\| `{name}` \| [^|]+ \|(.*)\|$", DOMAINS, re.MULTILINE)
        written = [cell.strip() for cell in row.split("|")]
        written[4] = written[4].partition(",")[0]
        assert written == cells
