"""Runs a file through the service's own engine, with no Kafka and no deliveries."""
