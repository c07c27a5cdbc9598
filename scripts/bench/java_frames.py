"""What Java frames cost, beside AsyncGetCallTrace and async-profiler, and how many are found."""

import json
import os
import shutil
import subprocess
import zipfile
from pathlib import Path

from measuring import header, measure, row
from workloads import SOURCES, Workload, tool

PROFILER = "4.6"
MOST_NANOSECONDS = 2000
LEAST_SHARE = 0.99


def stacks(dripline: str, runs: int, work: Path) -> None:
    include = Path(shutil.which("javac") or "").resolve().parents[1] / "include"
    flags = ["-O2", "-shared", "-fPIC", "-pthread", f"-I{include}", f"-I{include}/linux"]
    tool("cc", *flags, SOURCES / "depth.c", "-o", work / "libdepth.so", "-ldl")
    tool("javac", "-d", work, SOURCES / "Depth.java")
    java = ["java", "-Xbatch", f"-agentpath:{work}/libdepth.so", "-cp", str(work), "Depth"]

    def least(*command: str) -> list[float]:
        outputs = [subprocess.check_output(command, stderr=subprocess.DEVNULL) for _ in range(runs)]
        return [min(map(float, each)) for each in zip(*map(bytes.split, outputs), strict=True)]

    ours, theirs = least(dripline, "run", "--", *java, "1"), least(*java, "2")
    header("a stack of 30 Java frames", "dripline adds", "`AsyncGetCallTrace` takes")
    for name, added, taken in zip(("interpreted", "compiled"), ours, theirs, strict=True):
        miss = f" (over {MOST_NANOSECONDS})" if added > MOST_NANOSECONDS else ""
        row(name, f"{added:,.0f} ns{miss}", f"{taken:,.0f} ns")


def profiler(work: Path) -> Path:
    """Its library, from Maven Central."""
    folder = Path(os.environ.get("TOOLS", work)).resolve() / "async-profiler"
    jar = folder / f"async-profiler-{PROFILER}.jar"
    if not jar.exists():
        artifact = f"-Dartifact=tools.profiler:async-profiler:{PROFILER}"
        tool("mvn", "-q", "-B", "dependency:copy", artifact, f"-DoutputDirectory={folder}")
    with zipfile.ZipFile(jar) as archive:
        return Path(archive.extract("linux-x64/libasyncProfiler.so", work))


def share(dripline: str, capture: Path) -> float:
    """Of the heap blocks that were made under the JVM's generated code, those with Java frames."""
    view = ["--view", "allocations", "--format", "json", "--top", "0"]
    walked = unwalked = 0
    for process in json.loads(tool(dripline, "report", capture, *view))["processes"]:
        for site in process["allocations"]["heap"]["sites"]:
            names = {frame["function"] for frame in site["frames"]}
            if names & {"[unknown code]", "[truncated]"}:
                unwalked += site["blocks"]
            elif site["owner"] == "java":
                walked += site["blocks"]
    return walked / (walked + unwalked)


def programs(dripline: str, runs: int, work: Path) -> None:
    tool("javac", "-d", work, SOURCES / "Zip.java")
    agent = f"-agentpath:{profiler(work)}=start,nativemem,file={work}/run.jfr"
    sources = [str(SOURCES / name) for name in ("Depth.java", "Zip.java")]
    header("workload", "native", "dripline", "async-profiler", "blocks with their Java stack")
    for name, arguments in (
        ("Java, zlib", ["-cp", str(work), "Zip"]),
        ("javac", ["com.sun.tools.javac.Main", "-d", str(work / "classes"), *sources]),
    ):
        plain = Workload(name, ["java", *arguments])
        profiled = Workload(name, ["java", agent, *arguments])
        tools = [([], plain), ([dripline, "run", "-o", "run.drip", "--"], plain), ([], profiled)]
        rounds = [[measure(*each, work) for each in tools] for _ in range(runs)]
        native, ours, peer = (min(costs).wall for costs in zip(*rounds, strict=True))
        walked = share(dripline, work / "run.drip")
        row(
            name,
            f"{native:.2f} s",
            f"{ours / native:.2f}×" + (" (slower)" if ours > peer else ""),
            f"{peer / native:.2f}×",
            f"{walked:.2%}" + (f" (under {LEAST_SHARE:.0%})" if walked < LEAST_SHARE else ""),
        )


def tables(dripline: str, runs: int, work: Path) -> None:
    stacks(dripline, runs, work)
    programs(dripline, runs, work)
