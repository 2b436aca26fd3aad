"""Races Shardwise against other inference engines at the checkpoints' own precision."""

import argparse
import io
import json
from contextlib import redirect_stderr
from dataclasses import asdict
from pathlib import Path

from bench.cases import CASES
from bench.engines.ctranslate2_engine import CTranslate2
from bench.engines.engine import Engine
from bench.engines.llama_cpp_engine import LlamaCpp
from bench.engines.openvino_engine import OpenVino
from bench.engines.shardwise_engine import Shardwise
from bench.engines.transformers_engine import Transformers
from bench.figures import measure_batch_files, measure_memory, measure_start
from bench.machine import describe_machine, physical_cores
from bench.peers_folder import peers_folder
from bench.race import Schedule, race
from bench.report import ONE_RANK, OURS, TWO_RANKS, Results, markdown

# Close rivals run next to each other, and fast peers before slow ones, which can then stop early.
ENGINES: dict[str, Engine] = {
    engine.name: engine
    for engine in (
        Shardwise(TWO_RANKS, "--ranks", "2", "--threads", "1"),
        Shardwise(ONE_RANK, "--ranks", "1", "--threads", "2"),
        Shardwise(OURS),
        OpenVino(),
        LlamaCpp(),
        CTranslate2(),
        Transformers(),
    )
}
FIGURES = {"start": measure_start, "memory": measure_memory, "batch-files": measure_batch_files}


def _positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tests/bench/run", description=__doc__)
    for option, table in (("--cases", CASES), ("--engines", ENGINES), ("--figures", FIGURES)):
        parser.add_argument(
            option, nargs="*", choices=table, default=list(table), help="all by default; none if left empty"
        )
    parser.add_argument("--rounds", type=_positive, default=2, help="turns for each engine (default: 2)")
    parser.add_argument("--laps", type=_positive, default=2, help="laps in each turn (default: 2)")
    parser.add_argument("--prepare-only", action="store_true", help="build and convert, but do not race")
    parser.add_argument(
        "--json",
        type=Path,
        default=peers_folder() / "results.json",
        help="for every lap (default: %(default)s)",
    )
    return parser.parse_args()


def main() -> None:
    arguments = _parse_arguments()
    cases = [case for name, case in CASES.items() if name in arguments.cases]
    engines = [engine for name, engine in ENGINES.items() if name in arguments.engines]
    for case in cases:
        for engine in engines:
            if engine.setups(case):
                engine.prepare(case)
    if arguments.prepare_only:
        return

    schedule = Schedule(arguments.rounds, arguments.laps, physical_cores())
    results: Results = {
        "machine": describe_machine(),
        "versions": {engine.name: engine.version() for engine in engines},
        "peers": [engine.name for engine in engines if engine.is_peer],
        "schedule": asdict(schedule),
        "seconds": {},
    }
    try:
        for case in cases:
            laps = results["seconds"].setdefault(case.name, {})
            for entry in race(case, engines, schedule):
                laps.setdefault(entry.engine.name, {})[entry.setup] = entry.seconds
        for figure in arguments.figures:
            with redirect_stderr(io.StringIO()):  # The servers' logs. A failure's message repeats them.
                results[figure] = FIGURES[figure]()
    finally:
        # A late failure should not cost the laps that are done.
        arguments.json.write_text(json.dumps(results, indent=2) + "\n")
    print(markdown(results))


if __name__ == "__main__":
    main()
