"""What tracking every block costs, beside the other tools that do."""

import os
import shutil
from pathlib import Path

import jemalloc
from measuring import (
    Cost,
    FailedError,
    TooSlowError,
    attempt,
    cache_in,
    header,
    measure,
    peaks,
    row,
)
from workloads import Workload, tool, unpacked

HEAPTRACK = ["heaptrack", "-o", "heaptrack"]
MOST_SHARE = 1 / 6
# A peer is ended when it has taken so many times as long as the program alone.
PATIENCE = 12


def ours(dripline: str, *options: str) -> list[str]:
    return [dripline, "run", "-o", "run.drip", *options, "--"]


def leak_sanitizer(*options: str) -> list[str]:
    library = tool("cc", "-print-file-name=liblsan.so")
    # A JVM handles its own faults.
    settings = ":".join(["exitcode=0", "handle_segv=0", *options])
    return ["env", f"LD_PRELOAD={library}", f"LSAN_OPTIONS={settings}"]


def with_empty_cache(prefix: list[str], workload: Workload, work: Path) -> Cost:
    shutil.rmtree(cache_in(work) / "dripline/symbols", ignore_errors=True)
    return measure(prefix, workload, work)


def beside_heaptrack(dripline: str, chosen: list[Workload], runs: int, work: Path) -> None:
    titles = ("dripline", "heaptrack", "added time", "first run", "CPU time", "peak memory, MB")
    header("workload", "native", *titles)
    for workload in chosen:
        kinds = {workload.name: ours(dripline)}
        if workload.has_managed_frames:
            kinds = {
                workload.name: ours(dripline, "--no-managed-frames"),
                "with its own frames too": ours(dripline),
            }

        # The tools take turns, so that a slow minute of the machine hits them alike.
        rounds = []
        for _ in range(runs):
            costs = [measure(prefix, workload, work) for prefix in ([], HEAPTRACK)]
            for prefix in kinds.values():
                costs += [how(prefix, workload, work) for how in (with_empty_cache, measure)]
            rounds.append(costs)
        native, peer, *rest = (min(costs) for costs in zip(*rounds, strict=True))
        alone, peers = (sum(peaks(prefix, workload, work)) / 1e6 for prefix in ([], HEAPTRACK))

        for (name, prefix), cold, warm in zip(kinds.items(), rest[::2], rest[1::2], strict=True):
            added, first = (
                (it.wall - native.wall) / (peer.wall - native.wall) for it in (warm, cold)
            )
            is_missed = added > MOST_SHARE and name == workload.name
            row(
                name,
                f"{native.wall:.2f} s",
                f"{warm.wall / native.wall:.2f}×",
                f"{peer.wall / native.wall:.2f}×",
                f"**{added:.2f}**" if is_missed else f"{added:.2f}",
                f"{first:.2f}",
                f"{warm.cpu / native.cpu:.1f}× and {peer.cpu / native.cpu:.1f}×",
                f"{alone:.0f}, {sum(peaks(prefix, workload, work)) / 1e6:.0f} and {peers:.0f}",
            )


def beside_frame_pointers(dripline: str, chosen: list[Workload], runs: int, work: Path) -> None:
    header("workload", "dripline", "LeakSanitizer", "CPU time")
    for workload in chosen:
        tools = [[], ours(dripline), leak_sanitizer()]
        rounds = [[measure(prefix, workload, work) for prefix in tools] for _ in range(runs)]
        native, own, peer = (min(costs) for costs in zip(*rounds, strict=True))
        times = (f"{each.wall / native.wall:.2f}×" for each in (own, peer))
        row(workload.name, *times, f"{own.cpu / native.cpu:.1f}× and {peer.cpu / native.cpu:.1f}×")


def whole_stack_tools() -> dict[str, list[str]]:
    """Those besides heaptrack that take each block's whole stack."""
    tcmalloc = unpacked("usr/lib/x86_64-linux-gnu/libtcmalloc.so.4")
    one_dump = ["HEAP_PROFILE_ALLOCATION_INTERVAL=0", "HEAP_PROFILE_INUSE_INTERVAL=0"]
    tools = {
        "LeakSanitizer": leak_sanitizer("fast_unwind_on_malloc=0"),
        "jemalloc": jemalloc.prefix("prof:true", "lg_prof_sample:0", "prof_final:true"),
        "gperftools": ["env", f"LD_PRELOAD={tcmalloc}", "HEAPPROFILE=gperftools", *one_dump],
        "Memcheck": ["valgrind", "--leak-check=full", "--vgdb=no"],
    }
    # No registry has it.
    if bytehound := os.environ.get("BYTEHOUND"):
        tools["bytehound"] = ["env", f"LD_PRELOAD={Path(bytehound).resolve()}"]
    return tools


def beside_the_others(dripline: str, chosen: list[Workload], runs: int, work: Path) -> None:
    tools = whole_stack_tools()
    header("workload", "dripline", *tools)
    for workload in chosen:
        prefixes = [[], ours(dripline, "--no-managed-frames")]
        rounds = [[measure(prefix, workload, work) for prefix in prefixes] for _ in range(runs)]
        native, own = (min(costs).wall for costs in zip(*rounds, strict=True))
        cells = [
            peer_cell(prefix, workload, (native, own), runs, work) for prefix in tools.values()
        ]
        row(workload.name, f"{own / native:.2f}×", *cells)


def peer_cell(
    prefix: list[str], workload: Workload, walls: tuple[float, float], runs: int, work: Path
) -> str:
    """One run will do for a peer that is far behind."""
    native, own = walls
    times: list[float] = []
    try:
        while not times or (len(times) < runs and min(times) < 1.5 * own):
            times.append(attempt(prefix, workload, work, limit=PATIENCE * native).wall)
    except TooSlowError:
        return f"over {PATIENCE}×"
    except FailedError:
        return "fails"
    return f"{min(times) / native:.2f}×" + " (faster)" * (min(times) < own)
