# Pumps in a plant. Each reading is one record, and a pump's records share a partition:
#   {"pump": "P7", "time": "2026-03-02T10:05:00Z", "pressure": 4.1, "temperature": 61.5}
#
# The physical domain pins its baseline, so slow wear cannot become the new normal. It pages at
# once on a stuck or impossible reading, and never on a single odd record.

kafka:
  bootstrap_servers: ${KAFKA_SERVERS:-localhost:9092}

state_dir: ./state

streams:
  pumps:
    topic: pumps
    domain: physical
    time: time
    timezone: Europe/Berlin   # shifts start at 06:00 local time, summer and winter
    window: 10m               # the domain's own is 1h
    segment: pump             # each pump gets its own baseline
    fields:
      pressure: {min: 0, max: 16}         # outside this, the sensor is at fault
      temperature: {min: -40, max: 150}

  # A historian's long format, one signal a record: {"tag": "FT-101", "time": ..., "value": 3.2}
  tags:
    topic: historian
    domain: physical
    time: time
    segment: tag
    features: [value]
