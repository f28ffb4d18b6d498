kafka:
  bootstrap_servers: kafka:9092
http:
  host: 0.0.0.0
  token: ${DRIFT_MONITOR_TOKEN}
state_dir: /var/lib/drift-monitor

# The demo's three feeds. Small count windows make something happen within minutes.
streams:
  shuttle: {topic: shuttle, domain: physical, window: 200, warmup: 5000}
  network: {topic: network, domain: cyber, window: 200, warmup: 5000}
  payments:
    topic: payments
    domain: fraud
    window: 200
    warmup: 5000
    prediction: fraud_score
    label: is_fraud
    id: payment_id

deliveries:
  events: {type: kafka, topic: drift-alerts, send: [alerts, retraining]}
