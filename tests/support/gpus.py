"""Machines with GPUs as test parameters: emulated ones, and this one if it has any."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from functools import cache

import pytest

from support.processes import BIN

EMULATOR = BIN.parent / "tests" / "emulated"
_VISIBLE_GPUS = os.environ.get("CUDA_VISIBLE_DEVICES")


def hide_real_gpus() -> None:
    """Otherwise `--device auto` would take them in the tests that are meant for the CPU."""
    os.environ["CUDA_VISIBLE_DEVICES"] = ""


def emulated(architecture: int, count: int = 1, **variables: object) -> dict[str, str]:
    """The environment of such a machine. Keywords are further SHARDWISE_EMULATED_* variables."""
    if not (BIN / "libshardwise-cuda.so").exists():
        pytest.skip("this build has no CUDA")
    variables["GPUS"] = ",".join([str(architecture)] * count)
    return {
        "LD_LIBRARY_PATH": ":".join(filter(None, [str(EMULATOR), os.environ.get("LD_LIBRARY_PATH")])),
        "CUDA_VISIBLE_DEVICES": ",".join(map(str, range(count))),
        **{f"SHARDWISE_EMULATED_{name}": str(value) for name, value in variables.items()},
    }


@cache
def _real_gpu_count() -> int:
    if shutil.which("nvidia-smi") is None:
        return 0
    listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, check=False).stdout
    return sum(line.startswith("GPU ") for line in listing.splitlines())


@dataclass(frozen=True)
class Machine:
    architecture: int | None  # None is the real one.

    def __str__(self) -> str:
        return f"sm_{self.architecture}" if self.architecture else "real_gpu"

    def environment(self, gpus: int) -> dict[str, str]:
        """Skips the test if the machine cannot have so many."""
        if self.architecture:
            # Enough multiprocessors that a lone stream's attention is split, and a crowd's is not.
            return emulated(self.architecture, gpus, MULTIPROCESSORS=4)
        if _real_gpu_count() < gpus:
            pytest.skip(f"too few GPUs here: the test needs {gpus}")
        return {"CUDA_VISIBLE_DEVICES": _VISIBLE_GPUS or ",".join(map(str, range(gpus)))}


GTX_1080, T4, H100, REAL = Machine(61), Machine(75), Machine(90), Machine(None)
