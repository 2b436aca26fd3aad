"""A request's tokens and log-probabilities are the same, to the last bit, whatever else is going on."""

from dataclasses import replace

import numpy as np
import pytest

from support.english import english_tokens
from support.instruction_sets import INSTRUCTION_SETS
from support.processes import serve, served_client, wait_until
from support.real_models import SMOLLM2_135M
from support.seeded import seeded_tokens
from support.tiny_models import TINY_MODELS

DECODINGS: list[dict[str, object]] = [
    {"do_sample": False},
    {"do_sample": True, "top_k": 0},
    {"do_sample": True, "top_k": 20, "temperature": 1.3, "repetition_penalty": 1.2},
    {"do_sample": True, "top_k": 0, "top_p": 0.9, "num_return_sequences": 2},
]


def requests_for(prompts, new_tokens):
    common = {"max_new_tokens": new_tokens, "ignore_eos": True, "logprobs": True}
    return [
        {"input_ids": prompt, "seed": index, **common, **DECODINGS[index % len(DECODINGS)]}
        for index, prompt in enumerate(prompts)
    ]


PROMPT_LENGTHS = (1, 2, 15, 16, 17, 33, 47, 64, 65, 90, 129, 150)
REQUESTS = requests_for([seeded_tokens(f"prompt {length}", length) for length in PROMPT_LENGTHS], 100)


def outputs(replies):
    return [reply["outputs"] for reply in replies]


def one_at_a_time(client, requests):
    return [client.generate(**request) for request in requests]


@pytest.fixture(
    scope="module",
    params=[("gpt2", 1), ("gpt2", 3), ("qwen2", 1), ("qwen2", 3), ("mistral", 1)],
    ids=lambda param: f"{param[0]}-{param[1]}",
)
def setup(request, tiny_model):
    """The arguments of `serve`."""
    name, ranks = request.param
    return tiny_model(name), "--ranks", ranks


@pytest.fixture(scope="module")
def alone(setup):
    with served_client(*setup, "--threads", 1) as client:
        return outputs(one_at_a_time(client, REQUESTS))


@pytest.mark.parametrize("threads", [1, 2, 3])
def test_a_crowd_a_thread_count_and_a_warm_cache_change_nothing(setup, alone, threads):
    with served_client(*setup, "--threads", threads) as client:
        assert outputs(client.generate_all(REQUESTS)) == alone
        again = client.generate_all(REQUESTS[::-1])[::-1]
        assert again[-1]["usage"]["cached_tokens"] > 0
        assert outputs(again) == alone


def test_a_prefix_computed_while_decoding_equals_one_computed_as_a_prompt(setup):
    (first,) = requests_for([seeded_tokens("conversation", 20)], 120)
    with served_client(*setup) as client:
        history = first["input_ids"] + client.generate(**first)["outputs"][0]["token_ids"]
        follow_up = {**first, "input_ids": [*history, 1, 2, 3], "max_new_tokens": 20}
        warm = client.generate(**follow_up)
    with served_client(*setup) as client:
        cold = client.generate(**follow_up)
    assert cold["usage"]["cached_tokens"] == 0
    assert warm["usage"]["cached_tokens"] > len(first["input_ids"])
    assert warm["outputs"] == cold["outputs"]


# Room for the longest request, but for only a small part of the crowd.
SMALL_KV_MEMORY = {("gpt2", 1): "1M", ("gpt2", 3): "384K", ("qwen2", 1): "192K", ("qwen2", 3): "112K"}


@pytest.mark.parametrize(("name", "ranks"), SMALL_KV_MEMORY)
def test_preemption_changes_nothing(tiny_model, name, ranks):
    setup = (tiny_model(name), "--ranks", ranks)
    # Short prompts with long outputs are all let in, and then outgrow the cache.
    requests = requests_for([seeded_tokens(f"growing {length}", length) for length in range(5, 45, 4)], 200)
    with served_client(*setup) as client:
        roomy = client.generate_all(requests)
    with served_client(*setup, "--kv-memory", SMALL_KV_MEMORY[name, ranks]) as client:
        assert outputs(client.generate_all(requests)) == outputs(roomy)
        wait_until(lambda: client.status()["replicas"][0]["preemptions"] > 0, 10, "a preemption")


@pytest.mark.parametrize("kernels", INSTRUCTION_SETS)
def test_a_crowd_changes_nothing_on_each_instruction_set(tiny_model, kernels):
    setup, env = (tiny_model("qwen3"), "--ranks", 1), {"SHARDWISE_CPU_KERNELS": kernels}
    with served_client(*setup, "--threads", 1, env=env) as client:
        expected = one_at_a_time(client, REQUESTS)
    with served_client(*setup, "--threads", 2, env=env) as client:
        assert outputs(client.generate_all(REQUESTS)) == outputs(expected)


def test_a_crowd_changes_nothing_with_the_collectives_used_between_hosts(tiny_model):
    setup, env = (tiny_model("qwen2"), "--ranks", 3), {"SHARDWISE_COLLECTIVES": "mpi"}
    with served_client(*setup, env=env) as client:
        expected = one_at_a_time(client, REQUESTS[-3:])
    with served_client(*setup, env=env) as client:
        assert outputs(client.generate_all(REQUESTS)[-3:]) == outputs(expected)


def test_a_crowd_changes_nothing_in_a_real_model(smollm2):
    """Its matrices and prompts are large enough to be cut into blocks and chunks."""
    text = english_tokens(SMOLLM2_135M, 1000)
    requests = requests_for([text[:700], text[700:730], text[730:], text[5:10]], 10)
    with served_client(smollm2, "--ranks", 1, "--threads", 1) as client:
        expected = one_at_a_time(client, requests)
    with served_client(smollm2, "--ranks", 1, "--threads", 2) as client:
        assert outputs(client.generate_all(requests[::-1])[::-1]) == outputs(expected)


@pytest.mark.parametrize("ranks", [1, 3])
def test_a_nan_fails_only_the_request_that_meets_it(tmp_path, ranks):
    poisoned_token = 260  # No seeded prompt holds it.

    def poison(tensors):
        tensors["model.embed_tokens.weight"][poisoned_token] = np.nan
        return tensors

    model = replace(TINY_MODELS["llama3"], edit=poison).write(tmp_path)
    healthy = [{**request, "bad_words_ids": [[poisoned_token]]} for request in REQUESTS]
    doomed = requests_for([[poisoned_token, *seeded_tokens("doomed", 70)]] * len(DECODINGS), 10)
    with served_client(model, "--ranks", ranks) as client:
        expected = outputs(client.generate_all(healthy))

    # The cache is small, so that healthy requests come to reuse blocks that held NaNs.
    with serve(model, "--ranks", ranks, "--kv-memory", "256K") as server, server.client() as client:
        pids = [rank["pid"] for rank in server.ranks()]
        replies = client.ask_all([*healthy[:2], *doomed, *healthy[2:]])
        failures, others = replies[2 : 2 + len(doomed)], replies[:2] + replies[2 + len(doomed) :]
        assert [(reply["type"], reply.get("code")) for reply in failures] == [("error", "internal")] * len(
            doomed
        )
        assert [reply.get("outputs", reply) for reply in others] == expected
        assert [rank["pid"] for rank in server.ranks()] == pids
