"""How the cost of tracking goes with threads, live blocks, stacks and debug information."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

from exact import ours
from measuring import cache_in, header, measure, peaks, row
from workloads import PAIRS, Workload, c_program, tool, unpacked

THREADS = (1, 2, 4, 8, 16, 32, 64)
STACKS = (10_000, 100_000, 1_000_000)
JVM = "usr/lib/jvm/java-17-openjdk-amd64/bin/java"
MOST_SECONDS = 1


def shares(dripline: str, workload: Workload, runs: int, work: Path) -> tuple[float, float, float]:
    """The CPU time of the program alone, what the host adds to that, and the collector's."""
    timed = [c_program("timed", work), "seconds"]

    def once(prefix: list[str]) -> tuple[float, float]:
        (work / "run.drip").unlink(missing_ok=True)
        whole = measure([*prefix, *timed], workload, work).cpu
        host = float((work / "seconds").read_text())
        return host, whole - host

    rounds = [(once([])[0], *once(ours(dripline))) for _ in range(runs)]
    native, host, collector = (min(times) for times in zip(*rounds, strict=True))
    return native, host - native, collector


def nanos(seconds: tuple[float, ...], count: int) -> list[str]:
    return [f"{each / count * 1e9:,.0f} ns" for each in seconds]


def threads(dripline: str, runs: int, work: Path) -> None:
    churn = c_program("churn", work)
    header(
        "threads",
        "a call alone",
        "the host adds",
        "the collector takes",
        "threads it keeps up with",
    )
    for count in THREADS:
        workload = Workload("churn", [churn, "20", str(count), str(PAIRS)])
        native, host, collector = times = shares(dripline, workload, runs, work)
        row(str(count), *nanos(times, 2 * PAIRS), f"{(native + host) / collector:.1f}")


def blocks(dripline: str, most: int, runs: int, work: Path) -> None:
    steady = c_program("steady", work)
    header("live blocks", "a call alone", "the host adds", "the collector takes", "its peak")
    for live in (1, most // 1000, most // 100, most // 10, most):
        workload = Workload("steady", [steady, str(max(live, 1)), str(PAIRS // 2)])
        times, peak = (
            shares(dripline, workload, runs, work),
            peaks(ours(dripline), workload, work)[0],
        )
        row(f"{live:,}", *nanos(times, live + PAIRS), f"{peak / 1e6:.0f} MB")


def stacks(dripline: str, runs: int, work: Path) -> None:
    program = c_program("stacks", work)
    header("distinct stacks", "the host adds to each", "the collector takes", "both take of memory")
    for count in STACKS:
        workload = Workload("stacks", [program, str(count)])
        _, *times = shares(dripline, workload, runs, work)
        with_it, alone = (sum(peaks(prefix, workload, work)) for prefix in (ours(dripline), []))
        row(f"{count:,}", *nanos(tuple(times), count), f"{(with_it - alone) / count:,.0f} bytes")


def wait_for_report(command: list[str], work: Path) -> float:
    """From the program's only line, which is its last act, to the command's end."""
    environment = os.environ | {"XDG_CACHE_HOME": str(cache_in(work)), "DEBUGINFOD_URLS": ""}
    with subprocess.Popen(
        command, cwd=work, env=environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as process:
        assert process.stdout
        process.stdout.readline()
        start = time.perf_counter()
    seconds = time.perf_counter() - start
    report = tool(command[0], "report", work / "run.drip", "--format", "json")
    if process.returncode != 0 or "/hotspot/" not in report:
        sys.exit(f"{command} failed, or its report has no lines of the JVM's")
    return seconds


def large_binary(dripline: str, runs: int, work: Path) -> None:
    """HotSpot is a large C++ library, and Debian has its debug information."""
    options = ["--debug-dir", str(unpacked("usr/lib/debug/.build-id").parent)]
    header("the host runs for", "the first report appears after", "a later one")
    for messages in (100_000, 1_000_000):
        workload = Workload("java", [str(unpacked(JVM)), "-cp", str(work), "Zip", str(messages)])
        command, rounds = [*ours(dripline, *options), *workload.command], []
        for _ in range(runs):
            shutil.rmtree(cache_in(work) / "dripline/symbols", ignore_errors=True)
            rounds.append([wait_for_report(command, work) for _ in range(2)])
        waits = (min(times) for times in zip(*rounds, strict=True))
        cells = (f"**{wait:.2f} s**" if wait > MOST_SECONDS else f"{wait:.2f} s" for wait in waits)
        row(f"{measure([], workload, work).wall:.1f} s", *cells)
