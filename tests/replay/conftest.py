import json
import sys
from typing import NamedTuple

import pytest

from monitor import cli
from tests.support.broker import kafka  # noqa: F401


class Run(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture
def command(tmp_path, monkeypatch, capfd):
    """Runs `drift-monitor` in the test's folder, in this process to save its start-up."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "200")

    def run(line):
        monkeypatch.setattr(sys, "argv", ["drift-monitor", *line.split()])
        with pytest.raises(SystemExit) as end:
            cli.main()
        return Run(end.value.code or 0, *capfd.readouterr())

    return run
