import random

from monitor.state.parts import BLOCK_BYTES, Changes, from_blocks, in_blocks


def test_a_value_comes_back_whatever_was_saved_before_it():
    chance, saved, changes = random.Random(0), {}, Changes(())
    assert from_blocks("a", saved) is None
    for size in (3 * BLOCK_BYTES + 5, 2 * BLOCK_BYTES, 0, BLOCK_BYTES - 1, 4 * BLOCK_BYTES):
        value = chance.randbytes(size)
        saved |= changes.among(in_blocks("a", value))
        assert from_blocks("a", saved) == value


def test_only_the_blocks_that_changed_are_written():
    value = random.Random(0).randbytes(5 * BLOCK_BYTES + 5)
    changes = Changes((name, bytes(block)) for name, block in in_blocks("a", value).items())
    assert list(changes.among(in_blocks("a", value + b"more"))) == ["a/5"]
