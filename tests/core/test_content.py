"""Embeddings and free text."""

import numpy as np
import pytest

from tests.core.streams import firing, run

SETTINGS = {"window": 500, "warmup": 10_000}


@pytest.mark.parametrize("stretch", [0, 3])
def test_a_shift_along_one_direction_of_an_embedding_is_caught_and_named(stretch):
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(50_000, 384))
    vectors += stretch * rng.normal(size=(50_000, 8)) @ rng.normal(size=(8, 384)) / np.sqrt(384)
    direction = rng.normal(size=384)
    vectors[40_000:] += 0.3 * direction / np.linalg.norm(direction)
    (alert,) = firing(run({"face": vectors.astype(np.float32)}, **SETTINGS))
    assert alert.record > 40_000 and alert.summary.startswith("face moved")


def sentences(n, seed=0):
    rng, letters = np.random.default_rng(seed), np.array(list("abcdefghijklmnop"))
    vocabulary = np.array(["".join(rng.choice(letters, 6)) for _ in range(5000)])
    weights = 1 / np.arange(1, 5001)
    words = rng.choice(vocabulary, (n, 20), p=weights / weights.sum()).tolist()
    return [" ".join(line[:size]) for line, size in zip(words, rng.integers(5, 20, n), strict=True)]


@pytest.mark.parametrize("window", [50, 500])
def test_a_new_word_in_one_text_of_twenty_is_named(window):
    texts = sentences(32_000)
    texts[30_000::20] = [f"{text} Rizz!" for text in texts[30_000::20]]
    (alert,) = firing(run({"post": texts}, window=window, warmup=10_000))
    assert alert.record > 30_000 and alert.summary.startswith('post has rising words, "rizz"')


def test_texts_that_get_shorter_are_drift():
    texts = sentences(14_000)
    texts[12_000:] = [text[:41] for text in texts[12_000:]]
    (alert,) = firing(run({"post": texts}, **SETTINGS))
    assert alert.summary.startswith("post got shorter")
