import pytest
import yaml

from monitor.config.load import load
from monitor.errors import UserError

URL = "http://127.0.0.1:1"


@pytest.mark.parametrize(
    ("delivery", "words"),
    [
        ({"type": "slack", "url": "hush.example/x"}, "url is not an address"),
        ({"type": "slack", "url": f"{URL}/hush\n"}, "url is not an address"),
        ({"type": "slack", "url": "http://127.0.0.1:hush"}, "url is not an address"),
        ({"type": "slack", "url": URL, "token": "hush hush"}, "token"),
        ({"type": "slack", "url": URL, "streams": ["paid"]}, "paid"),
        ({"type": "webhook", "url": URL, "secret": "hush"}, "24 to 64 bytes"),
        ({"type": "airflow", "url": URL, "dag": "d", "password": "hush"}, "go together"),
        ({"type": "alertmanager", "url": URL, "send": ["retraining"]}, "send"),
        ({"type": "github", "url": URL, "repository": "o/r"}, "token"),
        ({"type": "slak", "url": URL}, "slack"),
    ],
)
def test_a_bad_delivery_is_explained_without_its_secret(tmp_path, delivery, words):
    streams = {"pay": {"topic": "t", "domain": "fraud"}}
    path = tmp_path / "config.yaml"
    path.write_text(yaml.safe_dump({"streams": streams, "deliveries": {"out": delivery}}))
    with pytest.raises(UserError, match=words) as caught:
        load(path)
    assert "hush" not in str(caught.value)
