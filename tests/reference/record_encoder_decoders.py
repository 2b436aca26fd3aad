"""Records the tiny encoder-decoders' answers."""

from functools import partial
from pathlib import Path
from typing import Any

import torch

from reference.beam_oracle import search
from reference.beam_settings import first_without_tie, tiny_searches
from reference.features import check_features
from reference.oracle import Oracle, rounded
from reference.questions import steered_requests, tiny_input
from support.tiny_encoder_decoder_weights import past_float16
from support.tiny_encoder_decoders import TINY_ENCODER_DECODERS

Answer = dict[str, Any]
Pairs = list[tuple[list[int], list[int]]]  # Inputs with their outputs.

# Input and output lengths. The long ones reach the last bucket of relative positions.
_GREEDY_LENGTHS = {"short": (2, 12), "long-input": (150, 20), "long-output": (33, 132)}
_RANDOM_SEARCHES = 3


def _greedy(oracle: Oracle, name: str, input_length: int, new_tokens: int, attempt: int) -> Answer:
    # Random weights soon repeat themselves, and a repeated token would hide a misplaced position.
    fields = {"min_new_tokens": new_tokens, "max_new_tokens": new_tokens, "no_repeat_ngram_size": 2}
    greedy = oracle.greedy(tiny_input(name, input_length + attempt), **fields)
    return {"input_length": input_length + attempt, "fields": fields, **greedy.answer()}


def _default_search(oracle: Oracle, name: str, attempt: int) -> Answer:
    length = 40 + attempt
    return {"input_length": length, "fields": {}, **search(oracle, tiny_input(name, length), {})}


def _beams(oracle: Oracle, name: str) -> dict[str, Answer]:
    cases = {}
    if (oracle.model.generation_config.num_beams or 1) > 1:
        cases["defaults"] = first_without_tie(partial(_default_search, oracle, name))
    return cases | tiny_searches(oracle, name, _RANDOM_SEARCHES)


def _steered_pairs(oracle: Oracle, name: str) -> Pairs:
    pairs = []
    for fields in steered_requests(name):
        source = fields.pop("input_ids")
        pairs.append((source, oracle.greedy(source, **fields).token_ids))
    return pairs


def _logprobs(pairs: Pairs, oracle: Oracle) -> torch.Tensor:
    return torch.cat([oracle.output_logprobs(*pair) for pair in pairs])


def _check_overflow(oracle: Oracle, name: str, pairs: Pairs) -> None:
    """Every feed-forward's activations, and both residual streams, must leave fp16's range."""
    peaks: dict[str, float] = {}

    def note(module: str, _: object, inputs: tuple[torch.Tensor, ...]) -> None:
        peaks[module] = max(peaks.get(module, 0), float(inputs[0].abs().max()))

    for module, layer in oracle.model.named_modules():
        if module.endswith((".wo", ".fc2", "coder.final_layer_norm", "coder.layer_norm")):
            layer.register_forward_pre_hook(partial(note, module))
    _logprobs(pairs, oracle)
    if min(peaks.values()) <= torch.finfo(torch.float16).max:
        raise ValueError(f"{name} would not overflow everywhere: {peaks}")


def _record(name: str, folder: Path) -> Answer:
    model = TINY_ENCODER_DECODERS[name]
    oracle = Oracle(model.write(folder))
    greedy = {
        kind: first_without_tie(partial(_greedy, oracle, name, *lengths))
        for kind, lengths in _GREEDY_LENGTHS.items()
    }
    pairs = [(tiny_input(name, case["input_length"]), case["token_ids"]) for case in greedy.values()]
    check_features(name, model, partial(_logprobs, pairs))
    steered = _steered_pairs(oracle, name)
    logprobs = _logprobs(steered, oracle)
    # Where fp16 overflows in transformers, its bf16 is the yardstick.
    overflows = model.edit is past_float16
    if overflows:
        _check_overflow(Oracle(folder), name, steered)
    narrow = Oracle(folder, "bfloat16" if overflows else model.dtype)
    drift = (_logprobs(steered, narrow) - logprobs).abs().mean()
    return {
        "greedy": greedy,
        "beams": _beams(oracle, name),
        "steered_logprobs": rounded(logprobs),
        "drift_in_stored_dtype": round(float(drift), 5),
    }


def record_encoder_decoders(scratch: Path) -> Answer:
    return {name: _record(name, scratch / name) for name in TINY_ENCODER_DECODERS}
