# Network flows:
#   {"ts": 1772445900.25, "service": "http", "dst": {"port": 443}, "bytes": 5120, "labels": {...}}
#
# The cyber domain judges every minute and follows its baseline quickly. It pages when novel
# records rise above their usual rate; drift is recorded, but pages nobody.

kafka:
  bootstrap_servers: ${KAFKA_SERVERS:-localhost:9092}

http:
  host: 127.0.0.1             # /metrics and the status page
  port: 9464

state_dir: ./state

# A domain of your own: any stream settings, here on top of a built-in domain.
domains:
  perimeter:
    domain: cyber
    window: 30s
    false_alarm: 14d          # about one false alarm a fortnight

streams:
  flows:
    topic: flows
    domain: cyber
    time: ts
    ignore: [labels]          # a whole nested object
    fields:
      dst.port: {type: category}

  firewall:
    topic: firewall
    domain: perimeter
