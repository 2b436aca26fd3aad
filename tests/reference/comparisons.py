"""Holds a server's replies against the recorded answers."""

from collections.abc import Sequence

import numpy as np

from reference.questions import (
    DRIFT_TOKENS,
    REAL_MODELS,
    REAL_NEW_TOKENS,
    TINY_NEW_TOKENS,
    TINY_PROMPT_STRIDE,
    TOLERANCE,
    real_prompts,
    recorded,
    tiny_prompt,
)
from support.client import Client, Message
from support.english import english_tokens

_GREEDY = {"do_sample": False, "logprobs": True}


def assert_close(actual: Sequence[object], expected: Sequence[object], what: str) -> None:
    np.testing.assert_allclose(np.array(actual, dtype=float), np.array(expected), 0, TOLERANCE, err_msg=what)


def assert_output_matches(reply: Message, answer: Message, what: str) -> None:
    (output,) = reply["outputs"]
    np.testing.assert_equal(output["token_ids"], answer["token_ids"], f"{what}: {output['token_ids']}")
    assert_close(output["logprobs"], answer["logprobs"], what)


def assert_real_model_matches(client: Client, name: str) -> None:
    prompts = real_prompts(name)
    requests = [{**field, **_GREEDY, "max_new_tokens": REAL_NEW_TOKENS} for field in prompts.values()]
    for key, reply in zip(prompts, client.generate_all(requests), strict=True):
        assert_output_matches(reply, recorded(name)["greedy"][key], f"{name}, {key}")


def assert_tiny_model_matches(client: Client, name: str) -> None:
    answers = recorded("tiny")[name]
    assert_close(_tiny_prompt_logprobs(client, name), answers["prompt_logprobs"], f"{name}, prompt")
    for kind, count in TINY_NEW_TOKENS.items():
        prompt = tiny_prompt(name, kind, answers[kind]["seed"])
        reply = client.generate(input_ids=prompt, max_new_tokens=count, ignore_eos=True, **_GREEDY)
        assert_output_matches(reply, answers[kind], f"{name}, {kind}")


def real_drift(client: Client, name: str) -> float:
    """The mean distance from transformers' fp32 log-probabilities, over an English text."""
    logprobs = _prompt_logprobs(client, english_tokens(REAL_MODELS[name], DRIFT_TOKENS))
    return _mean_distance(logprobs, recorded(name)["english_logprobs"])


def tiny_drift(client: Client, name: str) -> float:
    return _mean_distance(_tiny_prompt_logprobs(client, name), recorded("tiny")[name]["prompt_logprobs"])


def _prompt_logprobs(client: Client, prompt: list[int]) -> list[float]:
    return client.generate(input_ids=prompt, max_new_tokens=1, prompt_logprobs=True)["prompt_logprobs"]


def _tiny_prompt_logprobs(client: Client, name: str) -> list[float]:
    prompt = tiny_prompt(name, "long", recorded("tiny")[name]["long"]["seed"])
    return _prompt_logprobs(client, prompt)[::TINY_PROMPT_STRIDE]


def _mean_distance(actual: list[float], expected: list[float]) -> float:
    return float(np.abs(np.subtract(actual, expected)).mean())
