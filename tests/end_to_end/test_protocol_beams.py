"""Beams and encoders through the socket and the command line. The parity tests check their tokens."""

import json

import pytest

from support.processes import run_shardwise, serve

PROMPT = "the rain in the plain"


@pytest.fixture(scope="module")
def server(tiny_model):
    """A BART whose config.json asks for beams."""
    with serve(tiny_model("bart"), "--threads", 1) as running:
        yield running


def test_beams_come_best_first_and_only_in_done(server):
    with server.client() as client:
        deltas, done = client.stream(prompt=PROMPT, num_beams=4, num_return_sequences=4)
        assert done["usage"]["prompt_tokens"] == len(client.tokenize(PROMPT))
    scores = [output["score"] for output in done["outputs"]]
    assert (deltas, len(scores)) == ([], 4)
    assert scores == sorted(scores, reverse=True)


def test_generate_prints_the_best_beam_or_else_the_reply(server):
    command = ("generate", "--connect", server.endpoint, PROMPT)
    with server.client() as client:
        outputs = client.generate(prompt=PROMPT, num_return_sequences=2)["outputs"]
    assert outputs[0]["text"]
    assert run_shardwise(*command).stdout == outputs[0]["text"] + "\n"
    several = run_shardwise(*command, "--no-do-sample", "--num-return-sequences", 2)
    assert json.loads(several.stdout)["outputs"] == outputs


def test_an_unset_length_shrinks_to_a_small_cache_and_a_set_one_is_refused(tiny_model):
    with serve(tiny_model("t5"), "--kv-memory", "1M") as server, server.client() as client:
        request = {"prompt": PROMPT, "num_beams": 4, "ignore_eos": True}
        longest = len(client.generate(**request)["outputs"][0]["token_ids"])
        assert len(client.generate(**request, max_new_tokens=longest)["outputs"][0]["token_ids"]) == longest
        assert "--kv-memory" in client.ask(request | {"max_new_tokens": longest + 1})["message"]
