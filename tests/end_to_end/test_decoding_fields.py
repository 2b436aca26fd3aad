"""Each decoding field does what it does in transformers' generate()."""

import numpy as np
import pytest

from reference.comparisons import assert_close, assert_output_matches
from reference.questions import DECODING_PROMPT, REAL_MODELS, TOP_LOGPROBS, recorded
from support.processes import served_client
from support.real_models import real_model

CASES = list(recorded("gpt2")["decoding"])


@pytest.fixture(scope="module", params=[("gpt2", 1), ("smollm2", 2)], ids=lambda param: param[0])
def served(request):
    """A client, and the answers recorded for its model."""
    name, ranks = request.param
    with served_client(real_model(REAL_MODELS[name]), "--dtype", "f32", "--ranks", ranks) as client:
        yield client, recorded(name)


@pytest.fixture(scope="module")
def replies(served):
    """All the cases share a batch, so one row's rules would show if they leaked into another's."""
    client, answers = served
    requests = [
        {"prompt": DECODING_PROMPT, "logprobs": True, **answers["decoding"][case]["fields"]} for case in CASES
    ]
    return dict(zip(CASES, client.ask_all(requests), strict=True))


@pytest.mark.parametrize("case", CASES)
def test_greedy_decoding_matches_transformers(served, replies, case):
    answer = served[1]["decoding"][case]
    assert replies[case]["type"] == "done", replies[case]
    assert_output_matches(replies[case], answer, case)
    end_tokens = np.atleast_1d(answer["fields"].get("eos_token_id", []))
    ended = answer["token_ids"][-1] in end_tokens
    assert replies[case]["outputs"][0]["finish_reason"] == ("stop" if ended else "length")


def test_ignore_eos_goes_past_an_end_token(served):
    client, answers = served
    fields = answers["decoding"]["end-token"]["fields"]
    reply = client.generate(prompt=DECODING_PROMPT, logprobs=True, ignore_eos=True, **fields)
    assert_output_matches(reply, answers["decoding"]["plain"], "ignore_eos")


@pytest.mark.parametrize(
    "fields",
    [
        {"temperature": 0},
        {"do_sample": False, "temperature": 1.7, "top_k": 40},
        {"do_sample": True, "top_k": 1},
        {"do_sample": True, "top_k": 0, "top_p": 1e-6},
        {"do_sample": True, "top_k": 0, "min_p": 1.0},
    ],
    ids=str,
)
def test_sampling_that_leaves_one_choice_is_greedy(served, fields):
    client, answers = served
    plain = answers["decoding"]["plain"]
    reply = client.generate(prompt=DECODING_PROMPT, logprobs=True, **plain["fields"], **fields)
    assert_output_matches(reply, plain, str(fields))


def assert_top_matches(rows, answer):
    assert [[entry["token_id"] for entry in row] for row in rows] == answer["token_ids"]
    assert_close([[entry["logprob"] for entry in row] for row in rows], answer["logprobs"], "top_logprobs")


def test_top_logprobs_match_transformers(served):
    client, answers = served
    reply = client.generate(
        prompt=DECODING_PROMPT,
        max_new_tokens=len(answers["top_logprobs"]["token_ids"]),
        logprobs=True,
        prompt_logprobs=True,
        top_logprobs=TOP_LOGPROBS,
    )
    assert_top_matches(reply["outputs"][0]["top_logprobs"], answers["top_logprobs"])
    assert_top_matches(reply["prompt_top_logprobs"], answers["top_prompt_logprobs"])


def test_top_logprobs_come_before_penalties_and_bans(served):
    client, answers = served
    first = {key: rows[:1] for key, rows in answers["top_logprobs"].items()}
    best, second = first["token_ids"][0][:2]
    rules = {"bad_words_ids": [[best]], "logit_bias": {str(second): -20}, "temperature": 0.5}
    reply = client.generate(
        prompt=DECODING_PROMPT, max_new_tokens=1, logprobs=True, top_logprobs=TOP_LOGPROBS, **rules
    )
    assert_top_matches(reply["outputs"][0]["top_logprobs"], first)
