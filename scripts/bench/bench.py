"""Measures dripline beside its peers, and prints the tables of docs/performance.md."""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import exact
import java_frames
import python_frames
import reports
import running
import sampling
import scaling
import tensors
import timing
import workloads
from measuring import header, measure, peaks, row
from workloads import Workload

TABLES: tuple[str, ...] = (
    "time",
    "peers",
    "threads",
    "scale",
    "symbols",
    "memory",
    "footprint",
    "scan",
    "check",
    "java",
    "python",
    "tensors",
    "reports",
)
TABLES += ("sampled", "accuracy", "paused", "running", "profile", "causal")
LISTS = ("ordered", "shuffled", "lost")
SCAN_SECONDS = 5
TIMES_MEMCHECK = 10


def collector_peak(command: list[str], work: Path) -> int:
    return peaks([], Workload(command[0], command), work)[0]


def memory(dripline: str, churn: Workload, most: int, work: Path) -> None:
    capture = work / "run.drip"
    run = [dripline, "run", "-o", str(capture), "--"]
    # With libc's names in the cache, no row pays for reading its debug file.
    measure(run, churn, work)
    header("run", "collector's peak", "per live block", "capture")
    for pairs in (workloads.PAIRS, workloads.PAIRS * 10):
        peak = collector_peak([*run, *churn.command[:-1], str(pairs)], work)
        size = capture.stat().st_size
        row(f"{pairs:,} pairs", f"{peak / 1e6:.0f} MB", "", f"{size / 1e3:,.1f} kB")
    hold = workloads.c_program("hold", work)
    for blocks in (most // 10, most):
        peak = collector_peak([*run, hold, str(blocks)], work)
        each, size = f"{peak / blocks:.0f} bytes", capture.stat().st_size
        row(f"{blocks:,} live blocks", f"{peak / 1e6:.0f} MB", each, f"{size / 1e3:,.1f} kB")


def scan_peak(dripline: str, linked: Workload, kinds: Counter[str], work: Path) -> int:
    """The collector's peak, in a run that must find so many blocks of each kind."""
    report = work / "report.json"
    peak = collector_peak(
        [dripline, "run", "--report", f"json={report}", "--", *linked.command], work
    )
    found: Counter[str] = Counter()
    for site in json.loads(report.read_text())["processes"][0]["sites"]:
        found[site["kind"]] += site["blocks"]
    if found != kinds:
        sys.exit(f"{linked.name}: the scan found {dict(found)}, not {dict(kinds)}")
    return peak


def scan(dripline: str, lists: list[str], most: int, runs: int, work: Path) -> None:
    """What the scan adds to a run. It is linear if the time per block stays the same."""
    program = workloads.c_program("list", work)
    tools = [[dripline, "run", "--"], [dripline, "run", "--no-scan", "--"]]
    header("list", "live blocks", "whole run", "scan", "per block", "collector's peak")
    for order in lists:
        for blocks in (most // 10, most):
            linked = Workload(order, [program, order, str(blocks)])
            lost = Counter(definite=1, indirect=blocks - 1)
            kinds = lost if order == "lost" else Counter(reachable=blocks)
            peak = scan_peak(dripline, linked, kinds, work)
            rounds = [[measure(tool, linked, work) for tool in tools] for _ in range(runs)]
            whole, unscanned = (min(costs).wall for costs in zip(*rounds, strict=True))
            added = whole - unscanned
            row(
                order,
                f"{blocks:,}",
                f"{whole:.2f} s",
                f"{added:.2f} s" + (f" (over {SCAN_SECONDS} s)" if added > SCAN_SECONDS else ""),
                f"{added / blocks * 1e9:.0f} ns",
                f"{peak / 1e6:.0f} MB",
            )


def gate(dripline: str, chosen: list[Workload], runs: int, work: Path) -> None:
    """`check` beside Memcheck, which is slow enough for one run to do."""
    check = [dripline, "check", "--"]
    memcheck = ["valgrind", "--leak-check=full", "--vgdb=no"]
    header("workload", "native", "dripline check", "Memcheck", "times faster")
    for workload in chosen:
        native = min(measure([], workload, work) for _ in range(runs)).wall
        ours = min(measure(check, workload, work, may_leak=True) for _ in range(runs)).wall
        peer = measure(memcheck, workload, work).wall
        miss = f" (under {TIMES_MEMCHECK})" if peer / ours < TIMES_MEMCHECK else ""
        times = (f"{seconds:.2f} s" for seconds in (native, ours, peer))
        row(workload.name, *times, f"{peer / ours:.1f}{miss}")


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
    parser.add_argument("--table", action="append", choices=TABLES, help="print only this table")
    parser.add_argument("--blocks", type=int, default=10_000_000, help="the most live blocks")
    options = parser.parse_args()
    if options.runs < 1 or options.blocks < 10:
        parser.error("--runs must be at least 1, and --blocks at least 10")
    dripline, runs, tables = str(options.dripline.resolve()), options.runs, options.table or TABLES
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        churns, programs = workloads.churns(work), workloads.programs(work)
        loops, real, servers = (
            [each for each in some if options.only in each.name]
            for some in (churns + workloads.recursions(work), programs, [workloads.redis()])
        )
        lists = [order for order in LISTS if options.only in f"{order} list"]
        if "time" in tables and loops + real + servers:
            exact.beside_heaptrack(dripline, loops + real + servers, runs, work)
        if "peers" in tables and loops:
            exact.beside_frame_pointers(dripline, loops, runs, work)
        if "peers" in tables and real + servers:
            exact.beside_the_others(dripline, real + servers, runs, work)
        if "threads" in tables and options.only in "threads":
            scaling.threads(dripline, runs, work)
        if "scale" in tables and options.only in "live blocks":
            scaling.blocks(dripline, options.blocks, runs, work)
        if "scale" in tables and options.only in "stacks":
            scaling.stacks(dripline, runs, work)
        if "symbols" in tables and options.only in "symbols":
            scaling.large_binary(dripline, runs, work)
        if "memory" in tables:
            memory(dripline, churns[0], options.blocks, work)
        if "footprint" in tables:
            footprint(dripline, runs, work)
        if "scan" in tables and lists:
            scan(dripline, lists, options.blocks, runs, work)
        if "check" in tables and real:
            gate(dripline, real, runs, work)
        if "java" in tables and options.only in "Java":
            java_frames.tables(dripline, runs, work)
        if "python" in tables and options.only in "Python":
            python_frames.tables(dripline, runs, work)
        if "tensors" in tables and options.only in "tensors":
            tensors.table(dripline, runs, work)
        if "reports" in tables and options.only in "reports":
            reports.table(dripline, runs, work)
        if "sampled" in tables and real:
            sampling.speed(dripline, real, runs, work)
        if "accuracy" in tables:
            sampling.accuracy(dripline, real, runs, work)
        if "paused" in tables and options.only in "paused":
            sampling.calls(dripline, runs, work)
        if "running" in tables and options.only in "running":
            running.table(dripline, options.blocks // 10, work)
        if "profile" in tables:
            timing.cost(dripline, real, runs, work)
            timing.calls(dripline, runs, work)
        if "causal" in tables:
            timing.predictions(dripline, runs, work)


if __name__ == "__main__":
    main()
