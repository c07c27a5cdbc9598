"""What each format takes to write for a capture of many stacks, beside heaptrack_print."""

import sys
from pathlib import Path

from measuring import header, measure, row
from workloads import SOURCES, Workload, c_program, tool

STACKS = 100_000
PAGE_SECONDS, PAGE_BYTES, USABLE_SECONDS = 3, 10_000_000, 2
FILES = {"html": "a.html", "flamegraph": "a.svg", "folded": "a.folded", "pprof": "a.pprof"}


def over(figure: float, limit: float) -> str:
    return " (over the target)" if figure > limit else ""


def record(dripline: str, work: Path) -> None:
    """Leaves dripline's capture and heaptrack's, of a program that must have enough stacks."""
    command = [c_program("stacks", work), str(STACKS)]
    measure([dripline, "run", "-q", "-o", "stacks.drip", "--"], Workload("stacks", command), work)
    measure(["heaptrack", "-o", "stacks"], Workload("stacks", command), work)
    report = [dripline, "report", str(work / "stacks.drip"), "--view", "allocations"]
    lines = tool(*report, "--format", "folded").count("\n")
    if lines < STACKS:
        sys.exit(f"the capture has only {lines} stacks")


def table(dripline: str, runs: int, work: Path) -> None:
    record(dripline, work)
    commands = {
        name: ([dripline, "report", "stacks.drip", "--view", "allocations", "-o", file], file)
        for name, file in FILES.items()
    }
    theirs = next(work.glob("stacks.[gz]*")).name
    commands["heaptrack_print's folded"] = (
        ["heaptrack_print", "-F", "b.folded", theirs],
        "b.folded",
    )
    header(f"{STACKS:,} stacks as", "time to write", "size", "usable after", "a search")
    for name, (command, file) in commands.items():
        seconds = min(measure([], Workload(name, command), work) for _ in range(runs)).wall
        size = (work / file).stat().st_size
        cells = [f"{seconds:.2f} s", f"{size / 1e6:.1f} MB", "", ""]
        if name == "html":
            script = SOURCES.parents[1] / "web/tools/usable.js"
            visits = (tool("node", script, work / file).split() for _ in range(runs))
            usable, search = min((float(first), float(second)) for first, second in visits)
            cells[0] += over(seconds, PAGE_SECONDS)
            cells[1] += over(size, PAGE_BYTES)
            cells[2:] = [f"{usable:.2f} s" + over(usable, USABLE_SECONDS), f"{search:.2f} s"]
        row(name, *cells)
