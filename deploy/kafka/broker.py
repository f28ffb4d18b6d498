"""A real single-node Apache Kafka on loopback, for trying the monitor and for its tests.

    python deploy/kafka/broker.py [PORT]

Needs Java 17 and, the first time, Maven. Jars and data stay in .kafka/.
"""

import hashlib
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

POM = Path(__file__).resolve().with_name("pom.xml")
CACHE = POM.parents[2] / ".kafka"
CLUSTER_ID = "ZHJpZnQtbW9uaXRvci0wMQ"
START_SECONDS = 120


class NoBroker(Exception):
    """Why a broker cannot run here."""


def jars() -> Path:
    """The folder of the broker's jars, resolved once for each version of the pom."""
    folder = CACHE / f"jars-{hashlib.sha256(POM.read_bytes()).hexdigest()[:12]}"
    if not shutil.which("java"):
        raise NoBroker("Java is not installed")
    if not folder.exists():
        if not shutil.which("mvn"):
            raise NoBroker("Maven is not installed")
        CACHE.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as partial:
            goal = ["dependency:copy-dependencies", f"-DoutputDirectory={partial}/jars"]
            _run(["mvn", "-q", "-B", "-f", str(POM), *goal], "Maven could not resolve Kafka")
            if not folder.exists():
                Path(partial, "jars").rename(folder)
    return folder


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


class Broker:
    """Keeps its data in `folder`, so it can be stopped and started again."""

    def __init__(self, folder: Path, port: int = 0, properties: Mapping[str, object] = {}) -> None:
        self.folder, self.port = folder, port or free_port()
        self.servers = f"127.0.0.1:{self.port}"
        self.process: subprocess.Popen[bytes] | None = None
        controller = f"127.0.0.1:{free_port()}"
        listeners = f"PLAINTEXT://{self.servers},CONTROLLER://{controller}"
        self.properties = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "listeners": listeners,
            "controller.quorum.voters": f"1@{controller}",
            "controller.listener.names": "CONTROLLER",
            "inter.broker.listener.name": "PLAINTEXT",
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT",
            "log.dirs": folder / "data",
            "log.cleaner.dedupe.buffer.size": 16 << 20,
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "transaction.state.log.num.partitions": 1,
            "transaction.abort.timed.out.transaction.cleanup.interval.ms": 1000,
            "group.min.session.timeout.ms": 1000,
            "group.initial.rebalance.delay.ms": 1000,
            **properties,
        }

    def beside(self, folder: Path, node: int) -> "Broker":
        """Another broker for the cluster that this one controls."""
        voters = {"controller.quorum.voters": self.properties["controller.quorum.voters"]}
        other = Broker(folder, properties={"process.roles": "broker", "node.id": node, **voters})
        other.properties["listeners"] = f"PLAINTEXT://{other.servers}"
        return other

    def start(self, format_options: Sequence[str] = ()) -> "Broker":
        """Returns once the broker serves requests."""
        java = ["java", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
        java += ["-cp", f"{jars()}/*"]
        self.folder.mkdir(parents=True, exist_ok=True)
        config, log = self.folder / "server.properties", self.folder / "broker.log"
        config.write_text("".join(f"{key}={value}\n" for key, value in self.properties.items()))
        if not (self.folder / "data" / "meta.properties").exists():
            tool = ["kafka.tools.StorageTool", "format", "-t", CLUSTER_ID, "-c", str(config)]
            _run([*java, *tool, *format_options], "Kafka could not format its folder")
        with log.open("wb") as output:
            command = [*java, "kafka.Kafka", str(config)]
            self.process = subprocess.Popen(command, stdout=output, stderr=output)
        deadline = time.monotonic() + START_SECONDS
        while b"Kafka Server started" not in log.read_bytes():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.stop(kill=True)
                raise NoBroker(f"Kafka did not start:\n{log.read_text()[-2000:]}")
            time.sleep(0.1)
        return self

    def stop(self, kill: bool = False) -> None:
        if self.process:
            self.process.send_signal(signal.SIGKILL if kill else signal.SIGTERM)
            self.process.wait()


def _run(command: list[str], failure: str) -> None:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise NoBroker(f"{failure}:\n{(done.stdout + done.stderr)[-2000:]}")


def main() -> None:
    broker = Broker(CACHE / "broker", int(sys.argv[1]) if sys.argv[1:] else 9092)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        broker.start()
        print(f"Kafka is listening on {broker.servers}. Stop it with Ctrl-C.", flush=True)
        if broker.process:
            sys.exit(broker.process.wait())
    except NoBroker as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        broker.stop()


if __name__ == "__main__":
    main()
