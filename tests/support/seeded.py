"""Numbers that depend on a name alone.

numpy does not promise that its generators keep their streams, and the recorded answers need that.
"""

import math
import zlib

import numpy as np


def _random_words(name: str, count: int) -> np.ndarray:
    """SplitMix64, started from the name's checksum."""
    words = np.arange(1, count + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    words += np.uint64(zlib.crc32(name.encode()))
    for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        words ^= words >> np.uint64(shift)
        words *= np.uint64(multiplier)
    return words ^ (words >> np.uint64(31))


def seeded_values(name: str, shape: tuple[int, ...], deviation: float, mean: float = 0) -> np.ndarray:
    """Uniformly distributed fp32 values."""
    unit = (_random_words(name, math.prod(shape)) >> np.uint64(40)).astype(np.float32) / np.float32(1 << 24)
    spread = np.float32(deviation * math.sqrt(12))
    return ((unit - np.float32(0.5)) * spread + np.float32(mean)).reshape(shape)


def seeded_tokens(name: str, count: int, below: int = 256) -> list[int]:
    return [int(word) % below for word in _random_words(name, count)]
