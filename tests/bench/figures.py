"""Shardwise's figures that need no peer: time to start, and each rank's share of memory."""

import time
from dataclasses import asdict
from typing import Any

from support.memory import measure_shares
from support.processes import SHARDWISE, background
from support.real_models import GPT2, SMOLLM2_1_7B, real_model

_START_LAPS = 7
_MEMORY_RANKS = 4
_SMALL_KV_MEMORY = "64M"


def _seconds_to_two_tokens(ranks: int) -> float:
    """The clock stops at the newline that follows them."""
    request = ("The capital of France is", "--max-new-tokens", 2, "--no-do-sample")
    start = time.perf_counter()
    with background(SHARDWISE, "generate", GPT2, *request, "--ranks", ranks) as running:
        assert running.process.stdout is not None
        line = running.process.stdout.readline()
        seconds = time.perf_counter() - start
        if running.process.wait() != 0 or not line.strip():
            raise RuntimeError(f"shardwise generate failed:\n{running.log()}")
    return seconds


def measure_start() -> dict[str, list[float]]:
    """Laps by rank count."""
    real_model(GPT2)
    return {str(ranks): [_seconds_to_two_tokens(ranks) for _ in range(_START_LAPS)] for ranks in (1, 2)}


def measure_memory() -> dict[str, Any]:
    shares = measure_shares(real_model(SMOLLM2_1_7B), _MEMORY_RANKS, _SMALL_KV_MEMORY)
    return {"model": SMOLLM2_1_7B, "ranks": _MEMORY_RANKS, **asdict(shares)}
