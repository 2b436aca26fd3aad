"""Records a published model's answers."""

from typing import Any

import torch

from reference.oracle import Oracle, rounded
from reference.questions import (
    DECODING_PROMPT,
    DRIFT_TOKENS,
    REAL_MODELS,
    REAL_NEW_TOKENS,
    SAMPLING_FIELDS,
    SAMPLING_PROMPT,
    TOP_LOGPROBS,
    real_prompts,
)
from support.english import encode, english_tokens
from support.real_models import real_model

Fields = dict[str, Any]


def _decoding_cases(prompt: list[int], plain: list[int], runner_up: int) -> dict[str, tuple[Fields, str]]:
    """Fields aimed at the plain continuation, each with the case whose tokens they must not repeat."""
    end_index = next(index for index in range(4, len(plain)) if plain[index] not in plain[:index])
    end = {"eos_token_id": plain[end_index]}
    bias = {"logit_bias": {str(plain[0]): -30.0, str(prompt[1]): 7.5, str(runner_up): 1.0}}
    return {
        "repetition-penalty": ({"repetition_penalty": 1.3}, "plain"),
        "repetition-reward": ({"repetition_penalty": 0.7}, "plain"),
        "no-repeated-token": ({"no_repeat_ngram_size": 1}, "plain"),
        "no-repeated-pair": ({"no_repeat_ngram_size": 2}, "no-repeated-token"),
        "bad-token": ({"bad_words_ids": [[plain[1]]]}, "plain"),
        "bad-phrases": ({"bad_words_ids": [plain[2:5], [runner_up, plain[0]]]}, "plain"),
        "bad-phrase-begun-in-prompt": ({"bad_words_ids": [[prompt[-1], plain[0]]]}, "plain"),
        "end-token": (end, "plain"),
        "end-token-list": ({"eos_token_id": [plain[end_index], plain[2]]}, "end-token"),
        "end-token-is-never-a-bad-word": (end | {"bad_words_ids": [[plain[end_index]]]}, "plain"),
        "min-new-tokens-just-met": (end | {"min_new_tokens": end_index}, "plain"),
        "min-new-tokens": (end | {"min_new_tokens": end_index + 1}, "end-token"),
        "min-length-just-met": (end | {"min_length": len(prompt) + end_index}, "plain"),
        "min-length": (end | {"min_length": len(prompt) + end_index + 1}, "end-token"),
        "max-length": ({"max_length": len(prompt) + 7, "max_new_tokens": None}, "plain"),
        "max-new-tokens-over-max-length": ({"max_length": len(prompt) + 7}, "max-length"),
        "logit-bias": (bias, "plain"),
        "logit-bias-then-penalty": (bias | {"repetition_penalty": 1.2}, "logit-bias"),
        "frequency-penalty": ({"frequency_penalty": 1.9}, "plain"),
        "presence-penalty": ({"presence_penalty": 1.9}, "plain"),
    }


def _top(logprobs: torch.Tensor) -> dict[str, Any]:
    best = logprobs.topk(TOP_LOGPROBS)
    return {"token_ids": best.indices.tolist(), "logprobs": [rounded(row) for row in best.values]}


def _record_decoding(oracle: Oracle, prompt: list[int]) -> dict[str, Any]:
    length = {"max_new_tokens": REAL_NEW_TOKENS}
    plain = oracle.greedy(prompt, **length)
    runner_up = int(plain.logprobs[0].topk(2).indices[1])
    cases = {"plain": {"fields": length, **plain.answer()}}
    for name, (extra, other) in _decoding_cases(prompt, plain.token_ids, runner_up).items():
        fields = {key: value for key, value in (length | extra).items() if value is not None}
        cases[name] = {"fields": fields, **oracle.greedy(prompt, **fields).answer()}
        if cases[name]["token_ids"] == cases[other]["token_ids"]:
            raise ValueError(f"{name} tests nothing: its tokens are those of {other}")
    return {
        "decoding": cases,
        "top_logprobs": _top(plain.logprobs[:6]),
        "top_prompt_logprobs": _top(oracle.next_token_logprobs(prompt)),
    }


def record_real(name: str) -> dict[str, Any]:
    model = REAL_MODELS[name]
    oracle = Oracle(real_model(model))
    greedy = {}
    for key, field in real_prompts(name).items():
        prompt = field.get("input_ids") or encode(model, field["prompt"])
        greedy[key] = oracle.greedy(prompt, max_new_tokens=REAL_NEW_TOKENS).answer()
    text = english_tokens(model, DRIFT_TOKENS)
    logprobs = oracle.prompt_logprobs(text)
    drift = (Oracle(real_model(model), "bfloat16").prompt_logprobs(text) - logprobs).abs().mean()
    return {
        "greedy": greedy,
        "english_logprobs": rounded(logprobs),
        "drift_in_bfloat16": round(float(drift), 5),
        **_record_decoding(oracle, encode(model, DECODING_PROMPT)),
        "sampling": {
            key: oracle.first_token_distribution(encode(model, SAMPLING_PROMPT), **fields)
            for key, fields in SAMPLING_FIELDS.items()
        },
    }
