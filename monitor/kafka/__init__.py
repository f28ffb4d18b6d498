"""Kafka behind one small seam, `client.py`, with kafka-python or librdkafka under it."""
