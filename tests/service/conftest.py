from tests.support.broker import kafka, real_kafka  # noqa: F401
from tests.support.registry import registry  # noqa: F401
from tests.support.service import monitors  # noqa: F401
