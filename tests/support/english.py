"""Ordinary English as prompts of an exact length."""

import re
from functools import cache
from pathlib import Path
from typing import Any

from support.real_models import real_model

TEXT = Path(__file__).with_name("english.txt").read_text()
SENTENCES = re.split(r"(?<=\.)\s+", TEXT.strip())


@cache
def tokenizer(model: str) -> Any:
    from tokenizers import Tokenizer  # Not at the top: the GPU bundle has only numpy.

    return Tokenizer.from_file(str(real_model(model) / "tokenizer.json"))


def encode(model: str, text: str) -> list[int]:
    return tokenizer(model).encode(text).ids


def english_tokens(model: str, count: int, text: str = TEXT) -> list[int]:
    tokens = encode(model, text)
    if len(tokens) < count:
        raise ValueError(f"{count} tokens were asked of a text that has {len(tokens)}")
    return tokens[:count]
