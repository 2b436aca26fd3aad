"""Which device the ranks take, and what they say when they cannot. The GPUs are emulated."""

import ctypes
import json
import os
import shutil
import subprocess

import pytest

from gpu.shapes import LLAMA_2_13B, LLAMA_3_8B
from support.gpus import EMULATOR, emulated
from support.processes import SHARDWISE, WORKER, background, coordinator, run_shardwise, serve, wait_until

ONE_TOKEN = ("Hello", "--max-new-tokens", 1)
SMALL_CACHE = ("--kv-memory", "1M")


def has_driver():
    try:
        return bool(ctypes.CDLL("libcuda.so.1"))
    except OSError:
        return False


def devices_of(server):
    return [rank["device"] for rank in server.ranks()]


def refusal(*arguments, env=None):
    result = run_shardwise(*arguments, env=env)
    assert (result.returncode, result.stdout) == (1, ""), result.stderr
    return result.stderr


@pytest.mark.skipif(has_driver(), reason="this machine has a driver")
def test_without_a_driver(tiny_llama):
    with serve(tiny_llama, "--ranks", 1) as server:
        assert devices_of(server) == ["cpu"]
        assert "no NVIDIA driver" in server.log()
    for insistence in (("--device", "cuda"), ("--gpus", 0)):
        assert "no NVIDIA driver" in refusal("generate", tiny_llama, *ONE_TOKEN, *insistence)


@pytest.mark.parametrize(
    ("options", "devices"),
    [
        ((), ["cuda:0"]),
        (("--ranks", 2, "--gpus", "2,0"), ["cuda:2", "cuda:0"]),
        (("--device", "cpu", "--ranks", 1), ["cpu"]),
    ],
)
def test_the_chosen_devices(tiny_llama, options, devices):
    with serve(tiny_llama, *SMALL_CACHE, *options, env=emulated(75, 3)) as server:
        assert devices_of(server) == devices


def test_generate_says_what_it_chose(tiny_llama):
    result = run_shardwise("generate", tiny_llama, *ONE_TOKEN, *SMALL_CACHE, env=emulated(90))
    assert "1 rank on cuda:0 (sm_90)" in result.stderr


def test_a_driver_without_gpus_leaves_the_cpu(tiny_llama):
    assert "on cpu" in run_shardwise("generate", tiny_llama, *ONE_TOKEN, env=emulated(75, 0)).stderr
    message = refusal("generate", tiny_llama, *ONE_TOKEN, "--device", "cuda", env=emulated(75, 0))
    assert "finds no GPU (CUDA_VISIBLE_DEVICES is '')" in message


@pytest.mark.parametrize(
    ("architecture", "variables", "options", "words"),
    [
        (75, {"DRIVER": 11080}, (), ["supports CUDA 11.8", "update the driver", "--device cpu"]),
        (75, {"DRIVER": 11080}, ("--ranks", 2), ["update the driver"]),
        (52, {}, (), ["sm_52", "CUDA 12", "--device cpu"]),
        (75, {}, ("--ranks", 3), ["too few GPUs", "ranks 0 and 2"]),
        (75, {}, ("--gpus", "0,2"), ["--gpus names GPU 2"]),
        (75, {"MEBIBYTES": 60}, (), ["not enough memory on GPU 0", "more GPUs"]),
    ],
)
def test_gpus_that_cannot_be_used_are_never_passed_over(tiny_llama, architecture, variables, options, words):
    message = refusal(
        "generate", tiny_llama, *ONE_TOKEN, *options, env=emulated(architecture, 2, **variables)
    )
    for word in words:
        assert word in message


@pytest.mark.parametrize(
    ("library", "advice"),
    [
        (None, "This build has no CUDA backend"),
        ("libnccl.so.99", "Install NCCL"),
        ("libcublas.so.99", "cuBLAS"),
    ],
)
def test_a_missing_library_is_named(tiny_llama, tmp_path, library, advice):
    env = os.environ | emulated(75) | {"LD_LIBRARY_PATH": str(tmp_path)}
    shutil.copy(EMULATOR / "libcuda.so.1", tmp_path)
    shutil.copy(SHARDWISE, tmp_path)
    if library:
        empty = ["g++", "-shared", "-Wl,--no-as-needed", "-x", "c++", "/dev/null", "-x", "none", "-o"]
        subprocess.run([*empty, "gone.so", f"-Wl,-soname,{library}"], cwd=tmp_path, check=True)
        subprocess.run([*empty, "libshardwise-cuda.so", "gone.so"], cwd=tmp_path, check=True)
    result = subprocess.run(
        [tmp_path / "shardwise", "plan", tiny_llama], env=env, capture_output=True, text=True
    )
    assert result.returncode == 1
    assert advice in result.stderr and (library or "libshardwise-cuda.so") in result.stderr


def test_the_cache_takes_the_memory_that_is_left(tiny_llama):
    def cache_bytes(mebibytes):
        with serve(tiny_llama, env=emulated(75, MEBIBYTES=mebibytes)) as server:
            return server.ranks()[0]["kv_bytes"]

    assert cache_bytes(300) - cache_bytes(200) == pytest.approx(0.9 * (100 << 20), rel=0.001)


@pytest.mark.parametrize(("config", "mebibytes", "width"), [(LLAMA_3_8B, 81920, 4), (LLAMA_2_13B, 15360, 4)])
def test_one_prompt_gets_the_fastest_width(tmp_path, config, mebibytes, width):
    """The width is chosen before the ranks find that there are no weights."""
    (tmp_path / "config.json").write_text(json.dumps(config))
    env = emulated(90, 4, MEBIBYTES=mebibytes)
    assert f"using {width} of 4 GPUs" in refusal("generate", tmp_path, "Hi", "--log-level", "info", env=env)


def two_ranks(server, model, *variables):
    worker = (WORKER, model, "--coordinator", server.ready["workers"], *SMALL_CACHE)
    first, second = (("-np", 1, "env", variable, *worker) for variable in variables)
    mpirun = ("mpirun", "--allow-run-as-root", "--oversubscribe", *first, ":", *second)
    return background(*mpirun, env=emulated(75, 2))


def test_ranks_that_each_see_one_gpu_as_under_slurm(tiny_llama):
    with (
        coordinator(tiny_llama, "--workers", "tcp://127.0.0.1:0") as server,
        two_ranks(server, tiny_llama, "CUDA_VISIBLE_DEVICES=1", "CUDA_VISIBLE_DEVICES=0"),
    ):
        wait_until(lambda: server.status()["ready"], 60, "the replica")
        assert devices_of(server) == ["cuda:0", "cuda:0"]


@pytest.mark.parametrize(("visible", "message"), [("1", "ranks 0 and 1 would share"), ("", "has none")])
def test_ranks_that_clash_or_disagree(tiny_llama, visible, message):
    with (
        coordinator(tiny_llama, "--workers", "tcp://127.0.0.1:0") as server,
        two_ranks(server, tiny_llama, "CUDA_VISIBLE_DEVICES=1", f"CUDA_VISIBLE_DEVICES={visible}") as job,
    ):
        assert job.process.wait(60) == 1
        assert message in job.log()
