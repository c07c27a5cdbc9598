"""Allocations under Python frames that keep changing, on each interpreter that is there."""

import os
import re
import sys
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

from case import PROGRAMS, Case, Failure, Recipe
from process import tool

SCRIPT = """
    program=$1
    shift
    for python in "$@"; do
        "$python" -B "$program" "$0" || echo "status $?" &
    done
    wait
"""
FIRST_SIZE = 90_000


def check(report: dict[str, Any], stdout: str) -> None:
    """Each leak has its whole stack, and the function and the line that its size stands for."""
    found: Counter[int] = Counter()
    for process in report["processes"]:
        for site in process["sites"]:
            frames = [frame for frame in site["frames"] if frame["language"] == "python"]
            if not frames or not frames[0]["function"].startswith("made"):
                continue
            number = site["bytes"] / site["blocks"] - FIRST_SIZE
            names = [frame["function"] for frame in frames]
            if site["suppressed"] or site["resource"] != "heap":
                continue
            expected = [f"made{number:g}", "<module>", "leak", "<module>"]
            if names != expected or frames[0]["line"] != number + 1:
                raise Failure(f"a leak of made{number:g} has the stack {frames}")
            found[process["pid"]] += site["blocks"]
    leaked = sorted(int(count) for count in re.findall(r"leaked (\d+)", stdout))
    if sorted(found.values()) != leaked:
        raise Failure(f"the interpreters leaked {leaked} blocks, and the report has {dict(found)}")


def churn(seconds: int, work: Path) -> Case:
    fetched = Path(os.environ.get("TOOLS", work)).glob("runtimes/python-*/bin/python3")
    pythons = [Path(sys.executable), *sorted(fetched)]
    tool(work, "cc", "-O2", "-shared", "-fPIC", PROGRAMS / "frames.c", "-o", "libframes.so")
    return Case(
        ["sh", "-c", SCRIPT, work / "libframes.so", PROGRAMS / "frames.py", *pythons],
        Counter(python.name for python in pythons),
        environment={"CHURN_SECONDS": str(seconds)},
        alone_environment={"CHURN_SECONDS": "0"},
        limit=seconds + 300,
        prints=rf"\A(leaked \d+\n){{{len(pythons)}}}\Z",
        varies=r"(?<=leaked )\d+",
        check=check,
    )


RECIPES = [
    Recipe("Python frames, 3 seconds", ["cc"], partial(churn, 3)),
    Recipe("Python frames, 2 minutes", ["cc"], partial(churn, 120), is_short=False),
]
