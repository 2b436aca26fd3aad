"""Every encoder-decoder family and file form gives transformers' answers, however it is sharded."""

import pytest

from reference.comparisons import assert_encoder_decoder_matches, assert_encoder_decoder_stays_near_fp32
from support.instruction_sets import INSTRUCTION_SETS
from support.tiny_encoder_decoders import TINY_ENCODER_DECODERS

# Counts that do not divide the heads, or that leave one head to a rank.
AWKWARD_RANKS = {
    "t5": [4, 6],
    "t5-original-layout": [2],
    "flan-t5-v5": [2],
    "mt5": [5],
    "bart-bare": [2],
    "bart-tied-as-decoder": [4],
    "marian": [5],
}
SHARDINGS = [(name, ranks) for name in TINY_ENCODER_DECODERS for ranks in [1, *AWKWARD_RANKS.get(name, [3])]]
HALF_PRECISION_MODELS = [name for name, model in TINY_ENCODER_DECODERS.items() if model.dtype != "float32"]


@pytest.mark.parametrize(("name", "ranks"), SHARDINGS)
def test_f32_matches_transformers(tiny_model, name, ranks):
    assert_encoder_decoder_matches(tiny_model(name), name, "--ranks", ranks)


@pytest.mark.parametrize("name", HALF_PRECISION_MODELS)
def test_default_precision_is_no_coarser_than_transformers(tiny_model, name):
    assert_encoder_decoder_stays_near_fp32(tiny_model(name), name, "--ranks", 1)


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize("name", ["flan-t5-past-float16", "pegasus-past-float16"])
def test_activations_beyond_fp16_do_not_overflow(tiny_model, name, ranks):
    assert_encoder_decoder_stays_near_fp32(tiny_model(name), name, "--dtype", "f16", "--ranks", ranks)


@pytest.mark.parametrize("name", ["flan-t5-v5", "bart-bare"])
@pytest.mark.parametrize("kernels", INSTRUCTION_SETS)
def test_each_instruction_set_matches_transformers(tiny_model, kernels, name):
    env = {"SHARDWISE_CPU_KERNELS": kernels}
    assert_encoder_decoder_matches(tiny_model(name), name, "--ranks", 1, env=env)
    assert_encoder_decoder_stays_near_fp32(tiny_model(name), name, "--ranks", 1, env=env)


@pytest.mark.parametrize("name", ["t5", "pegasus"])
def test_the_collectives_used_between_hosts_match_transformers(tiny_model, name):
    assert_encoder_decoder_matches(tiny_model(name), name, "--ranks", 3, env={"SHARDWISE_COLLECTIVES": "mpi"})
