# Posts on a network:
#   {"post_id": 912, "language": "en", "body": "...", "embedding": [0.02, -0.11, ...]}
#
# The social domain learns the daily and weekly rhythm and follows slow change. It pages on new
# categories, shifts in the mix, and new words.

kafka:
  bootstrap_servers: ${KAFKA_SERVERS:-localhost:9092}

state_dir: ./state

streams:
  posts:
    topic: posts
    domain: social            # no `time`, so Kafka's timestamp is used
    timezone: America/New_York
    start: latest             # skip the topic's history on the first start
    fields:
      body: {type: text}          # watched by length and vocabulary
      embedding: {type: vector}   # watched as one feature
