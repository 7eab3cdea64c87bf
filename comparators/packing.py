"""Packs a batch of pairs into the flat arrays that the loops in `kernels.py` read."""

from typing import NamedTuple

import numpy as np
import polars as pl

from pipeline.api import Array, Pairs, is_number

from .stop_words import StopWords


class TokenLists(NamedTuple):
    """Pair `p` compares `words[starts[r]:starts[r + 1]]` for `r = left[p]` and `r = right[p]`."""

    left: Array
    right: Array
    starts: Array
    words: Array


class PackedWords(NamedTuple):
    """Word `w` has the code points `letters[starts[w]:starts[w + 1]]`."""

    starts: Array
    letters: Array
    is_number: Array
    alphabet: int  # more than any code point


def pack(pairs: Pairs, stop_words: StopWords) -> tuple[TokenLists, PackedWords]:
    tokens = stop_words.kept_rows(pairs.tokens)
    records, ends = np.unique(pairs.members.to_numpy(), return_inverse=True)
    starts = np.append(np.searchsorted(tokens["record"].to_numpy(), records), tokens.height)
    hashes = tokens["text"].hash().to_numpy()
    _, firsts, words = np.unique(hashes, return_index=True, return_inverse=True)

    texts = tokens["text"].gather(firsts)
    letters = np.frombuffer(texts.str.join().item().encode("utf-32-le"), np.uint32)
    vocabulary = PackedWords(
        starts=np.append(0, np.cumsum(texts.str.len_chars().to_numpy(), dtype=np.int64)),
        letters=letters,
        is_number=pl.select(is_number(pl.lit(texts))).to_series().to_numpy(writable=True),
        alphabet=int(letters.max(initial=0)) + 1,
    )
    left, right = np.split(ends, 2)
    return TokenLists(left, right, starts, words), vocabulary
