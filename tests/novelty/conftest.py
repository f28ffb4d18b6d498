from tests.support.broker import kafka  # noqa: F401
from tests.support.service import monitors  # noqa: F401
