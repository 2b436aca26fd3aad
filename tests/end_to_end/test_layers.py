"""Includes run one way, as docs/architecture.md says."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
MAY_INCLUDE = {
    "kernels": [],
    "comm/wire": [],
    "comm/client": ["comm/wire"],
    "comm/collectives": ["kernels"],
    "coordinator": ["comm/wire"],
    "worker/checkpoint": ["kernels"],
    "worker/model": ["worker/checkpoint", "kernels"],
    "worker/engine": ["comm/wire", "kernels"],
    "worker": ["comm", "kernels"],
    "launch": ["coordinator", "worker", "comm", "kernels"],
}


@pytest.mark.parametrize("folder", MAY_INCLUDE)
def test_a_folder_includes_only_those_below_it(folder):
    allowed = tuple(f"{name}/" for name in [folder, *MAY_INCLUDE[folder]])
    sources = [path for path in (ROOT / folder).rglob("*") if path.suffix in {".h", ".cpp", ".cu", ".cuh"}]
    assert sources
    strays = [
        f"{source.relative_to(ROOT)} includes {header}"
        for source in sources
        for header in re.findall(r'^#include "(.+)"', source.read_text(), re.MULTILINE)
        if not header.startswith(allowed)
    ]
    assert not strays
