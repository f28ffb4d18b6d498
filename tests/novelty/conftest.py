from tests.support.broker import real_kafka  # noqa: F401
from tests.support.service import monitors  # noqa: F401
