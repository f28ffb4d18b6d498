"""Prometheus, Alertmanager and the other programs that check deploy/. See .ci/tools."""

import os
import shutil
import socket
import subprocess
from contextlib import contextmanager

import httpx
import pytest
import yaml

from tests.support.broker import until


def program(name):
    path = shutil.which(name)
    if not path:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return path


def tool(name, *arguments, stdin=None):
    """The output of a program that has to succeed."""
    done = subprocess.run([program(name), *arguments], input=stdin, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def _server(name, folder, config, *flags):
    file, log, address = folder / f"{name}.yml", folder / f"{name}.log", f"127.0.0.1:{free_port()}"
    file.write_text(yaml.safe_dump(config))
    command = [program(name), f"--config.file={file}", f"--web.listen-address={address}", *flags]
    with log.open("w") as out:
        process = subprocess.Popen(command, stdout=out, stderr=out)
    try:
        with httpx.Client(base_url=f"http://{address}", timeout=30) as client:
            until(lambda: _is_ready(client), explain=log.read_text)
            yield client
    finally:
        process.kill()
        process.wait()


def _is_ready(client):
    try:
        return client.get("/-/ready").is_success
    except httpx.TransportError:
        return False


def alertmanager(folder, webhook):
    """Passes every alert on to the webhook, with hardly any wait."""
    route = {"receiver": "r", "group_by": ["..."], "group_wait": "0s", "group_interval": "1s"}
    config = {"route": route, "receivers": [{"name": "r", "webhook_configs": [{"url": webhook}]}]}
    flags = f"--storage.path={folder / 'alertmanager'}", "--cluster.listen-address="
    return _server("prometheus-alertmanager", folder, config, *flags)


def prometheus(folder, config):
    return _server("prometheus", folder, config, f"--storage.tsdb.path={folder / 'prometheus'}")
