"""What a sampled tracker and a paused one cost, and how good the estimates are, beside jemalloc."""

import json
import os
import statistics
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import jemalloc
from measuring import header, measure, row
from workloads import Workload, c_program, tool

SAMPLE = ("--sample", "512KiB")
MOST_RATIO = 1.02
MOST_ERROR, LEAST_BYTES = 0.05, 10**9
MOST_NANOSECONDS = 3
# The arguments of sizes.c.
SIZES = {
    "64 bytes each": (6, 6, 1, LEAST_BYTES),
    "16 bytes to 4 KiB": (4, 12, 1, 4 * LEAST_BYTES),
    "16 bytes to 4 KiB, 8 threads": (4, 12, 8, 4 * LEAST_BYTES),
    "16 bytes to 4 MiB": (4, 22, 1, 4 * LEAST_BYTES),
}


def sharing_a_core(tools: list[list[str]], workload: Workload, work: Path) -> list[float]:
    """The host's CPU time under each tool. They run at once, so a busy machine slows all alike."""
    pinned = ["taskset", "--cpu-list", str(max(os.sched_getaffinity(0)))]

    def seconds(number: int) -> float:
        file = work / f"seconds-{number}"
        measure([*pinned, *tools[number], str(work / "timed"), str(file)], workload, work)
        return float(file.read_text())

    with ThreadPoolExecutor(len(tools)) as pool:
        return list(pool.map(seconds, range(len(tools))))


def speed(dripline: str, chosen: list[Workload], runs: int, work: Path) -> None:
    c_program("timed", work)
    sampled = [dripline, "run", *SAMPLE, "-o", "run.drip", "--"]
    tools = [[], sampled, jemalloc.prefix(), jemalloc.prefix(*jemalloc.PROFILING)]
    with_arenas = [
        replace(each, name=f"{each.name}, Python's arenas", environment={})
        for each in chosen
        if "PYTHONMALLOC" in each.environment
    ]
    header("workload", "native", f"`{' '.join(SAMPLE)}`", "jemalloc's profiler", "whole command")
    for workload in with_arenas + chosen:
        rounds = [sharing_a_core(tools, workload, work) for _ in range(runs)]
        ours = statistics.median(tracked / native for native, tracked, _, _ in rounds)
        peer = statistics.median(profiled / plain for _, _, plain, profiled in rounds)
        walls = [[measure(each, workload, work).wall for each in tools[:2]] for _ in range(runs)]
        native, whole = map(min, zip(*walls, strict=True))
        row(
            workload.name,
            f"{native:.2f} s",
            f"{ours:.3f}×" + f" (over {MOST_RATIO})" * (ours > MOST_RATIO),
            f"{peer:.3f}×",
            f"{whole - native:+.2f} s",
        )


def allocated(dripline: str, workload: Workload, work: Path, is_sampled: bool) -> int:
    report, options = work / "report.json", SAMPLE if is_sampled else ("--no-scan",)
    measure([dripline, "run", *options, "--report", f"json={report}", "--"], workload, work)
    process = json.loads(report.read_text())["processes"][0]
    if ("sampled" in process) != is_sampled:
        sys.exit(f"{workload.name}: the report of a run with {options} is marked wrongly")
    return int(process["totals"]["heap"]["allocated_bytes"])


def allocated_by_jemalloc(workload: Workload, work: Path) -> float:
    settings = ("prof_accum:true", "prof_final:true", "prof_prefix:jeprof")
    measure(jemalloc.prefix(*jemalloc.PROFILING, *settings), workload, work)
    (profile,) = work.glob("jeprof.*.heap")
    estimate = jemalloc.allocated(profile)
    profile.unlink()
    return estimate


def accuracy(dripline: str, real: list[Workload], runs: int, work: Path) -> None:
    """sizes.c counts its own bytes. A real program's are those of a run that tracks every block."""

    def compare(workload: Workload, total: int, count: int, peers: list[float]) -> None:
        errors = [allocated(dripline, workload, work, True) / total - 1 for _ in range(count)]
        worst = max(errors, key=abs)
        is_miss = total >= LEAST_BYTES and abs(worst) > MOST_ERROR
        row(
            workload.name,
            f"{total / 1e9:.2f} GB",
            str(count),
            f"{statistics.mean(errors):+.1%}",
            f"{worst:+.1%}" + f" (over {MOST_ERROR:.0%})" * is_miss,
            f"{max((each / total - 1 for each in peers), key=abs):+.1%}" if peers else "",
        )

    program = c_program("sizes", work)
    header("workload", "allocated", "runs", "mean error", "worst error", "jemalloc's worst")
    for name, arguments in SIZES.items():
        workload = Workload(name, [program, *map(str, arguments)])
        peers = [allocated_by_jemalloc(workload, work) for _ in range(runs)]
        compare(workload, int(tool(*workload.command)), runs, peers)
    for workload in real:
        compare(workload, allocated(dripline, workload, work, False), 1, [])


def calls(dripline: str, runs: int, work: Path) -> None:
    program, run = c_program("calls", work), [dripline, "run", "--quiet"]
    tools = [
        [],
        [*run, "--paused", "--no-scan", "--"],
        [*run, *SAMPLE, "--"],
        jemalloc.prefix(),
        jemalloc.prefix(*jemalloc.PROFILING, "prof_active:false"),
        jemalloc.prefix(*jemalloc.PROFILING),
    ]
    rounds = [[float(tool(*prefix, program)) for prefix in tools] for _ in range(runs)]
    native, paused, sampled, plain, inactive, active = map(min, zip(*rounds, strict=True))
    miss = f" (over {MOST_NANOSECONDS})" * (paused - native > MOST_NANOSECONDS)
    header("a call of `malloc` or `free`", "untracked", "added while paused", "added by sampling")
    row(
        "glibc and dripline",
        f"{native:.1f} ns",
        f"{paused - native:.1f} ns{miss}",
        f"{sampled - native:.1f} ns",
    )
    row(
        "jemalloc and its profiler",
        *(f"{ns:.1f} ns" for ns in (plain, inactive - plain, active - plain)),
    )
