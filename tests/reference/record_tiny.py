"""Records the tiny models' answers, and checks that a missing feature could not give the same ones."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch

from reference.oracle import NearTie, Oracle, rounded
from reference.questions import (
    SAMPLING_FIELDS,
    SAMPLING_PROMPT,
    TINY_NEW_TOKENS,
    TINY_PROMPT_STRIDE,
    TINY_SAMPLING_MODEL,
    TOLERANCE,
    tiny_prompt,
)
from support.tiny_models import TINY_MODELS

_CLEAR_CHANGE = 10 * TOLERANCE

# A misreading of each config field: mostly the value that it has when it is ignored.
_MISREADINGS: dict[str, Any] = {
    "scale_attn_weights": True,
    "scale_attn_by_inverse_layer_idx": False,
    "layer_norm_epsilon": 1e-5,
    "rms_norm_eps": 1e-6,
    "rope_theta": 10000.0,
    "factor": 1.0,
    "low_freq_factor": 2.0,
    "high_freq_factor": 3.0,
    "original_max_position_embeddings": 2048,
    "attention_factor": None,
    "beta_fast": 32,
    "beta_slow": 1,
    "mscale": None,
    "mscale_all_dim": None,
    "truncate": True,
    "layer_types": None,
}


def _misread_configs(config: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each misread field, with the change to the config's top level that it makes."""
    for key, value in config.items():
        if isinstance(value, dict):
            yield from ((inner, {key: value | change}) for inner, change in _misread_configs(value))
        elif key in _MISREADINGS:
            yield key, {key: _MISREADINGS[key]}
    if config.get("use_sliding_window") is False:
        yield "use_sliding_window", {"use_sliding_window": True}
    elif window := config.get("sliding_window"):
        yield from (("sliding_window", {"sliding_window": window + step}) for step in (-1, 1))
        if "max_window_layers" in config and "layer_types" not in config:
            yield "max_window_layers", {"max_window_layers": 0}


def _broken_oracles(name: str, folder: Path) -> Iterator[tuple[str, Oracle]]:
    model = TINY_MODELS[name]
    for feature, change in _misread_configs(model.config):
        yield feature, Oracle(model.with_config(**change).write(folder))
    oracle = Oracle(model.write(folder))
    for tensor_name, tensor in oracle.model.named_parameters():
        if tensor.dim() == 1:
            kept = tensor.clone()
            tensor.fill_(0 if tensor_name.endswith(".bias") else 1)
            yield tensor_name, oracle
            tensor.copy_(kept)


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
    for feature, broken in _broken_oracles(name, scratch / f"{name}-broken"):
        change = (_kept_logprobs(broken, prompt) - logprobs).abs().max()
        if change < _CLEAR_CHANGE:
            raise ValueError(f"{name} does not test {feature}: without it, answers move by only {change:.5f}")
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
