"""Runs the laps of one case.

Engines take turns in rounds, because a machine's memory bandwidth drifts. Each turn is a new process that
loads the model, warms up and runs its laps, so only one copy of the model is in memory.
"""

import multiprocessing
import os
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field

from bench.cases import Case
from bench.engines.engine import Engine

_WARM_UP_TOKENS = 3
# A peer's setup that is this many times slower than the fastest peer cannot catch up, and runs no more.
_OUT_OF_REACH = 1.6


@dataclass(frozen=True)
class Schedule:
    rounds: int
    laps: int  # In each round.
    threads: int


@dataclass
class Entry:
    engine: Engine
    setup: str
    seconds: list[float] = field(default_factory=list)


def _take_turn(entry: Entry, case: Case, schedule: Schedule, first_lap: int, limit: float) -> list[float]:
    seconds: list[float] = []
    with entry.engine.loaded(case, entry.setup, schedule.threads) as run_lap:
        run_lap(case.prompts(0), min(case.new_tokens, _WARM_UP_TOKENS))
        for lap in range(first_lap, first_lap + schedule.laps):
            seconds.append(run_lap(case.prompts(lap), case.new_tokens))
            if min(seconds) > limit:
                break
    return seconds


def _take_turn_in_new_process(entry: Entry, case: Case, schedule: Schedule, limit: float) -> list[float]:
    """What the engine prints is shown only if it fails."""
    with tempfile.NamedTemporaryFile("r", errors="replace") as log:
        context = multiprocessing.get_context("spawn")
        with ProcessPoolExecutor(1, context, initializer=_print_to, initargs=(log.name,)) as process:
            turn = process.submit(_take_turn, entry, case, schedule, len(entry.seconds) + 1, limit)
        if turn.exception():
            sys.stderr.write(log.read())
        return turn.result()


def _print_to(path: str) -> None:
    with open(path, "a") as log:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(log.fileno(), stream.fileno())


def race(case: Case, engines: list[Engine], schedule: Schedule) -> list[Entry]:
    entries = [Entry(engine, setup) for engine in engines for setup in engine.setups(case)]
    for _ in range(schedule.rounds):
        for entry in entries:
            peer_laps = [lap for other in entries if other.engine.is_peer for lap in other.seconds]
            limit = _OUT_OF_REACH * min(peer_laps) if peer_laps and entry.engine.is_peer else float("inf")
            if min(entry.seconds, default=0) > limit:
                continue
            laps = _take_turn_in_new_process(entry, case, schedule, limit)
            entry.seconds += laps
            times = ", ".join(f"{lap:.3f} s" for lap in laps)
            print(f"{case.name}: {entry.engine.name} ({entry.setup}): {times}", file=sys.stderr)
    return entries
