"""What a sampled tracker and a paused one cost, and how good the estimates are, beside jemalloc."""

import json
import statistics
import sys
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


def speed(dripline: str, chosen: list[Workload], runs: int, work: Path) -> None:
    """The host's own time leaves out dripline's start and its report."""
    timer, seconds = c_program("timed", work), work / "seconds"
    sampled = [dripline, "run", *SAMPLE, "-o", "run.drip", "--"]
    tools = [[], sampled, jemalloc.prefix(), jemalloc.prefix(*jemalloc.PROFILING)]

    def times(prefix: list[str], workload: Workload) -> tuple[float, float]:
        whole = measure([*prefix, timer, str(seconds)], workload, work).wall
        return whole, float(seconds.read_text())

    def ratio(value: float) -> str:
        return f"{value:.3f}×" + f" (over {MOST_RATIO})" * (value > MOST_RATIO)

    ours = f"`{' '.join(SAMPLE)}`, whole command"
    header("workload", "native", ours, "the host alone", "jemalloc", "its profiler, against that")
    for workload in chosen:
        rounds = [[times(prefix, workload) for prefix in tools] for _ in range(runs)]
        by_tool = list(zip(*rounds, strict=True))
        native, tracked, plain, profiled = (min(whole for whole, _ in each) for each in by_tool)
        own_native, own_tracked = (min(own for _, own in each) for each in by_tool[:2])
        row(
            workload.name,
            f"{native:.2f} s",
            ratio(tracked / native),
            ratio(own_tracked / own_native),
            f"{plain:.2f} s",
            f"{profiled / plain:.3f}×",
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
