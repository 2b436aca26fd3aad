"""The results as Markdown."""

import statistics
from typing import Any

Results = dict[str, Any]

OURS = "shardwise"
ONE_RANK = "1-rank-2-threads"
TWO_RANKS = "2-ranks-1-thread"


def _table(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def _best_laps(results: Results) -> dict[str, dict[str, float]]:
    """By case and engine, over all of the engine's setups."""
    return {
        case: {engine: min(min(laps) for laps in setups.values()) for engine, setups in engines.items()}
        for case, engines in results["seconds"].items()
    }


def _race(results: Results) -> str:
    peers = results["peers"]
    engines = [name for name in results["versions"] if name == OURS or name in peers]
    best = _best_laps(results)
    if not best or not engines:
        return ""
    header = ["Case", *engines]
    rows = [[case, *(f"{laps[engine]:.2f}" for engine in engines)] for case, laps in best.items()]
    if peers and OURS in engines:
        ratios = [min(laps[peer] for peer in peers) / laps[OURS] for laps in best.values()]
        header.append(f"Fastest peer / {OURS}")
        rows = [[*row, f"{ratio:.2f}"] for row, ratio in zip(rows, ratios, strict=True)]
        rows.append(["geometric mean", *[""] * len(engines), f"{statistics.geometric_mean(ratios):.2f}"])
    return "Seconds for the best lap, with the model loaded:\n\n" + _table(header, rows)


def _ranks(results: Results) -> str:
    rows = [
        [
            case,
            f"{laps[ONE_RANK]:.2f}",
            f"{laps[TWO_RANKS]:.2f}",
            f"{laps[TWO_RANKS] / laps[ONE_RANK] - 1:+.1%}",
        ]
        for case, laps in _best_laps(results).items()
        if ONE_RANK in laps and TWO_RANKS in laps
    ]
    return _table(["Case", "1 rank of 2 threads", "2 ranks of 1 thread", "Change"], rows) if rows else ""


def _start(results: Results) -> str:
    if "start" not in results:
        return ""
    rows = [
        [ranks, f"{min(laps):.2f}", f"{statistics.median(laps):.2f}"]
        for ranks, laps in results["start"].items()
    ]
    return "Seconds from process start to GPT-2's first two tokens:\n\n" + _table(
        ["Ranks", "Best", "Median"], rows
    )


def _memory(results: Results) -> str:
    if "memory" not in results:
        return ""
    return (
        "At {ranks} ranks of {model}, the largest holds {weights:.1%} of the weights, "
        "and its private memory peaks at {peak_private_memory:.1%} of them."
    ).format(**results["memory"])


def markdown(results: Results) -> str:
    versions = "".join(
        f"\n- {name}: {version}"
        for name, version in results["versions"].items()
        if name not in (ONE_RANK, TWO_RANKS)
    )
    sections = [section(results) for section in (_race, _ranks, _start, _memory)]
    return "\n\n".join(filter(None, [*sections, f"- machine: {results['machine']}{versions}"]))
