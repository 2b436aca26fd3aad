"""What the recorder and the tests both ask, and where the answers are kept."""

import json
from functools import cache
from pathlib import Path
from typing import Any

from support.english import english_tokens
from support.real_models import GPT2, SMOLLM2_135M
from support.seeded import seeded_tokens
from support.tiny_models import TINY_MODELS

ANSWERS = Path(__file__).with_name("answers")

# The most by which one fp32 log-probability may differ. The recorder keeps every choice clear of it.
TOLERANCE = 1e-3

REAL_MODELS = {"gpt2": GPT2, "smollm2": SMOLLM2_135M}
REAL_NEW_TOKENS = 24
DRIFT_TOKENS = 700
TOP_LOGPROBS = 5
DECODING_PROMPT = "The old harbour was quiet that morning, and the old harbour master"

SAMPLING_PROMPT = "She opened the"
SAMPLING_FIELDS: dict[str, dict[str, Any]] = {
    "defaults": {},
    "whole-vocabulary": {"top_k": 0},
    "cold": {"temperature": 0.6, "top_k": 0},
    "hot-top-k": {"temperature": 1.8, "top_k": 7},
    "top-p": {"top_p": 0.7, "top_k": 0},
    "wide-top-p": {"temperature": 1.4, "top_p": 0.9, "top_k": 0},
    "min-p": {"temperature": 1.5, "min_p": 0.08, "top_k": 0},
    "all-together": {
        "temperature": 1.3,
        "top_k": 12,
        "top_p": 0.85,
        "min_p": 0.02,
        "repetition_penalty": 1.5,
    },
}
TINY_SAMPLING_MODEL = "qwen2"

# A tiny model's short prompt grows past every sliding window. Its long one starts far beyond them.
TINY_NEW_TOKENS = {"short": 42, "long": 12}
TINY_PROMPT_STRIDE = 7  # Only every seventh of a prompt's log-probabilities is kept.


def tiny_prompt(name: str, kind: str, seed: int) -> list[int]:
    long_length = 230 if "n_positions" in TINY_MODELS[name].config else 600
    return seeded_tokens(f"{name} {kind} {seed}", 3 if kind == "short" else long_length)


def real_prompts(name: str) -> dict[str, dict[str, Any]]:
    """The input field of each request."""
    texts = {
        "one-token": "Once",
        "rivers": "The three longest rivers in Europe are",
        "code": "def mean(values):\n    total = 0\n    for",
        "accents": "Le café où j’ai mangé à Zürich coûte 12 € —",
    }
    model = REAL_MODELS[name]
    return {key: {"prompt": text} for key, text in texts.items()} | {
        f"english-{count}": {"input_ids": english_tokens(model, count)} for count in (64, 257, 700)
    }


@cache
def recorded(file: str) -> dict[str, Any]:
    return json.loads((ANSWERS / f"{file}.json").read_text())
