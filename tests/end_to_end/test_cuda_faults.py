"""A bad link between emulated GPUs ends the command with its cause."""

import pytest

from support.gpus import emulated
from support.processes import run_shardwise


@pytest.mark.parametrize(
    ("fault", "healthy_sums", "message"),
    [
        ("wrong-sum", 0, "NCCL_P2P_DISABLE"),
        ("no-connection", 0, "NCCL_SOCKET_IFNAME"),
        ("hang", 4, "--gpu-timeout"),
        ("lost-peer", 4, "another rank or the link to it is down"),
    ],
)
def test_a_bad_link_is_named(tiny_llama, fault, healthy_sums, message):
    result = run_shardwise(
        *("generate", tiny_llama, "Hello"),
        *("--device", "cuda", "--ranks", 2, "--gpu-timeout", 3),
        env=emulated(75, 2, NCCL_FAULT=fault, HEALTHY_SUMS=healthy_sums),
        timeout=60,
    )
    assert result.returncode == 1, result.stderr
    assert message in result.stderr
