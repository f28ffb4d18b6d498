from tests.replay.conftest import command  # noqa: F401
