"""The memory that the product's processes hold."""

import re
import subprocess
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from support.processes import serve

# The kernel's own high-water mark counts mapped checkpoint pages, which ranks share, so this samples.
_SAMPLE_SECONDS = 0.01
_RESIDENT_KIB = re.compile(r"^Rss(?:Anon|Shmem):\s+(\d+)", re.MULTILINE)


@dataclass(frozen=True)
class Shares:
    """The largest rank's bytes, as fractions of the checkpoint's."""

    weights: float
    peak_private_memory: float


def _private_bytes(process: Path) -> int:
    return 1024 * sum(map(int, _RESIDENT_KIB.findall((process / "status").read_text())))


def _private_bytes_with_descendants(pid: int | str) -> int:
    process = Path(f"/proc/{pid}")
    with suppress(OSError):  # It has ended.
        children = [child for file in process.glob("task/*/children") for child in file.read_text().split()]
        return _private_bytes(process) + sum(map(_private_bytes_with_descendants, children))
    return 0


def peak_bytes_until_exit(process: subprocess.Popen[bytes]) -> int:
    """Of the process and all that it has started, together."""
    peak = 0
    while process.poll() is None:
        peak = max(peak, _private_bytes_with_descendants(process.pid))
        time.sleep(2 * _SAMPLE_SECONDS)
    return peak


@contextmanager
def _peak_bytes_by_pid() -> Iterator[dict[int, int]]:
    """Watches every new process, since a rank's pid is not known until it has loaded."""
    peaks: dict[int, int] = defaultdict(int)
    older = set(Path("/proc").glob("[0-9]*"))
    finished = threading.Event()

    def watch() -> None:
        while not finished.wait(_SAMPLE_SECONDS):
            for process in set(Path("/proc").iterdir()) - older:
                with suppress(OSError, ValueError):  # It has ended, or is no process.
                    pid = int(process.name)
                    peaks[pid] = max(peaks[pid], _private_bytes(process))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield peaks
    finally:
        finished.set()
        watcher.join()


def measure_shares(model: Path, ranks: int, kv_memory: str) -> Shares:
    """Covers loading and one request."""
    options = ("--ranks", ranks, "--kv-memory", kv_memory, "--speculate", "off")
    with _peak_bytes_by_pid() as peaks, serve(model, *options) as server, server.client() as client:
        client.generate(prompt="The three longest rivers in Europe are", max_new_tokens=8, ignore_eos=True)
        reports = server.ranks()
    checkpoint_bytes = sum(file.stat().st_size for file in model.glob("*.safetensors"))
    return Shares(
        weights=max(rank["weight_bytes"] for rank in reports) / checkpoint_bytes,
        peak_private_memory=max(peaks[rank["pid"]] for rank in reports) / checkpoint_bytes,
    )
