"""Samples follow transformers' distributions. The seeds are fixed, so a run's outcome is too."""

from collections import Counter

import numpy as np
import pytest

from reference.frequencies import assert_counts_fit, assert_shares_fit
from reference.questions import SAMPLING_FIELDS, SAMPLING_PROMPT, TINY_SAMPLING_MODEL, recorded
from support.processes import served_client

SAMPLES_PER_REQUEST = 1000


def assert_first_tokens_fit(client, request, request_count, distribution):
    request |= {"do_sample": True, "max_new_tokens": 1, "num_return_sequences": SAMPLES_PER_REQUEST}
    replies = client.generate_all([{**request, "seed": seed} for seed in range(request_count)])
    counts = Counter(output["token_ids"][0] for reply in replies for output in reply["outputs"])
    total = request_count * SAMPLES_PER_REQUEST
    assert counts.total() == total
    if distribution["complete"]:
        assert set(counts) <= set(distribution["token_ids"])

    assert_shares_fit(counts, distribution["token_ids"], distribution["probabilities"])


@pytest.fixture(scope="module", params=[1, 3], ids="{}-ranks".format)
def tiny_client(request, tiny_model):
    with served_client(tiny_model(TINY_SAMPLING_MODEL), "--dtype", "f32", "--ranks", request.param) as client:
        yield client


@pytest.fixture(scope="module")
def gpt2_client(gpt2):
    with served_client(gpt2, "--ranks", 2) as client:
        yield client


@pytest.mark.parametrize("case", SAMPLING_FIELDS)
def test_first_tokens_of_a_tiny_model(tiny_client, case):
    request = {"input_ids": list(SAMPLING_PROMPT.encode()), **SAMPLING_FIELDS[case]}
    assert_first_tokens_fit(tiny_client, request, 8, recorded("tiny")[TINY_SAMPLING_MODEL]["sampling"][case])


@pytest.mark.parametrize("case", SAMPLING_FIELDS)
def test_first_tokens_of_gpt2(gpt2_client, case):
    request = {"prompt": SAMPLING_PROMPT, **SAMPLING_FIELDS[case]}
    assert_first_tokens_fit(gpt2_client, request, 1, recorded("gpt2")["sampling"][case])


def test_later_tokens_are_fresh_draws(tiny_client):
    """If an output's steps shared their noise, it would keep to its lucky tokens, whatever their rank."""
    choices = 4
    sampling = {"do_sample": True, "top_k": choices, "seed": 1, "num_return_sequences": 32}
    reports = {"logprobs": True, "top_logprobs": choices}
    reply = tiny_client.generate(prompt="x", max_new_tokens=200, ignore_eos=True, **sampling, **reports)
    # Draws are grouped by whether the same output drew that token at its last chance.
    observed, expected = np.zeros((2, choices)), np.zeros((2, choices))
    for output in reply["outputs"]:
        won_last_time: dict[int, bool] = {}
        for drawn, best in zip(output["token_ids"], output["top_logprobs"], strict=True):
            weights = np.exp([entry["logprob"] for entry in best])
            for rank, entry in enumerate(best):
                token = entry["token_id"]
                group = int(won_last_time.get(token, False))
                observed[group, rank] += token == drawn
                expected[group, rank] += weights[rank] / weights.sum()
                won_last_time[token] = token == drawn
    assert_counts_fit(observed.ravel(), expected.ravel())


def test_a_seed_fixes_the_output_and_no_seed_varies_it(tiny_client):
    def sample(**fields):
        reply = tiny_client.generate(
            prompt="x", temperature=1.5, max_new_tokens=40, ignore_eos=True, **fields
        )
        return reply["outputs"][0]["token_ids"]

    assert sample(seed=0) == sample(seed=0)
    assert sample(seed=0) != sample(seed=1)
    assert sample() != sample()
