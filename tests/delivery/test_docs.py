"""The manual's examples, held to the code."""

import base64
import json
import re
from pathlib import Path
from typing import get_args

import msgspec
import pytest
import yaml

from monitor.config.delivery import DeliverySettings
from monitor.config.load import load, stream_settings
from monitor.config.retraining import RetrainSettings
from monitor.core.alerts import Alert
from monitor.retraining import Trigger

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    found = re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)
    assert found
    return found


@pytest.mark.parametrize(("page", "kind"), [("alerts.md", Alert), ("retraining.md", Trigger)])
def test_the_json_shown_is_the_json_sent(page, kind):
    [shown] = blocks(page, "json")
    sent = msgspec.json.encode(msgspec.json.decode(shown, type=kind))
    assert json.loads(sent) == json.loads(shown)


@pytest.mark.parametrize("page", ["alerts.md", "retraining.md", "operations.md"])
def test_the_configs_shown_load(page, tmp_path, monkeypatch):
    for block in blocks(page, "yaml"):
        for name in re.findall(r"\$\{(\w+)\}", block):
            value = "http://127.0.0.1:1" if "URL" in name else base64.b64encode(bytes(32)).decode()
            monkeypatch.setenv(name, value)
        config = {"streams": {"payments": {"topic": "t", "domain": "fraud"}}} | yaml.safe_load(
            block
        )
        (tmp_path / "config.yaml").write_text(yaml.safe_dump(config))
        assert (
            load(tmp_path / "config.yaml").deliveries.keys() == config.get("deliveries", {}).keys()
        )


@pytest.mark.parametrize("domain", ["physical", "economic", "social", "fraud", "cyber"])
def test_the_policies_shown_are_the_presets(domain):
    it = stream_settings({"domain": domain}).retrain
    when, age = ", ".join(f"`{each}`" for each in it.when), f"{it.max_age} " if it.max_age else ""
    row = f"| `{domain}` | {when} | {it.after} | {it.cooldown} | {age}|"
    assert row in (DOCS / "retraining.md").read_text()


def test_every_setting_is_documented():
    text = (DOCS / "alerts.md").read_text() + (DOCS / "retraining.md").read_text()
    kinds = [*get_args(DeliverySettings), RetrainSettings]
    assert [key for kind in kinds for key in kind.__struct_fields__ if f"`{key}`" not in text] == []
