"""A broker that wants TLS and SCRAM, and gives no right that was not granted."""

import shutil
import subprocess

import pytest
from confluent_kafka import admin as acl

from deploy.kafka.broker import Broker, free_port
from tests.service.records import STREAM, payments
from tests.support.broker import Kafka, need_real_broker

PASSWORD = "correct-horse"
pytestmark = pytest.mark.parametrize("client", ["kafka-python", "librdkafka"])


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    """The tests' own way in, and the section for a user who may only read the topic `pay`."""
    need_real_broker()
    folder, port = tmp_path_factory.mktemp("secured"), free_port()
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2", "-subj", "/CN=broker"]
    request += ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([shutil.which("openssl"), *request], check=True, capture_output=True)
    (folder / "both.pem").write_text(key.read_text() + certificate.read_text())
    broker = Broker(folder)
    broker.properties["listeners"] += f",SASL_SSL://127.0.0.1:{port}"
    broker.properties["listener.security.protocol.map"] += ",SASL_SSL:SASL_SSL"
    module = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
    broker.properties |= {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": folder / "both.pem",
        "sasl.enabled.mechanisms": "SCRAM-SHA-512",
        "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": module,
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",
    }
    try:
        broker.start(["--add-scram", f"SCRAM-SHA-512=[name=reader,password={PASSWORD}]"])
        kafka = Kafka(broker.servers)
        kafka.send(kafka.topic(1, "pay"), payments(0, 1500))
        topic = acl.ResourceType.TOPIC, "pay", acl.ResourcePatternType.LITERAL
        right = "User:reader", "*", acl.AclOperation.READ, acl.AclPermissionType.ALLOW
        for granted in kafka.admin.create_acls([acl.AclBinding(*topic, *right)]).values():
            granted.result(60)
        yield {
            "bootstrap_servers": f"127.0.0.1:{port}",
            "tls": {"ca": str(certificate)},
            "sasl": {"username": "reader", "password": PASSWORD},
        }
    finally:
        broker.stop(kill=True)


def watching(monitors, section, topic="pay", **changes):
    return monitors(kafka=section | changes, streams={"pay": STREAM | {"topic": topic}})


def test_the_right_to_read_is_enough_and_the_password_stays_secret(secured, monitors, client):
    monitor = watching(monitors, secured, client=client).start()
    monitor.counts(1500)
    monitor.until(lambda: "no right to commit offsets" in monitor.log())
    assert monitor.ready()
    monitor.stop()
    assert "ERROR" not in monitor.log()
    for path in (monitor.folder / "log", *monitor.state.iterdir()):
        assert PASSWORD.encode() not in path.read_bytes()


def test_a_wrong_password_ends_the_run_with_its_cause(secured, monitors, client):
    sasl = {"username": "reader", "password": "wrong-horse"}
    done = watching(monitors, secured, client=client, sasl=sasl).command("run")
    assert done.returncode == 2
    assert "Kafka refused the monitor" in done.stderr
    assert "invalid credentials" in done.stderr
    assert "wrong-horse" not in done.stderr
    assert "Traceback" not in done.stderr


def test_an_unknown_certificate_is_not_trusted(secured, monitors, client):
    done = watching(monitors, secured, client=client, tls=True).command("check")
    assert done.returncode == 2
    assert "certificate verify failed" in done.stderr


def test_a_missing_right_is_named(secured, monitors, client):
    done = watching(monitors, secured, "secret", client=client).command("check")
    assert done.returncode == 2
    assert "no right to describe the topic secret" in done.stderr
