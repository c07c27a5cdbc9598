"""Runs a command on jemalloc, with or without its sampled profiler, and reads its profile."""

import math
import os
import re
import sys
from pathlib import Path

LIBRARY = "usr/lib/x86_64-linux-gnu/libjemalloc.so.2"
LG_INTERVAL = 19
PROFILING = ("prof:true", f"lg_prof_sample:{LG_INTERVAL}")


def prefix(*settings: str) -> list[str]:
    places = (Path(root, LIBRARY) for root in ("/", os.environ.get("TOOLS", "/")))
    library = next((place for place in places if place.exists()), None)
    if not library:
        sys.exit("jemalloc is missing; `make bench` fetches it")
    # A build without the profiler would otherwise only warn.
    return [
        "env",
        f"LD_PRELOAD={library}",
        f"MALLOC_CONF={','.join(['abort_conf:true', *settings])}",
    ]


def allocated(profile: Path) -> float:
    """The bytes that a profile with `prof_accum` stands for, scaled by stack as `jeprof` does."""
    stacks = re.findall(r"^@.*\n\s*t\*: \d+: \d+ \[(\d+): (\d+)\]", profile.read_text(), re.M)
    counts = [(int(blocks), int(size)) for blocks, size in stacks if int(blocks)]
    return sum(size / -math.expm1(-size / blocks / 2**LG_INTERVAL) for blocks, size in counts)
