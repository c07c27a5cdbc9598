"""Runs a command on jemalloc, with or without its sampled profiler, and reads its profile."""

import math
import re
from pathlib import Path

from workloads import unpacked

LIBRARY = "usr/lib/x86_64-linux-gnu/libjemalloc.so.2"
LG_INTERVAL = 19
PROFILING = ("prof:true", f"lg_prof_sample:{LG_INTERVAL}")


def prefix(*settings: str) -> list[str]:
    # A build without the profiler would otherwise only warn.
    return [
        "env",
        f"LD_PRELOAD={unpacked(LIBRARY)}",
        f"MALLOC_CONF={','.join(['abort_conf:true', *settings])}",
    ]


def allocated(profile: Path) -> float:
    """The bytes that a profile with `prof_accum` stands for, scaled by stack as `jeprof` does."""
    stacks = re.findall(r"^@.*\n\s*t\*: \d+: \d+ \[(\d+): (\d+)\]", profile.read_text(), re.M)
    counts = [(int(blocks), int(size)) for blocks, size in stacks if int(blocks)]
    return sum(size / -math.expm1(-size / blocks / 2**LG_INTERVAL) for blocks, size in counts)
