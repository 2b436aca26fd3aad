"""Records the tiny decoders' answers."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import torch

from reference.features import check_features
from reference.oracle import NearTie, Oracle, rounded
from reference.questions import (
    SAMPLING_FIELDS,
    SAMPLING_PROMPT,
    TINY_NEW_TOKENS,
    TINY_PROMPT_STRIDE,
    TINY_SAMPLING_MODEL,
    tiny_prompt,
)
from support.tiny_models import TINY_MODELS


def _kept_logprobs(oracle: Oracle, prompt: list[int]) -> torch.Tensor:
    return oracle.prompt_logprobs(prompt)[::TINY_PROMPT_STRIDE]


def _telling_greedy(oracle: Oracle, name: str, kind: str) -> dict[str, Any]:
    """From the first seed whose continuation has no near-tie and is not stuck on a few tokens."""
    for seed in range(100):
        with suppress(NearTie):
            prompt = tiny_prompt(name, kind, seed)
            greedy = oracle.greedy(prompt, max_new_tokens=TINY_NEW_TOKENS[kind], ignore_eos=True)
            if len(set(greedy.token_ids)) > len(greedy.token_ids) / 3:
                return {"seed": seed, **greedy.answer()}
    raise ValueError(f"no {kind} prompt gives {name} a varied continuation")


def _record(name: str, scratch: Path) -> dict[str, Any]:
    model = TINY_MODELS[name]
    folder = model.write(scratch / name)
    oracle = Oracle(folder)
    answers: dict[str, Any] = {kind: _telling_greedy(oracle, name, kind) for kind in TINY_NEW_TOKENS}
    prompt = tiny_prompt(name, "long", answers["long"]["seed"])
    logprobs = _kept_logprobs(oracle, prompt)
    check_features(name, model, lambda other: _kept_logprobs(other, prompt))
    answers["prompt_logprobs"] = rounded(logprobs)
    drift = (_kept_logprobs(Oracle(folder, model.dtype), prompt) - logprobs).abs().mean()
    answers["drift_in_stored_dtype"] = round(float(drift), 5)
    if name == TINY_SAMPLING_MODEL:
        answers["sampling"] = {
            key: oracle.first_token_distribution(list(SAMPLING_PROMPT.encode()), **fields)
            for key, fields in SAMPLING_FIELDS.items()
        }
    return answers


def record_tiny(scratch: Path) -> dict[str, Any]:
    return {name: _record(name, scratch) for name in TINY_MODELS}
