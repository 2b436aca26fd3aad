"""Every family, variant and file form gives transformers' answers, however it is sharded and computed."""

import pytest

from reference.comparisons import DRIFT_ALLOWANCE, assert_tiny_model_matches, tiny_drift
from reference.questions import recorded
from support.instruction_sets import INSTRUCTION_SETS
from support.processes import run_shardwise, served_client
from support.tiny_models import TINY_MODELS

# Counts that do not divide the heads, that exceed the KV heads, or that leave one query head to a rank.
AWKWARD_RANKS = {
    "gpt2": [2],
    "gpt2-original-layout": [5],
    "gpt2-scaled-by-layer": [3],
    "gpt2-unscaled": [2],
    "llama2": [2],
    "llama3": [3, 7],
    "llama-biases": [3],
    "mistral": [2],
    "mistral-no-window": [4],
    "qwen2": [5, 14],
    "qwen2-window": [3],
    "qwen3": [3],
    "qwen3-layer-types": [2],
}
SHARDINGS = [(name, ranks) for name in TINY_MODELS for ranks in [1, *AWKWARD_RANKS.get(name, [3])]]
HALF_PRECISION_MODELS = [name for name, model in TINY_MODELS.items() if model.dtype != "float32"]


def assert_drifts_no_more_than_transformers(client, name):
    assert tiny_drift(client, name) <= DRIFT_ALLOWANCE * recorded("tiny")[name]["drift_in_stored_dtype"]


@pytest.mark.parametrize(("name", "ranks"), SHARDINGS)
def test_f32_matches_transformers(tiny_model, name, ranks):
    with served_client(tiny_model(name), "--dtype", "f32", "--ranks", ranks) as client:
        assert_tiny_model_matches(client, name)


def test_more_ranks_than_query_heads_are_refused(tiny_model):
    ranks = TINY_MODELS["gpt2"].query_heads + 1
    result = run_shardwise("generate", tiny_model("gpt2"), "Hello", "--ranks", ranks)
    assert result.returncode in (1, 2)
    assert "heads" in result.stderr


@pytest.mark.parametrize("name", HALF_PRECISION_MODELS)
def test_default_precision_is_no_coarser_than_transformers(tiny_model, name):
    with served_client(tiny_model(name), "--ranks", 1) as client:
        assert_drifts_no_more_than_transformers(client, name)


@pytest.mark.parametrize("name", ["gpt2", "llama2", "qwen2", "mistral"])
@pytest.mark.parametrize("kernels", INSTRUCTION_SETS)
def test_each_instruction_set_matches_transformers(tiny_model, kernels, name):
    env = {"SHARDWISE_CPU_KERNELS": kernels}
    with served_client(tiny_model(name), "--dtype", "f32", "--ranks", 1, env=env) as client:
        assert_tiny_model_matches(client, name)
    if name in HALF_PRECISION_MODELS:
        with served_client(tiny_model(name), "--ranks", 1, env=env) as client:
            assert_drifts_no_more_than_transformers(client, name)


@pytest.mark.parametrize(("name", "ranks"), [("gpt2", 2), ("llama-biases", 3), ("qwen2", 5)])
def test_the_collectives_used_between_hosts_match_transformers(tiny_model, name, ranks):
    env = {"SHARDWISE_COLLECTIVES": "mpi"}
    with served_client(tiny_model(name), "--dtype", "f32", "--ranks", ranks, env=env) as client:
        assert_tiny_model_matches(client, name)
