# Loan applications, taken from a database by Debezium. The envelope needs no setting.
#
# The economic domain judges a day at a time against a pinned baseline, and pages on trends that last.

kafka:
  bootstrap_servers: ${KAFKA_SERVERS:-localhost:9092}

# For Avro, Protobuf or JSON Schema:
# schema_registry:
#   url: https://registry.example.com
#   username: monitor
#   password: ${REGISTRY_PASSWORD}

state_dir: ./state

streams:
  applications:
    topic: bank.public.applications
    domain: economic
    time: source.ts_ms        # when the database made the change
    warmup: 90d               # the first quarter becomes the baseline
    # reference: training.parquet   # or take the baseline from the model's training data
    ignore: [name, address]
    fields:
      postcode: {type: category}    # looks like a number, but is not one
      income: {sensitive: true}     # watched, but its values appear in no alert or page
    input:
      snapshot_rows: false    # leave out Debezium's first copy of the table
