"""The machine that the race runs on."""

import os
import platform
import re
from pathlib import Path


def physical_cores() -> int:
    """Those that this process may use."""
    topology = "/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list"
    return len({Path(topology.format(cpu)).read_text() for cpu in os.sched_getaffinity(0)})


def describe_machine() -> str:
    cpuinfo = Path("/proc/cpuinfo").read_text()
    name = re.search(r"^model name\s*: (.*)", cpuinfo, re.MULTILINE)
    vectors = [flag for flag in ("avx2", "avx512f", "avx512_bf16", "amx_bf16") if flag in cpuinfo.split()]
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    parts = [
        name[1] if name else platform.machine(),
        f"{physical_cores()} cores",
        *vectors,
        f"{memory:.0f} GiB",
    ]
    return ", ".join(parts)
