"""The unchanged executables give transformers' answers on GPUs, emulated or real."""

from contextlib import contextmanager

import numpy as np
import pytest

from reference.comparisons import (
    DRIFT_ALLOWANCE,
    assert_close,
    assert_encoder_decoder_matches,
    assert_encoder_decoder_stays_near_fp32,
    assert_tiny_model_matches,
    tiny_drift,
)
from reference.questions import recorded
from support.gpus import GTX_1080, H100, REAL, T4
from support.processes import serve, served_client
from support.seeded import seeded_tokens


def on_emulated_and_real_gpus(*cases):
    real_cases = dict.fromkeys((REAL, name, ranks) for _, name, ranks in cases)
    return pytest.mark.parametrize(("machine", "name", "ranks"), [*cases, *real_cases], ids=str)


@contextmanager
def gpu_client(machine, model, ranks, *options):
    arguments = (model, "--device", "cuda", "--ranks", ranks, *options)
    with serve(*arguments, env=machine.environment(ranks)) as server, server.client() as client:
        assert [rank["device"] for rank in server.ranks()] == [f"cuda:{gpu}" for gpu in range(ranks)]
        yield client


@on_emulated_and_real_gpus(
    (GTX_1080, "llama-biases", 1),
    (GTX_1080, "gpt2-unscaled", 2),
    (GTX_1080, "gpt2", 3),
    (T4, "mistral", 1),
    (T4, "qwen2", 2),
    (T4, "gpt2-scaled-by-layer", 3),
    (H100, "qwen3-layer-types", 1),
    (H100, "gpt2-original-layout", 2),
    (H100, "llama3", 3),
)
def test_f32_matches_transformers(tiny_model, machine, name, ranks):
    with gpu_client(machine, tiny_model(name), ranks, "--dtype", "f32") as client:
        assert_tiny_model_matches(client, name)


# llama2 and mistral-no-window are stored in fp16, and the others in bf16, which only an H100 has.
@on_emulated_and_real_gpus(
    (GTX_1080, "llama2", 1),
    (T4, "llama2", 2),
    (T4, "llama3", 1),
    (H100, "mistral-no-window", 3),
    (H100, "gpt2-unscaled", 2),
    (H100, "qwen3", 1),
)
def test_default_precision_is_no_coarser_than_transformers(tiny_model, machine, name, ranks):
    with gpu_client(machine, tiny_model(name), ranks) as client:
        assert tiny_drift(client, name) <= DRIFT_ALLOWANCE * recorded("tiny")[name]["drift_in_stored_dtype"]


@on_emulated_and_real_gpus(
    (GTX_1080, "bart-bare", 1), (T4, "t5", 2), (H100, "marian", 3), (T4, "mt5", 1), (H100, "pegasus", 2)
)
def test_an_encoder_decoder_in_f32_matches_transformers(tiny_model, machine, name, ranks):
    options = ("--device", "cuda", "--ranks", ranks)
    assert_encoder_decoder_matches(tiny_model(name), name, *options, env=machine.environment(ranks))


@on_emulated_and_real_gpus(
    (T4, "t5-tied-as-head", 1),
    (T4, "flan-t5-past-float16", 1),
    (T4, "pegasus-past-float16", 2),
    (H100, "flan-t5-v5", 2),
)
def test_an_encoder_decoder_in_half_precision_stays_near_f32(tiny_model, machine, name, ranks):
    options = ("--device", "cuda", "--ranks", ranks)
    assert_encoder_decoder_stays_near_fp32(tiny_model(name), name, *options, env=machine.environment(ranks))


DECODINGS = [
    {"do_sample": False},
    {"do_sample": True, "top_k": 0},
    {"do_sample": True, "top_k": 20, "temperature": 1.3, "repetition_penalty": 1.2},
    {"do_sample": True, "top_k": 0, "top_p": 0.9, "num_return_sequences": 3},
    {"do_sample": False, "num_beams": 3},
]
# They end at different times, so the batch shrinks through several graphs.
CROWD = [
    {
        "input_ids": seeded_tokens(f"stream {index}", 1 + 5 * index),
        "max_new_tokens": 4 + 2 * index,
        "seed": index,
        "ignore_eos": True,
        "logprobs": True,
        **DECODINGS[index % len(DECODINGS)],
    }
    for index in range(10)
]


@on_emulated_and_real_gpus((GTX_1080, "llama3", 1), (T4, "qwen2", 3), (H100, "gpt2", 2))
def test_a_crowd_that_samples_gets_what_it_gets_on_the_cpu(tiny_model, machine, name, ranks):
    with gpu_client(machine, tiny_model(name), ranks, "--dtype", "f32") as client:
        replies = client.generate_all(CROWD)
    with served_client(tiny_model(name), "--device", "cpu", "--ranks", 1, "--dtype", "f32") as client:
        expected = client.generate_all(CROWD)
    for request, reply, wanted in zip(CROWD, replies, expected, strict=True):
        for output, wanted_output in zip(reply["outputs"], wanted["outputs"], strict=True):
            np.testing.assert_equal(output["token_ids"], wanted_output["token_ids"], str(request))
            assert_close(output["logprobs"], wanted_output["logprobs"], str(request))
