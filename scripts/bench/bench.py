"""Measures dripline beside heaptrack, and prints the tables of docs/performance.md."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import workloads
from workloads import Workload


@dataclass(frozen=True, order=True)
class Cost:
    wall: float
    cpu: float


def measure(prefix: list[str], workload: Workload, work: Path) -> Cost:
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
    if result.returncode != 0 or "report is incomplete" in result.stderr:
        sys.exit(f"{workload.name} failed under {prefix}:\n{result.stderr}")
    cpu = [times.children_user + times.children_system for times in (before, after)]
    return Cost(wall, cpu[1] - cpu[0])


def row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def header(*cells: str) -> None:
    print()
    row(*cells)
    row(*("---" for _ in cells))


def speed(dripline: str, chosen: list[Workload], runs: int, work: Path) -> None:
    tools = [[], [dripline, "run", "-o", "run.drip", "--"], ["heaptrack", "-o", "heaptrack"]]
    header("workload", "native", "dripline", "heaptrack", "added time", "CPU time")
    for workload in chosen:
        # The tools take turns, so that a slow minute of the machine hits them alike.
        rounds = [[measure(tool, workload, work) for tool in tools] for _ in range(runs)]
        native, ours, peer = (min(costs) for costs in zip(*rounds, strict=True))
        added = (ours.wall - native.wall) / (peer.wall - native.wall)
        row(
            workload.name,
            f"{native.wall:.2f} s",
            f"{ours.wall / native.wall:.2f}×",
            f"{peer.wall / native.wall:.2f}×",
            f"{added:.2f}" + (" (over 1/3)" if added > 1 / 3 else ""),
            f"{ours.cpu / native.cpu:.1f}× and {peer.cpu / native.cpu:.1f}×",
        )


def collector_peak(command: list[str]) -> int:
    """The most resident bytes of the dripline process alone. `wait4` would count the host in."""
    peak = 0
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
            peak = int(found[1]) * 1024 if found else peak
            time.sleep(0.001)
    if process.returncode != 0:
        sys.exit(f"{command} failed")
    return peak


def memory(dripline: str, churn: Workload, work: Path) -> None:
    capture = work / "run.drip"
    run = [dripline, "run", "-o", str(capture), "--"]
    header("run", "collector's peak", "per live block", "capture")
    peak = collector_peak(run + churn.command)
    size = capture.stat().st_size
    row(f"{workloads.PAIRS:,} pairs", f"{peak / 1e6:.0f} MB", "", f"{size / 1e3:,.1f} kB")
    hold = workloads.c_program("hold", work)
    for blocks in (1_000_000, 10_000_000):
        peak = collector_peak([*run, hold, str(blocks)])
        each, size = f"{peak / blocks:.0f} bytes", capture.stat().st_size
        row(f"{blocks:,} live blocks", f"{peak / 1e6:.0f} MB", each, f"{size / 1e3:,.1f} kB")


def footprint(dripline: str, runs: int, work: Path) -> None:
    """What a process pays for starting, and a thread for being there."""
    idle = workloads.c_program("idle", work)
    library = subprocess.check_output([dripline, "lib"], text=True).strip()

    def least(prefix: list[str], *arguments: str) -> float:
        def once() -> float:
            shutil.rmtree(work / "spool", ignore_errors=True)
            command = [*prefix, idle, *arguments]
            return float(subprocess.check_output(command, cwd=work, stderr=subprocess.DEVNULL))

        return min(once() for _ in range(runs))

    tools = [[dripline, "run", "--"], ["env", f"LD_PRELOAD={library}", "DRIPLINE_OUTPUT=spool"]]
    header("added cost", "dripline run", "bare preload")
    for name, arguments, unit in (
        ("a process that does nothing", ["processes", "1000"], "{:.2f} ms"),
        ("an idle thread, of 100", ["threads", "100"], "{:.0f} KiB"),
        ("an idle thread, of 1,000", ["threads", "1000"], "{:.0f} KiB"),
    ):
        native = least([], *arguments)
        row(name, *(unit.format(least(tool, *arguments) - native) for tool in tools))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dripline", type=Path)
    parser.add_argument("--runs", type=int, default=5, help="take the best of this many")
    parser.add_argument("--only", default="", help="time only workloads whose name has this")
    options = parser.parse_args()
    dripline = str(options.dripline.resolve())
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        built = workloads.build(work)
        speed(dripline, [each for each in built if options.only in each.name], options.runs, work)
        memory(dripline, built[0], work)
        footprint(dripline, options.runs, work)


if __name__ == "__main__":
    main()
