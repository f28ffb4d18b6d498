"""The channels of a free-text field: its length, and words that have become common."""

import msgspec
import numpy as np
import polars as pl

from monitor.core.arrays import Floats, Ints, Keys, Words
from monitor.core.drift.channels import Channel
from monitor.core.drift.numbers import Ruler, reference
from monitor.core.drift.tokens import Tokens
from monitor.core.keys import among
from monitor.core.summarising.encoding import hashed

# Words of letters only: anything with a digit in it is more likely an identifier.
WORD = r"\b\p{L}[\p{L}\p{M}]{1,29}\b"


def lengths(texts: Words) -> Floats:
    return _series(texts).str.len_chars().cast(pl.Float64).to_numpy()


def words(texts: Words) -> tuple[Ints, Keys, pl.Series]:
    """Each text's distinct words: the text's index, the word's key, and the word."""
    found = _series(texts).str.to_lowercase().str.extract_all(WORD).alias("word")
    pairs = (
        found.to_frame().with_row_index().explode("word").drop_nulls().unique(maintain_order=True)
    )
    return pairs["index"].to_numpy(), hashed(pairs["word"]), pairs["word"]


def _series(texts: Words) -> pl.Series:
    return pl.Series(texts.tolist(), dtype=pl.String)


class Text(msgspec.Struct):
    ruler: Ruler
    reference: Floats  # lengths
    tokens: Tokens

    @classmethod
    def of(cls, texts: Words) -> "Text":
        length = lengths(texts)
        length = length[~np.isnan(length)]
        return cls(Ruler.of(length), reference(length), Tokens.of(words(texts)[1], len(length)))

    def channels(self, name: str) -> list[Channel]:
        return [Channel(name, "length", unit=1.0), Channel(name, "words", share=True, rises=True)]

    def measure(self, texts: Words, remember: bool) -> Floats:
        length = self.ruler.score(lengths(texts))
        index, keys, _ = words(texts)
        rising = self.tokens.rising(keys, int(np.sum(~np.isnan(length))), remember)
        holds = length * 0
        holds[index[among(rising, keys)]] = 1
        return np.column_stack([length, holds])
