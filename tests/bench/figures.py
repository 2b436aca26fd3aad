"""Shardwise's figures that need no peer: time to start, each rank's share of memory, and batch files."""

import json
import tempfile
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

from support.english import TEXT
from support.memory import measure_shares, peak_bytes_until_exit
from support.processes import SHARDWISE, background
from support.real_models import GPT2, SMOLLM2_1_7B, T5_SMALL, real_model

_START_LAPS = 7
_MEMORY_RANKS = 4
_SMALL_KV_MEMORY = "64M"
_FILE_LINES = (2_000, 20_000)
_LINE_WORDS = 4
_LINE_NEW_TOKENS = 6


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


def _run_batch_file(lines: int) -> tuple[float, int]:
    """Seconds and peak bytes. Each line has a number of its own, so that no cache answers."""
    words = TEXT.split()
    with tempfile.TemporaryDirectory() as scratch:
        prompts, replies = Path(scratch, "prompts.txt"), Path(scratch, "replies.jsonl")
        with prompts.open("w") as file:
            for line in range(lines):
                start = line % (len(words) - _LINE_WORDS)
                print(
                    "translate English to German:",
                    *words[start : start + _LINE_WORDS],
                    100_000 + line,
                    file=file,
                )
        options = ("--input", prompts, "--output", replies, "--max-new-tokens", _LINE_NEW_TOKENS)
        begun = time.perf_counter()
        with background(SHARDWISE, "generate", real_model(T5_SMALL), *options) as running:
            peak = peak_bytes_until_exit(running.process)
            seconds = time.perf_counter() - begun
            if running.process.returncode != 0:
                raise RuntimeError(f"shardwise generate failed:\n{running.log()}")
        done = sum(json.loads(reply)["type"] == "done" for reply in replies.read_bytes().splitlines())
    if done != lines:
        raise RuntimeError(f"{lines} lines got {done} replies")
    return seconds, peak


def measure_batch_files() -> list[dict[str, float]]:
    """The time to start and stop, taken from a file of one line, is left out of each rate."""
    real_model(T5_SMALL)
    overhead = min(_run_batch_file(1)[0] for _ in range(2))
    runs = {lines: _run_batch_file(lines) for lines in _FILE_LINES}
    return [
        {"lines": lines, "lines_per_second": lines / (seconds - overhead), "peak_bytes": peak}
        for lines, (seconds, peak) in runs.items()
    ]
