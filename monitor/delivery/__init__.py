"""From alerts to the people and systems that act on them.

    ledger.py: who is told what -> outbox.py: saved, then released -> sender.py: one thread each

`dispatcher.py` is the way in. A destination is one file in `destinations/`.
"""
