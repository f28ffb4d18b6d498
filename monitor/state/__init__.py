"""Where a checkpoint is kept: in a folder for one process, in Kafka for replicas."""

# Raise this with any change to what is saved, and keep a fixture of each format in the tests.
FORMAT = 1
