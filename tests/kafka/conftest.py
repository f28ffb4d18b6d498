from tests.support.broker import kafka, real_kafka  # noqa: F401
