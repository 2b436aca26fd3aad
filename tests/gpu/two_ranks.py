"""Two ranks joined by NCCL: on two GPUs, or else on one."""

import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from gpu.session import SMALL_CACHE, Session
from reference.comparisons import assert_tiny_model_matches
from support.processes import (
    BIN,
    START_SECONDS,
    WORKER,
    Background,
    Server,
    background,
    coordinator,
    wait_until,
)

_MODEL = "llama3"
_NOTICE_SECONDS = 15

# NCCL refuses two ranks on one GPU, unless it takes them for two hosts and joins them by a socket.
_AS_TWO_HOSTS = {
    "NCCL_SOCKET_IFNAME": "lo",
    "NCCL_NET": "Socket",
    "NCCL_IB_DISABLE": "1",
    "NCCL_P2P_DISABLE": "1",
    "NCCL_SHM_DISABLE": "1",
    "NCCL_NVLS_ENABLE": "0",
}


@contextmanager
def _two_ranks(session: Session) -> Iterator[tuple[Server, Background]]:
    model = session.tiny_model(_MODEL)
    shares = session.gpu_count == 1
    with coordinator(model, "--workers", "tcp://127.0.0.1:0") as server:
        worker = (WORKER, model, "--coordinator", server.ready["workers"], "--device", "cuda", *SMALL_CACHE)
        first, second = (
            ("-np", 1, *(("env", f"NCCL_HOSTID=rank-{rank}") if shares else ()), *worker, "--dtype", "f32")
            for rank in range(2)
        )
        command = (BIN / "mpirun", "--oversubscribe", "--bind-to", "none", *first, ":", *second)
        # As `shardwise serve` does, keep mpirun's listeners on loopback.
        preload = {"LD_PRELOAD": str(BIN.parent / "libexec" / "libshardwise-loopback.so")}
        with background(*command, env=preload | (_AS_TWO_HOSTS if shares else {})) as job:
            wait_until(
                lambda: job.process.poll() is not None or server.status()["ready"], START_SECONDS, "two ranks"
            )
            if job.process.poll() is not None:
                raise RuntimeError(f"the ranks did not start:\n{job.log()}")
            yield server, job


def check_two_ranks(session: Session) -> list[str]:
    with _two_ranks(session) as (server, _), server.client() as client:
        assert_tiny_model_matches(client, _MODEL)
        return [rank["device"] for rank in server.ranks()]


def check_killed_rank(session: Session) -> dict[str, float]:
    with _two_ranks(session) as (server, job), server.client() as client:
        follower = server.ranks()[1]["pid"]
        client.send({"input_ids": [1], "max_new_tokens": 2000, "ignore_eos": True, "stream": True})
        reply = client.receive()
        os.kill(follower, signal.SIGKILL)
        killed = time.monotonic()
        while reply["type"] == "delta":
            reply = client.receive()
        seconds = time.monotonic() - killed
        np.testing.assert_equal(reply.get("code"), "unavailable", str(reply))
        np.testing.assert_array_less(seconds, _NOTICE_SECONDS)
        if job.process.wait(_NOTICE_SECONDS) == 0:
            raise RuntimeError("mpirun reported no failure")
        return {"seconds_to_error": seconds}
