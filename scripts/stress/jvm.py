"""JNI calls on a JVM that is busy with all that moves its frames, under three collectors."""

import re
import shutil
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

from case import PROGRAMS, Case, Failure, Recipe
from process import tool

COLLECTORS = ("G1", "Parallel", "Z")
# A small code cache is swept often, so that new code takes the addresses of old.
SCRIPT = """
    for collector in "$@"; do
        java -XX:+UnlockExperimentalVMOptions "-XX:+Use${collector}GC" -Xmx256m -XX:-UsePerfData \\
            -XX:ReservedCodeCacheSize=16m -cp "$0" Churn "$0" || echo "status $?" &
    done
    wait
"""


def check(report: dict[str, Any], stdout: str) -> None:
    """Each leak has its whole stack, and the name of the plugin that its size stands for."""
    found: Counter[int] = Counter()
    for process in report["processes"]:
        for site in process["sites"]:
            names = [frame["function"] for frame in site["frames"]]
            if "Churn.block" not in names or "Churn.overflow" in names:
                continue
            plugin = f"Churn$Plugin{site['bytes'] // site['blocks'] - 2000}.accept"
            if names[-3:] == ["Churn.block", plugin, "Churn.main"]:
                found[process["pid"]] += site["blocks"]
            elif site["samples"][0]["bytes"] >= 2000:
                raise Failure(f"a leak of {plugin} has the stack {names}")
    leaked = sorted(int(count) for count in re.findall(r"leaked (\d+)", stdout))
    if sorted(found.values()) != leaked:
        raise Failure(f"the JVMs leaked {leaked} blocks, and the report has {dict(found)}")


def churn(seconds: int, work: Path) -> Case:
    include = Path(shutil.which("javac") or "").resolve().parents[1] / "include"
    tool(work, "javac", "-d", work, PROGRAMS / "Churn.java")
    flags = ["-O2", "-shared", "-fPIC", f"-I{include}", f"-I{include}/linux"]
    tool(work, "cc", *flags, PROGRAMS / "churn.c", "-o", "libchurn.so")
    return Case(
        ["sh", "-c", SCRIPT, work, *COLLECTORS],
        {"java": len(COLLECTORS)},
        environment={"CHURN_SECONDS": str(seconds)},
        alone_environment={"CHURN_SECONDS": "0"},
        limit=seconds + 300,
        prints=rf"\A(leaked \d+\n){{{len(COLLECTORS)}}}\Z",
        varies=r"(?<=leaked )\d+",
        check=check,
    )


RECIPES = [
    Recipe("JNI churn, 5 seconds", ["cc", "java", "javac"], partial(churn, 5)),
    Recipe("JNI churn, 10 minutes", ["cc", "java", "javac"], partial(churn, 600), is_short=False),
]
