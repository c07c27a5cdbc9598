"""Times a command, and prints the rows of a table."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from workloads import Workload

LEAKS = 23


@dataclass(frozen=True, order=True)
class Cost:
    wall: float
    cpu: float


def measure(prefix: list[str], workload: Workload, work: Path, may_leak: bool = False) -> Cost:
    """Times the whole command, with the CPU time of every process that it waits for."""
    before, start = os.times(), time.perf_counter()
    result = subprocess.run(
        prefix + workload.command,
        cwd=work,
        env=os.environ | workload.environment | {"DEBUGINFOD_URLS": ""},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    wall, after = time.perf_counter() - start, os.times()
    statuses = (0, LEAKS) if may_leak else (0,)
    if result.returncode not in statuses or "report is incomplete" in result.stderr:
        sys.exit(f"{workload.name} failed under {prefix}:\n{result.stderr}")
    cpu = [times.children_user + times.children_system for times in (before, after)]
    return Cost(wall, cpu[1] - cpu[0])


def row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def header(*cells: str) -> None:
    print()
    row(*cells)
    row(*("---" for _ in cells))
