"""The values of SHARDWISE_CPU_KERNELS as test parameters, skipped where this CPU cannot run them."""

from pathlib import Path

import pytest

_CPU_FLAGS = set(Path("/proc/cpuinfo").read_text().split())
_AVX512_FLAGS = {"avx512f", "avx512bw", "avx512dq", "avx512vl"}
INSTRUCTION_SETS = [
    pytest.param(name, marks=pytest.mark.skipif(not flags <= _CPU_FLAGS, reason=f"this CPU lacks {name}"))
    for name, flags in {
        "portable": set(),
        "avx2": {"avx2", "fma", "f16c"},
        "avx512": _AVX512_FLAGS,
        "avx512-bf16": _AVX512_FLAGS | {"avx512_bf16"},
    }.items()
]
