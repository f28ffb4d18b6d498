# Card payments with a model's score, and chargebacks that arrive weeks later:
#   payments     {"payment_id": "p-1", "time": 1772445900000, "amount": 33.1, "score": 0.02}
#   chargebacks  {"payment_id": "p-1", "time": 1774865100000, "is_fraud": true}
#
# The fraud domain follows its baseline, but never during an incident, so an attack is not learned.

kafka:
  bootstrap_servers: ${KAFKA_SERVERS:-localhost:9092}
  # tls: true
  # sasl: {mechanism: SCRAM-SHA-512, username: monitor, password: ${KAFKA_PASSWORD}}

state_dir: ./state

streams:
  payments:
    topic: payments
    domain: fraud
    time: time
    id: payment_id            # joins a late label to its prediction
    prediction: score
    label: is_fraud
    labels: {topic: chargebacks, retention: 60d}
    fields:
      amount: {min: 0}
    input:
      dead_letter_topic: payments-rejected    # unreadable records, unchanged and with the reason
    outliers:
      topic: payments-novel   # each novel record, for review

# Alerts always go to standard output. These are sent too.
deliveries:
  events:
    type: kafka
    topic: drift-events
    send: [alerts, retraining]
  # oncall:
  #   type: slack
  #   url: ${SLACK_URL}
