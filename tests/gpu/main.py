"""Tests and measures Shardwise on this machine's GPUs. Writes results.json, and a log for each step."""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from contextlib import redirect_stderr
from functools import partial
from pathlib import Path
from typing import Any

from gpu import benchmarks, parity, two_ranks
from gpu.session import Session, Skipped
from support.processes import BIN


def describe_machine(session: Session) -> dict[str, Any]:
    if shutil.which("nvidia-smi"):
        subprocess.run(["nvidia-smi"], stdout=sys.stderr, stderr=sys.stderr, check=False)
    return {"commit": (BIN.parent / "commit").read_text().strip(), "gpus": session.gpu_count}


Step = Callable[[Session], object]

# transformers comes last, because torch keeps some of the GPU's memory for good.
STEPS: dict[str, Step] = {
    "ops": parity.run_op_suite,
    "parity": parity.check_recorded_answers,
    "live-parity": parity.check_live_transformers,
    "two-ranks": two_ranks.check_two_ranks,
    "killed-rank": two_ranks.check_killed_rank,
    **{name: partial(benchmarks.measure_shardwise, name) for name in benchmarks.WORKLOADS},
    "start": benchmarks.measure_start,
    **{
        f"transformers-{name}": partial(benchmarks.measure_transformers, name)
        for name in benchmarks.WORKLOADS
    },
}


def run_step(name: str, step: Step, session: Session) -> dict[str, Any]:
    start = time.monotonic()
    with (session.results / f"{name}.log").open("w") as log, redirect_stderr(log):
        try:
            outcome, detail = "passed", step(session)
        except Skipped as reason:
            outcome, detail = "skipped", str(reason)
        except Exception as error:
            traceback.print_exc()
            outcome, detail = "failed", str(error)
    seconds = round(time.monotonic() - start, 1)
    print(f"{name}: {outcome} in {seconds} s: {detail}", flush=True)
    return {"outcome": outcome, "seconds": seconds, "detail": detail}


def main() -> int:
    parser = argparse.ArgumentParser("run", description=__doc__)
    parser.add_argument("steps", nargs="*", metavar="STEP", help=f"of {', '.join(STEPS)} (default: all)")
    parser.add_argument("--results", type=Path, default=Path("gpu-results"), metavar="FOLDER")
    parser.add_argument("--checkpoint", type=Path, metavar="FOLDER", help="a real model, to time its start")
    parser.add_argument("--small", action="store_true", help="tiny models only, to try the steps themselves")
    options = parser.parse_args()
    if unknown := set(options.steps) - set(STEPS):
        parser.error(f"there is no step {', '.join(unknown)}")

    options.results.mkdir(parents=True, exist_ok=True)
    results = {}
    steps = {"machine": describe_machine} | {name: STEPS[name] for name in options.steps or STEPS}
    with tempfile.TemporaryDirectory() as scratch:
        session = Session(Path(scratch), options.results, options.small, options.checkpoint)
        for name, step in steps.items():
            results[name] = run_step(name, step, session)
            (options.results / "results.json").write_text(json.dumps(results, indent=2) + "\n")
            if results["machine"]["outcome"] == "failed":
                break
    return int(any(result["outcome"] == "failed" for result in results.values()))


if __name__ == "__main__":
    sys.exit(main())
