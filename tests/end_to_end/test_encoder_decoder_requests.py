"""What the fields of a request mean to a model with an encoder."""

import pytest

from reference.comparisons import assert_close, request_of
from reference.questions import recorded, tiny_input
from support.processes import served_client
from support.tiny_encoder_decoders import TINY_ENCODER_DECODERS

BART_POSITIONS = TINY_ENCODER_DECODERS["bart"].config["max_position_embeddings"]
GREEDY = {"num_beams": 1, "logprobs": True}


@pytest.fixture(scope="module")
def bart(tiny_model):
    with served_client(tiny_model("bart"), "--ranks", 2) as client:
        yield client


@pytest.fixture(scope="module")
def case():
    return recorded("encoder-decoders")["bart"]["greedy"]["long-input"]


def test_every_sample_reads_the_whole_input(bart, case):
    only_the_best = {"do_sample": True, "top_k": 1, "num_return_sequences": 5}
    reply = bart.generate(**request_of("bart", case), **GREEDY, **only_the_best)
    assert [output["token_ids"] for output in reply["outputs"]] == [case["token_ids"]] * 5
    assert_close([output["logprobs"] for output in reply["outputs"]], [case["logprobs"]] * 5, "samples")


def test_a_stream_and_its_usage_leave_out_the_start_token(bart, case):
    deltas, reply = bart.stream(**request_of("bart", case), **GREEDY)
    assert [token for delta in deltas for token in delta["token_ids"]] == case["token_ids"]
    assert reply["usage"]["prompt_tokens"] == case["input_length"]
    assert reply["usage"]["completion_tokens"] == len(case["token_ids"])


def test_the_input_and_the_output_may_each_fill_the_positions(bart):
    lengths = {"min_length": BART_POSITIONS, "max_length": BART_POSITIONS}
    reply = bart.generate(input_ids=tiny_input("full", BART_POSITIONS), **lengths)
    assert len(reply["outputs"][0]["token_ids"]) == BART_POSITIONS - 1


def test_a_longer_input_is_refused_or_truncated(bart):
    tokens = tiny_input("long", BART_POSITIONS + 30)
    refusal = bart.ask({"input_ids": tokens})
    assert refusal["code"] == "invalid_request"
    assert str(len(tokens)) in refusal["message"]
    assert str(BART_POSITIONS) in refusal["message"]

    by_hand = bart.generate(input_ids=[*tokens[: BART_POSITIONS - 1], tokens[-1]])
    assert bart.generate(input_ids=tokens, truncate=True)["outputs"] == by_hand["outputs"]


def test_prompt_logprobs_are_refused(bart):
    refusal = bart.ask({"input_ids": tiny_input("short", 5), "prompt_logprobs": True})
    assert refusal["code"] == "invalid_request"
    assert "prompt_logprobs" in refusal["message"]
