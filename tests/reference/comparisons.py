"""Holds a server's replies against the recorded answers."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from reference.questions import (
    DRIFT_TOKENS,
    REAL_MODELS,
    REAL_NEW_TOKENS,
    SCORE_TOLERANCE,
    TINY_NEW_TOKENS,
    TINY_PROMPT_STRIDE,
    TOLERANCE,
    beam_prompt,
    real_prompts,
    recorded,
    steered_requests,
    tiny_input,
    tiny_prompt,
)
from support.client import Client, Message
from support.english import english_tokens
from support.processes import Environment, served_client

# A tiny model's drift is the mean of a hundred rounding errors, so equal precision can differ by this much.
DRIFT_ALLOWANCE = 1.3

_GREEDY = {"do_sample": False, "num_beams": 1, "logprobs": True}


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


def _assert_beams_match(reply: Message, answer: Message, what: str) -> None:
    what = f"{what}, {answer['fields']}: {reply['outputs']}"
    for field, key in (("token_ids", "token_ids"), ("finish_reason", "finish_reasons"), ("text", "texts")):
        if key in answer:
            np.testing.assert_equal([output[field] for output in reply["outputs"]], answer[key], what)
    scores = [output["score"] for output in reply["outputs"]]
    np.testing.assert_allclose(scores, answer["scores"], 0, SCORE_TOLERANCE, err_msg=what)


def request_of(name: str, case: Message) -> Message:
    """What was asked of the model `name` to get this recorded answer."""
    if "input_length" in case:
        return {"input_ids": tiny_input(name, case["input_length"]), **case["fields"]}
    return {"prompt": beam_prompt(name, case["passage"]), **case["fields"]}


def assert_searches_match(client: Client, name: str, cases: dict[str, Message]) -> None:
    """Sends them all at once."""
    replies = client.generate_all([request_of(name, case) for case in cases.values()])
    for (key, case), reply in zip(cases.items(), replies, strict=True):
        _assert_beams_match(reply, case, f"{name}, {key}")


def assert_encoder_decoder_matches(
    folder: Path, name: str, *options: object, env: Environment = None
) -> None:
    """Serves one of TINY_ENCODER_DECODERS in fp32, and checks its greedy outputs and its beams."""
    answers = recorded("encoder-decoders")[name]
    with served_client(folder, "--dtype", "f32", *options, env=env) as client:
        for kind, case in answers["greedy"].items():
            assert_output_matches(
                client.generate(**request_of(name, case), **_GREEDY), case, f"{name}, {kind}"
            )
        assert_searches_match(client, name, answers["beams"])


def assert_encoder_decoder_stays_near_fp32(
    folder: Path, name: str, *options: object, env: Environment = None
) -> None:
    """For one stored in half precision: it may drift as far as it does in transformers."""
    answers = recorded("encoder-decoders")[name]
    with served_client(folder, *options, env=env) as client:
        replies = client.generate_all([request | _GREEDY for request in steered_requests(name)])
    logprobs = [value for reply in replies for value in reply["outputs"][0]["logprobs"]]
    drift = _mean_distance(logprobs, answers["steered_logprobs"])
    np.testing.assert_array_less(drift, DRIFT_ALLOWANCE * answers["drift_in_stored_dtype"], name)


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
