"""What the recorder and the tests both ask, and where the answers are kept."""

import json
from functools import cache
from pathlib import Path
from typing import Any

from support.english import SENTENCES, english_tokens
from support.real_models import BART_LARGE_CNN, FLAN_T5_BASE, GPT2, SMOLLM2_135M, T5_SMALL
from support.seeded import seeded_tokens
from support.tiny_models import TINY_MODELS
from support.tiny_tokenizer import END_TOKEN

ANSWERS = Path(__file__).with_name("answers")

# The most by which one fp32 log-probability may differ. The recorder keeps every choice clear of it.
TOLERANCE = 1e-3
SCORE_TOLERANCE = 2e-3  # The same for a beam's score.

REAL_MODELS = {"gpt2": GPT2, "smollm2": SMOLLM2_135M}
BEAM_MODELS = {
    "t5-small": T5_SMALL,
    "flan-t5-base": FLAN_T5_BASE,
    "bart-large-cnn": BART_LARGE_CNN,
    "gpt2": GPT2,
}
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

TINY_BEAM_DECODERS = ("gpt2", "llama-biases", "mistral")
TINY_DIVERSE_MODELS = ("llama-biases", "t5", "bart", "pegasus")

_BEAM_SAMPLING = {"do_sample": True, "num_beams": 2, "num_return_sequences": 2, "max_new_tokens": 2}
BEAM_SAMPLING_INPUT = 6
BEAM_SAMPLING: dict[str, tuple[str, dict[str, Any]]] = {
    "defaults": ("t5", _BEAM_SAMPLING),
    "whole-vocabulary": ("llama-biases", _BEAM_SAMPLING | {"top_k": 0, "temperature": 0.7}),
    "hot-top-k": (
        "t5",
        _BEAM_SAMPLING | {"top_k": 7, "temperature": 1.8, "num_beams": 3, "max_new_tokens": 3},
    ),
    "top-p": ("flan-t5-v4", _BEAM_SAMPLING | {"top_k": 0, "top_p": 0.85, "temperature": 1.3}),
}


def tiny_prompt(name: str, kind: str, seed: int) -> list[int]:
    long_length = 230 if "n_positions" in TINY_MODELS[name].config else 600
    return seeded_tokens(f"{name} {kind} {seed}", 3 if kind == "short" else long_length)


def tiny_input(name: str, length: int) -> list[int]:
    """For beams and encoders."""
    return [*seeded_tokens(f"{name} {length}", length - 1), END_TOKEN]


def steered_requests(name: str) -> list[dict[str, Any]]:
    """A bias chooses these outputs, so their log-probabilities can be compared at any precision."""
    return [
        {
            "input_ids": tiny_input(name, 3 + 3 * index),
            "logit_bias": {str(token): 100.0},
            "no_repeat_ngram_size": 0,
            "min_length": 0,
            "max_new_tokens": 4,
        }
        for index, token in enumerate(seeded_tokens(f"{name} steered", 32))
    ]


def beam_prompt(name: str, passage: list[int]) -> str:
    """For one of BEAM_MODELS. `passage` is the first sentence and the number of them."""
    first, count = passage
    task = {"t5-small": "translate English to German: ", "flan-t5-base": "Translate to French: "}
    return task.get(name, "") + " ".join(SENTENCES[first : first + count])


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
