# The monitor's side of closed_loop.py.
kafka:
  bootstrap_servers: ${KAFKA_SERVERS:-localhost:9092}
http:
  token: ${DRIFT_MONITOR_TOKEN}
state_dir: ./state/closed-loop

streams:
  loans:
    topic: loans
    domain: economic
    window: 500
    warmup: 15000
    prediction: risk
    label: defaulted
    model_version: model
    retrain: {after: 6}

deliveries:
  trainer: {type: kafka, topic: loans-retraining, send: [retraining]}
