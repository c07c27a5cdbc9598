"""Times a command, and prints the rows of a table."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from workloads import Workload

LEAKS = 23


@dataclass(frozen=True, order=True)
class Cost:
    wall: float
    cpu: float


class FailedError(Exception):
    """The command did not succeed. Its text is what it wrote to standard error."""


class TooSlowError(Exception):
    """The command was ended at its limit."""


def attempt(
    prefix: list[str],
    workload: Workload,
    work: Path,
    may_leak: bool = False,
    limit: float | None = None,
    meanwhile: Callable[[int], None] | None = None,
) -> Cost:
    """Times the whole command, with the CPU time of every process that it waits for.

    That of the workload's clients does not count. `meanwhile` gets the command's pid on a thread.
    """
    environment = os.environ | workload.environment | {"DEBUGINFOD_URLS": ""}
    with tempfile.TemporaryFile("w+", errors="replace") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(
            prefix + workload.command,
            cwd=work,
            env=environment | {"XDG_CACHE_HOME": str(cache_in(work))},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=errors,
            process_group=0,
        )

        def end() -> None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)

        timer = threading.Timer(limit or threading.TIMEOUT_MAX, end)
        watcher = threading.Thread(target=meanwhile, args=[process.pid])
        timer.start()
        watcher.start()
        try:
            if workload.clients:
                workload.clients(work, lambda: is_running(process.pid))
            _, status, usage = os.wait4(process.pid, 0)
        except BaseException:
            end()
            raise
        finally:
            timer.cancel()
        wall = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        watcher.join()
        errors.seek(0)
        said = errors.read()
    if limit and wall >= limit:
        raise TooSlowError
    if process.returncode not in (0, LEAKS * may_leak) or "report is incomplete" in said:
        raise FailedError(said)
    return Cost(wall, usage.ru_utime + usage.ru_stime)


def measure(prefix: list[str], workload: Workload, work: Path, may_leak: bool = False) -> Cost:
    """The same for a command that must succeed."""
    try:
        return attempt(prefix, workload, work, may_leak)
    except FailedError as error:
        sys.exit(f"{workload.name} failed under {prefix}:\n{error}")


def cache_in(work: Path) -> Path:
    return work / "cache"


def is_running(pid: int) -> bool:
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def peaks(prefix: list[str], workload: Workload, work: Path) -> list[int]:
    """The most resident bytes of each of the command's processes, its own first."""
    found: dict[int, int] = {}

    def look_at(pid: int) -> None:
        with contextlib.suppress(OSError):
            if peak := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text()):
                found[pid] = int(peak[1]) * 1024
            for children in Path(f"/proc/{pid}/task").glob("*/children"):
                for child in children.read_text().split():
                    look_at(int(child))

    def watch(pid: int) -> None:
        while is_running(pid):
            look_at(pid)
            time.sleep(0.001)

    # dripline reads a capture before it replaces it, and this one may be of another workload.
    (work / "run.drip").unlink(missing_ok=True)
    attempt(prefix, workload, work, meanwhile=watch)
    return list(found.values())


def row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def header(*cells: str) -> None:
    print()
    row(*cells)
    row(*("---" for _ in cells))
