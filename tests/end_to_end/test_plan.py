"""`plan` and `bench --random-weights`, which need only a config."""

import json

import pytest

from gpu.shapes import LLAMA_2_13B, LLAMA_2_70B, LLAMA_3_8B, T5_BASE
from support.gpus import emulated
from support.processes import run_shardwise, serve
from support.tiny_encoder_decoders import TINY_ENCODER_DECODERS
from support.tiny_models import TINY_MODELS

ON_THE_CPU = ("--device", "cpu", "--assume-bandwidth", 50)
SMALL_BENCH = ("--prompt-tokens", 9, "--output-tokens", 60, "--streams", 2, "--json")


@pytest.fixture
def config_file(tmp_path):
    def write(config):
        path = tmp_path / "shape.json"
        path.write_text(json.dumps(config))
        return path

    return write


def plan(*arguments, status=0, env=None):
    result = run_shardwise("plan", *arguments, "--json", env=env)
    assert result.returncode == status, result.stderr
    report = json.loads(result.stdout)
    assert report["fits"] == (status == 0)
    return report


def total(report, field):
    return sum(rank[field] for rank in report["ranks"])


def test_a_13b_llama_on_four_t4s(config_file):
    report = plan(config_file(LLAMA_2_13B), "--assume-gpus", "4x16G")
    assert [rank["device"] for rank in report["ranks"]] == ["cuda:0", "cuda:1", "cuda:2", "cuda:3"]
    parameters, embedding = 13_015_864_320, 32000 * 5120
    assert total(report, "weight_bytes") == pytest.approx(2 * parameters, rel=0.001)
    assert total(report, "kv_bytes_per_token") == 2 * 2 * 40 * 5120
    assert report["longest_sequence"] == 4096
    assert report["estimated_tokens_per_second"] == pytest.approx(
        4 * 320e9 / 2 / (parameters - embedding), 0.001
    )
    for rank in report["ranks"]:
        left = rank["allowed_bytes"] - rank["weight_bytes"] - rank["workspace_bytes"] - rank["kv_bytes"]
        assert 0 <= left < 16 * rank["kv_bytes_per_token"]


def test_a_70b_llama_on_sixteen_gpus(config_file):
    path = config_file(LLAMA_2_70B)
    assert len(plan(path, "--assume-gpus", "16x80G")["ranks"]) == 2
    widest = plan(path, "--assume-gpus", "16x80G", "--ranks", 16)
    # Each of the 8 KV heads is held by two ranks.
    assert total(widest, "kv_bytes_per_token") == 2 * 2 * 80 * 16 * 128
    assert total(widest, "weight_bytes") == pytest.approx(2 * (68_976_648_192 + 80 * 2 * 1024 * 8192), 0.002)


def test_a_replica_widens_for_the_cache_that_is_asked_for(config_file):
    arguments = (config_file(LLAMA_3_8B), "--assume-gpus", "8x24G")
    assert len(plan(*arguments)["ranks"]) == 1
    long = plan(*arguments, "--max-context", 131072)
    assert (len(long["ranks"]), long["longest_sequence"]) == (2, 131072)


def test_a_plan_that_does_not_fit(config_file):
    arguments = (config_file(LLAMA_2_70B), "--assume-gpus", "4x16G")
    assert len(plan(*arguments, status=1)["ranks"]) == 4
    result = run_shardwise("plan", *arguments)
    assert "It does not fit" in result.stdout and "Estimate" in result.stdout
    assert "not enough memory" in result.stderr and "more GPUs" in result.stderr
    assert "too few GPUs" in run_shardwise("plan", *arguments, "--ranks", 5).stderr


@pytest.mark.parametrize(("gpus", "activations"), [("2x16G", "f32"), ("2x40G", "bf16")])
def test_bf16_needs_a_gpu_that_has_it(config_file, gpus, activations):
    report = plan(config_file(LLAMA_3_8B), "--assume-gpus", gpus)
    assert (report["precision"], report["activations"]) == ("bf16", activations)


def test_an_encoder_is_held_but_not_streamed(config_file):
    (rank,) = plan(config_file(T5_BASE), "--assume-gpus", "1x80G")["ranks"]
    assert rank["weight_bytes"] == pytest.approx(2 * 222_903_552, rel=0.01)
    layer = 6 * 768 * 768 + 2 * 768 * 3072
    assert rank["streamed_bytes"] == 2 * (12 * layer + 32128 * 768)


@pytest.mark.parametrize("name", ["llama3", "bart"])
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_the_plan_is_what_the_ranks_then_hold(tiny_model, name, device):
    env = emulated(75, 3) if device == "cuda" else None
    options = ("--device", device, "--ranks", 3, "--kv-memory", "1M")
    report = plan(tiny_model(name), *options, "--assume-bandwidth", 50, env=env)
    with serve(tiny_model(name), *options, env=env) as server:
        for field in ("device", "weight_bytes", "kv_bytes"):
            assert [rank[field] for rank in report["ranks"]] == [rank[field] for rank in server.ranks()]


def test_ranks_on_the_cpu_share_its_bandwidth(config_file):
    report = plan(config_file(T5_BASE), *ON_THE_CPU, "--ranks", 2)
    assert report["estimated_tokens_per_second"] == pytest.approx(50e9 / total(report, "streamed_bytes"))


@pytest.mark.parametrize("config", [TINY_MODELS["qwen2"].config, TINY_ENCODER_DECODERS["bart"].config])
def test_bench_on_random_weights(config_file, config):
    options = ("--random-weights", "--device", "cpu", "--ranks", 2, "--num-beams", 2)
    result = run_shardwise("bench", config_file(config), *options, *SMALL_BENCH)
    assert result.returncode == 0, result.stderr
    report = json.loads(result.stdout)
    assert report["weight_bytes"] == total(
        plan(config_file(config), *ON_THE_CPU, "--ranks", 2), "weight_bytes"
    )
    assert report["tokens_per_second"] > 0


def test_bench_on_gpus_gives_the_share_of_their_rated_bandwidth(config_file):
    arguments = (config_file(TINY_MODELS["llama3"].config), "--random-weights", "--ranks", 2, *SMALL_BENCH)
    result = run_shardwise("bench", *arguments, "--kv-memory", "1M", env=emulated(75, 3))
    assert result.returncode == 0, result.stderr
    report = json.loads(result.stdout)
    assert report["memory_bytes_per_second"] == pytest.approx(2 * 320e9, rel=0.001)
    assert report["bandwidth_share"] == pytest.approx(report["weight_bytes_per_second"] / 640e9, rel=0.001)
