"""`drift-monitor run` as a child process. Import `monitors` in a folder's conftest.py."""

import json
import re
import signal
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.support.broker import until

COMMAND = str(Path(sys.executable).with_name("drift-monitor"))
TOKEN = "a-token-for-the-tests"
PATIENCE = 180  # seconds; the first run compiles the kernels


class Monitor:
    """Keeps its config, state and output in `folder`, across restarts."""

    def __init__(self, folder, config):
        self.folder, self.process, self.url = folder, None, None
        folder.mkdir(parents=True, exist_ok=True)
        self.path, self.state = folder / "config.yaml", folder / "state"
        self.config = {"http": {"port": 0, "token": TOKEN}, "state_dir": str(self.state), **config}
        self.http = httpx.Client(trust_env=False, timeout=40)

    def command(self, name, *arguments):
        """Runs another command on the same config, to its end."""
        self.path.write_text(yaml.safe_dump(self.config))
        command = [COMMAND, name, self.path, *arguments]
        return subprocess.run(command, capture_output=True, text=True, timeout=90)

    def launch(self, **popen):
        self.path.write_text(yaml.safe_dump(self.config))
        with (self.folder / "out").open("ab") as out, (self.folder / "log").open("ab") as log:
            self._log_start, self.url = log.tell(), None
            command = [COMMAND, "run", self.path]
            self.process = subprocess.Popen(command, stdout=out, stderr=log, **popen)
        return self

    def start(self, ready=True, **popen):
        self.launch(**popen).until(self.listening)
        if ready:
            self.until(self.ready)
        return self

    def listening(self):
        found = re.search(r"status page is at (\S+)\n", self.log())
        self.url = found and found[1]
        return self.url

    def stop(self):
        self.process.terminate()
        assert self.process.wait(60) == 0, self.log()

    def kill(self):
        if self.process:
            self.process.send_signal(signal.SIGKILL)
            self.process.wait()

    def until(self, condition, seconds=PATIENCE):
        """As `broker.until`, but fails at once if the process ends."""

        def checked():
            assert self.process.poll() is None, f"the monitor ended:\n{self.log()}"
            return condition()

        return until(checked, seconds, self.log)

    def counts(self, records, **labels):
        """Waits until exactly so many records are counted, and nothing is left to read."""
        self.until(lambda: (self.metric("records_total", **labels) or 0) >= records)
        self.until(lambda: self.metric("lag_records", **labels) == 0)
        assert self.metric("records_total", **labels) == records

    def ready(self):
        return self.http.get(f"{self.url}/readyz").status_code == 200

    def metric(self, name, **labels):
        """The sum of the series with these labels, or None. The name has no `drift_monitor_`."""
        families = text_string_to_metric_families(self.http.get(f"{self.url}/metrics").text)
        values = [
            sample.value
            for family in families
            for sample in family.samples
            if sample.name == f"drift_monitor_{name}" and labels.items() <= sample.labels.items()
        ]
        return sum(values) if values else None

    def operate(self, stream, action, **arguments):
        headers = {"authorization": f"Bearer {TOKEN}"}
        url = f"{self.url}/api/streams/{stream}/{action}"
        return self.http.post(url, json=arguments, headers=headers)

    def summary(self):
        return self.http.get(f"{self.url}/api/status").json()

    def alerts(self, **having):
        """From standard output, over all runs."""
        lines = (self.folder / "out").read_text().split("\n")[:-1]
        return [alert for alert in map(json.loads, lines) if having.items() <= alert.items()]

    def log(self):
        """Of the latest run."""
        return (self.folder / "log").read_bytes()[self._log_start :].decode()


@pytest.fixture
def monitors(tmp_path):
    """Makes a Monitor from a config's sections, and kills it when the test ends."""
    made = []

    def make(**config):
        made.append(Monitor(tmp_path / f"monitor-{len(made)}", config))
        return made[-1]

    yield make
    for monitor in made:
        monitor.kill()
