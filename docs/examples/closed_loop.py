"""The whole loop, on generated loans: drift, a trigger, a new River model, a new baseline.

Run it beside `drift-monitor run closed_loop.yaml`. See ../retraining.md.
"""

import json
import os
import random
import time

import httpx
from kafka import KafkaConsumer, KafkaProducer, TopicPartition
from river import linear_model, preprocessing

SERVERS = os.environ.get("KAFKA_SERVERS", "localhost:9092")
MONITOR = os.environ.get("DRIFT_MONITOR_URL", "http://127.0.0.1:9464")
WINDOW = 500  # as in the config

rng = random.Random(1)


def loan(rates_are_high):
    """When rates rise, repayments do too, and savings begin to matter."""
    income, savings = rng.gauss(50, 10), rng.gauss(20, 5)
    repayment = rng.gauss(15 if rates_are_high else 12, 3)
    strain = repayment - income / 4 + (17 - savings if rates_are_high else 0)
    defaulted = int(strain + rng.gauss(0, 1) > 0)
    return {"income": income, "savings": savings, "repayment": repayment, "defaulted": defaulted}


def inputs(record):
    return {name: record[name] for name in ("income", "savings", "repayment")}


def train(records):
    model = preprocessing.StandardScaler() | linear_model.LogisticRegression()
    for record in records:
        model.learn_one(inputs(record), bool(record["defaulted"]))
    return model


def training_data(trigger):
    """The records that a trigger names, less those from when the feed was broken."""
    for partition, (first, last) in trigger["train_on"]["offsets"].items():
        broken = [
            s["offsets"][partition] for s in trigger["leave_out"] if partition in s["offsets"]
        ]
        place = TopicPartition(trigger["topic"], int(partition))
        reader = KafkaConsumer(bootstrap_servers=SERVERS, isolation_level="read_committed")
        reader.assign([place])
        reader.seek(place, first)
        while reader.position(place) <= last:
            for message in reader.poll(1000).get(place, []):
                if message.offset <= last and not any(a <= message.offset <= b for a, b in broken):
                    yield json.loads(message.value)
        reader.close()


def serve(producer, model, version, windows, rates_are_high):
    """Scores loans and publishes them. Returns the accuracy."""
    right = 0
    for _ in range(windows * WINDOW):
        record = loan(rates_are_high)
        risk = model.predict_proba_one(inputs(record))[True]
        right += (risk > 0.5) == record["defaulted"]
        producer.send("loans", json.dumps({**record, "risk": risk, "model": version}).encode())
    producer.flush()
    return right / (windows * WINDOW)


def main():
    token = {"authorization": f"Bearer {os.environ['DRIFT_MONITOR_TOKEN']}"}
    monitor = httpx.Client(base_url=f"{MONITOR}/api", headers=token, timeout=40)
    producer = KafkaProducer(bootstrap_servers=SERVERS, linger_ms=50)
    triggers = KafkaConsumer(
        "loans-retraining", bootstrap_servers=SERVERS, auto_offset_reset="earliest"
    )
    sent = 0

    def work(model, version, windows, rates_are_high=True):
        """Serves, then waits for the monitor. Returns the accuracy and the open incidents."""
        nonlocal sent
        accuracy = serve(producer, model, version, windows, rates_are_high)
        sent += windows * WINDOW
        while (stream := monitor.get("/status").raise_for_status().json()["streams"]["loans"])[
            "records"
        ] < sent:
            time.sleep(0.2)
        return accuracy, [alert["summary"] for alert in stream["incidents"]]

    model = train(loan(rates_are_high=False) for _ in range(5000))
    print(
        "Calm: accuracy {:.2f}, incidents {}".format(*work(model, "v1", 40, rates_are_high=False))
    )
    print("Rates rise: accuracy {:.2f}, incidents {}".format(*work(model, "v1", 10)))

    trigger = json.loads(next(triggers).value)
    records = list(training_data(trigger))
    model = train(records)
    print(f"Trigger {trigger['id']} ({trigger['reason']}): retrained on {len(records)} records")

    work(model, trigger["id"], 5)
    answer = monitor.post("/streams/loans/accept", json={"reason": trigger["id"]})
    print("Monitor:", answer.raise_for_status().json()["done"])
    print("New model: accuracy {:.2f}, incidents {}".format(*work(model, trigger["id"], 20)))


if __name__ == "__main__":
    main()
