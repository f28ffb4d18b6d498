"""A stream's place in a topic, and what becomes of it when the topic changes underneath."""

import dataclasses

import msgspec
import numpy as np

from monitor.kafka.client import Topic
from monitor.records import Records, select


class Bookmark(msgspec.Struct):
    """The place in one partition."""

    offset: int  # the next record to read
    topic_id: str | None
    jumps: int = 0

    def follow(self, topic: Topic, partition: int, out_of_range: bool) -> str | None:
        """Moves to where reading can go on, and says what happened if it had to.

        `topic` may be older than the bookmark, so its end counts only after a fetch was refused.
        """
        first, end = topic.first[partition], topic.end[partition]
        same_topic = self.topic_id is not None and self.topic_id == topic.id
        beyond = out_of_range and self.offset > end
        if not same_topic and (beyond or (self.topic_id and topic.id)):
            offset, event = first, "the topic was recreated, and is read from its start"
        elif beyond:
            offset, event = end, f"the broker lost offsets {end:,} to {self.offset - 1:,}"
        elif self.offset < first:
            offset, event = first, f"offsets {self.offset:,} to {first - 1:,} expired unread"
        else:
            return None
        self.offset, self.topic_id, self.jumps = offset, topic.id, self.jumps + 1
        return event


def unread(records: Records, offsets: dict[int, int]) -> Records:
    """Those at or past their partition's offset. Streams that share a topic share one consumer,
    which reads from the earliest of their places."""
    wanted = np.zeros(len(records.offset), bool)
    for partition in offsets.keys() & set(np.unique(records.partition).tolist()):
        wanted |= (records.partition == partition) & (records.offset >= offsets[partition])
    if wanted.all():
        return records
    chosen = select(records, np.flatnonzero(wanted))
    return dataclasses.replace(chosen, values=list(chosen.values))
