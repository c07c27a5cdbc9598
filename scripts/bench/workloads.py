"""Builds the benchmark's programs, and says how to run each."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

SOURCES = Path(__file__).resolve().parent
PAIRS = 20_000_000


@dataclass(frozen=True)
class Workload:
    name: str
    command: list[str]
    environment: dict[str, str] = field(default_factory=dict)
    has_managed_frames: bool = False
    # Puts load on a server and ends it. It gets the folder, and a test of whether that still runs.
    clients: Callable[[Path, Callable[[], bool]], None] | None = None


def tool(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def unpacked(file: str) -> Path:
    """Where a file of a Debian package is, on the system or among the fetched tools."""
    places = (Path(root, file) for root in (os.environ.get("TOOLS", "/"), "/"))
    place = next((place for place in places if place.exists()), None)
    if not place:
        sys.exit(f"{file} is missing; `make bench` fetches it")
    return place


def c_program(name: str, work: Path) -> str:
    flags = ["-O2", "-g", "-fomit-frame-pointer", "-pthread"]
    tool("cc", *flags, SOURCES / f"{name}.c", "-o", work / name)
    return str(work / name)


def churns(work: Path) -> list[Workload]:
    churn = c_program("churn", work)
    return [
        Workload(
            f"churn, {frames} frames, {threads} thread{'s' * (threads > 1)}",
            [churn, str(frames), str(threads), str(PAIRS)],
        )
        for threads in (1, 8)
        for frames in (20, 60)
    ]


def recursions(work: Path) -> list[Workload]:
    """Those whose stacks change on every call."""
    return [
        Workload("recursive parser", [c_program("parser", work), "100"]),
        Workload("tree walk", [c_program("tree", work), "50000", "200"]),
    ]


def redis() -> Workload:
    socket = "redis.sock"

    def clients(work: Path, is_running: Callable[[], bool]) -> None:
        def succeeds(program: str, *arguments: str) -> bool:
            command = [program, "-s", socket, *arguments]
            return subprocess.run(command, cwd=work, capture_output=True).returncode == 0

        while is_running() and not succeeds("redis-cli", "ping"):
            time.sleep(0.002)
        load = ["-n", "300000", "-r", "100000", "-P", "16", "-t", "set,get,lpush,lpop,hset"]
        if not succeeds("redis-benchmark", "-q", *load) and is_running():
            # A server that is being killed may have closed its socket a moment ago.
            time.sleep(1)
            if is_running():
                sys.exit("redis-benchmark failed")
        succeeds("redis-cli", "shutdown", "nosave")

    command = ["redis-server", "--port", "0", "--unixsocket", socket, "--save", ""]
    return Workload("redis-server", command, clients=clients)


def programs(work: Path) -> list[Workload]:
    """The real ones that need no client."""
    tool("c++", "-E", SOURCES / "compile.cc", "-o", work / "compile.ii")
    tool("javac", "-d", work, SOURCES / "Zip.java")
    # heaptrack does not follow children, so every tool gets the compiler proper, not its driver.
    compiler = tool("c++", "-print-prog-name=cc1plus")
    return [
        Workload(
            "CPython, JSON",
            [sys.executable, str(SOURCES / "json_round_trip.py")],
            {"PYTHONMALLOC": "malloc"},
            has_managed_frames=True,
        ),
        Workload("C++ compile", [compiler, "-quiet", "compile.ii", "-o", "compile.s"]),
        Workload("sqlite3", ["sqlite3", ":memory:", f".read '{SOURCES / 'queries.sql'}'"]),
        Workload("Java, zlib", ["java", "-cp", str(work), "Zip"], has_managed_frames=True),
    ]
