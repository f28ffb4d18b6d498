"""Many processes on the same topics, with one verdict, and all of their state in Kafka.

    topics -> sharing (every replica) -> summaries topic -> judging (one replica) -> deliveries
                 '-> labels topic -> joining -^

Each role is the service's loop, with a Kafka transaction as its checkpoint. `replica.py` starts
the roles that the consumer group gives to this process, and drops them when its turn is over.
"""
