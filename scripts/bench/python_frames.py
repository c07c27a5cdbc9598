"""What Python frames cost, and a Python program beside `memray --native`."""

import os
import subprocess
import sys
from pathlib import Path

from measuring import header, measure, row
from workloads import SOURCES, Workload, tool

DEPTHS = ("5", "30", "60")
MOST_NANOSECONDS = 200
MOST_ADDED = 0.5


def stacks(dripline: str, runs: int, work: Path) -> None:
    library = work / "libpairs.so"
    tool("cc", "-O2", "-shared", "-fPIC", "-pthread", SOURCES / "pairs.c", "-o", library)
    fetched = Path(os.environ.get("TOOLS", work)).glob("runtimes/python-*/bin/python3")
    header("an unchanged Python stack adds", *(f"at {depth} frames" for depth in DEPTHS))
    for python in [Path(sys.executable), *sorted(fetched)]:
        name = tool(
            python, "-c", "import sys; print('%d.%d' % sys.version_info[:2] + sys.abiflags)"
        )
        command = [dripline, "run", "--", python, SOURCES / "python_depth.py", library, *DEPTHS]
        words = list(map(str, command))
        outputs = [subprocess.check_output(words, stderr=subprocess.DEVNULL) for _ in range(runs)]
        costs = [min(map(float, each)) for each in zip(*map(bytes.split, outputs), strict=True)]
        over = f" (over {MOST_NANOSECONDS})"
        row(f"CPython {name}", *(f"{ns:.0f} ns" + over * (ns > MOST_NANOSECONDS) for ns in costs))


def programs(dripline: str, runs: int, work: Path) -> None:
    python = Path(os.environ.get("TOOLS", work)) / "runtimes/memray/bin/python3"
    if not python.exists():
        sys.exit("memray is missing; `make bench` fetches it")
    memray = [str(python), "-m", "memray", "run", "--native", "-q", "-f", "-o", "memray.bin"]
    tools = [[str(python)], [dripline, "run", "-o", "run.drip", "--", str(python)], memray]
    header("workload", "native", "dripline", "`memray --native`", "added time")
    for name, allocator in (("every object a block", "malloc"), ("Python's arenas", "pymalloc")):
        script = [str(SOURCES / "json_round_trip.py")]
        workload = Workload(f"JSON, {name}", script, {"PYTHONMALLOC": allocator})
        rounds = [[measure(prefix, workload, work) for prefix in tools] for _ in range(runs)]
        native, ours, peer = (min(costs).wall for costs in zip(*rounds, strict=True))
        added = (ours - native) / (peer - native)
        share = f"{added:.2f}" + " (over 1/2)" * (added > MOST_ADDED)
        ratios = (f"{wall / native:.2f}×" for wall in (ours, peer))
        row(workload.name, f"{native:.2f} s", *ratios, share)


def tables(dripline: str, runs: int, work: Path) -> None:
    stacks(dripline, runs, work)
    programs(dripline, runs, work)
