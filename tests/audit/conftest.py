from tests.replay.conftest import command  # noqa: F401
from tests.support.browser import browser, visit  # noqa: F401
