"""Beams, samples and encoder inputs give the same outputs, to the last bit, whatever else is going on."""

import pytest

from reference.questions import tiny_input
from support.processes import served_client

DECODINGS: list[dict[str, object]] = [
    {"num_beams": 4, "num_return_sequences": 3},
    {"num_beams": 1, "logprobs": True},
    {"num_beams": 3, "num_return_sequences": 3, "do_sample": True, "temperature": 1.5},
    {"num_beams": 1, "num_return_sequences": 4, "do_sample": True, "top_p": 0.95, "logprobs": True},
    {"num_beams": 4, "num_return_sequences": 4, "num_beam_groups": 2, "diversity_penalty": 1.0},
]
INPUT_LENGTHS = (1, 2, 3, 15, 16, 17, 31, 32, 33, 47, 64, 65, 90, 129, 150)
REQUESTS = [
    {
        "input_ids": tiny_input("invariance", length),
        "seed": index,
        "max_new_tokens": 70 - 3 * index,
        **DECODINGS[index % len(DECODINGS)],
    }
    for index, length in enumerate(INPUT_LENGTHS)
]


def outputs(replies):
    return [reply["outputs"] for reply in replies]


@pytest.fixture(
    scope="module",
    params=[("t5", 1), ("t5", 4), ("bart", 2), ("llama-biases", 1)],
    ids=lambda param: f"{param[0]}-{param[1]}",
)
def setup(request, tiny_model):
    """The arguments of `serve`."""
    name, ranks = request.param
    return tiny_model(name), "--ranks", ranks


@pytest.fixture(scope="module")
def alone(setup):
    with served_client(*setup, "--threads", 1) as client:
        return outputs(client.generate(**request) for request in REQUESTS)


def test_many_at_once(setup, alone):
    with served_client(*setup, "--threads", 2) as client:
        assert outputs(client.generate_all(REQUESTS * 4)) == alone * 4


def test_joining_while_others_decode(setup, alone):
    neighbour = {"prompt": "x", "num_beams": 1, "do_sample": True, "num_return_sequences": 64}
    with served_client(*setup) as client:
        client.send(
            {**neighbour, "id": "neighbour", "min_new_tokens": 180, "max_new_tokens": 180, "stream": True}
        )
        assert client.receive()["type"] == "delta"
        ids = [str(index) for index in range(len(REQUESTS))]
        for request_id, request in zip(ids, REQUESTS, strict=True):
            client.send({**request, "id": request_id})
        replies = client.final_replies(["neighbour", *ids])
    assert outputs(replies[request_id] for request_id in ids) == alone


def test_with_a_cache_too_small_for_all(setup, alone):
    with served_client(*setup, "--kv-memory", "1M") as client:
        assert outputs(client.generate_all(REQUESTS * 4)) == alone * 4
