from tests.support.broker import real_kafka  # noqa: F401
from tests.support.browser import browser, visit  # noqa: F401
