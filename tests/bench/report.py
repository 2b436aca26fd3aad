"""The results as Markdown."""

import statistics
from typing import Any

from bench.cases import GROUPS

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


def _means(ratios: dict[str, float]) -> dict[str, float]:
    """Of each group that ran, and of all the cases if there are several groups."""
    groups = {
        f"geometric mean, {group}": values
        for group, cases in GROUPS.items()
        if (values := [ratios[case.name] for case in cases if case.name in ratios])
    }
    if len(groups) > 1:
        groups["geometric mean"] = list(ratios.values())
    return {label: statistics.geometric_mean(values) for label, values in groups.items()}


def _race(results: Results) -> str:
    peers = results["peers"]
    engines = [name for name in results["versions"] if name == OURS or name in peers]
    best = _best_laps(results)
    if not best or not engines:
        return ""
    header = ["Case", *engines]
    rows = [
        [case, *(f"{laps[engine]:.2f}" if engine in laps else "" for engine in engines)]
        for case, laps in best.items()
    ]
    ratios = {
        case: min(laps[peer] for peer in peers if peer in laps) / laps[OURS]
        for case, laps in best.items()
        if OURS in laps and laps.keys() & peers
    }
    if ratios:
        header.append(f"Fastest peer / {OURS}")
        rows = [[*row, f"{ratios[row[0]]:.2f}" if row[0] in ratios else ""] for row in rows]
        rows += [[label, *[""] * len(engines), f"{mean:.2f}"] for label, mean in _means(ratios).items()]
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


def _batch_files(results: Results) -> str:
    if "batch-files" not in results:
        return ""
    rows = [
        [f"{run['lines']:,}", f"{run['lines_per_second']:.0f}", f"{run['peak_bytes'] / 2**20:.0f}"]
        for run in results["batch-files"]
    ]
    return "`generate --input` on t5-small, once loaded:\n\n" + _table(
        ["Lines", "Lines a second", "Peak private MiB, all processes"], rows
    )


def markdown(results: Results) -> str:
    versions = "".join(
        f"\n- {name}: {version}"
        for name, version in results["versions"].items()
        if name not in (ONE_RANK, TWO_RANKS)
    )
    sections = [section(results) for section in (_race, _ranks, _start, _memory, _batch_files)]
    return "\n\n".join(filter(None, [*sections, f"- machine: {results['machine']}{versions}"]))
