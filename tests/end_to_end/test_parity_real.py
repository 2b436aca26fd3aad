"""Published models give transformers' answers."""

import pytest

from reference.comparisons import assert_real_model_matches, real_drift
from reference.questions import REAL_MODELS, recorded
from support.instruction_sets import INSTRUCTION_SETS
from support.processes import served_client
from support.real_models import real_model

F32_DRIFT = 0.001
HALF_PRECISION_DRIFT = 0.035


@pytest.mark.parametrize("ranks", [1, 2, 3, 5])
@pytest.mark.parametrize("name", REAL_MODELS)
def test_f32_gives_the_same_tokens_as_transformers(name, ranks):
    with served_client(real_model(REAL_MODELS[name]), "--dtype", "f32", "--ranks", ranks) as client:
        assert_real_model_matches(client, name)
        assert real_drift(client, name) <= F32_DRIFT


@pytest.mark.parametrize(("dtype", "ranks"), [("auto", 3), ("bf16", 2), ("f16", 1)])
def test_half_precision_stays_near_fp32(smollm2, dtype, ranks):
    with served_client(smollm2, "--dtype", dtype, "--ranks", ranks) as client:
        assert real_drift(client, "smollm2") <= HALF_PRECISION_DRIFT


@pytest.mark.parametrize("kernels", INSTRUCTION_SETS)
def test_each_instruction_set_stays_near_fp32(smollm2, kernels):
    with served_client(smollm2, "--ranks", 1, env={"SHARDWISE_CPU_KERNELS": kernels}) as client:
        assert real_drift(client, "smollm2") <= HALF_PRECISION_DRIFT


def test_an_fp32_checkpoint_is_computed_in_fp32_by_default(gpt2):
    with served_client(gpt2, "--ranks", 1) as client:
        assert real_drift(client, "gpt2") <= F32_DRIFT


@pytest.mark.parametrize("dtype", ["bf16", "f16"])
def test_a_narrowed_checkpoint_drifts_no_more_than_in_transformers(gpt2, dtype):
    with served_client(gpt2, "--dtype", dtype, "--ranks", 1) as client:
        assert real_drift(client, "gpt2") <= recorded("gpt2")["drift_in_bfloat16"]
