"""Modules of CPython's own test suite."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from case import PROGRAMS, Case, Failure, Recipe
from process import tool


def interpreter(module: str, work: Path) -> Path:
    """The first python3 on PATH that has the module: itself, not a version manager's script."""
    probe = f"import sys, test.{module}; print(sys.executable)"
    for folder in os.get_exec_path():
        if python := shutil.which("python3", path=folder):
            with suppress(Failure):
                return Path(tool(work, python, "-IBS", "-c", probe).strip())
    raise Failure(f"missing: a python3 with test.{module} (Debian's libpython3.11-testsuite)")


def recipe(
    module: str, processes: int, allocator: str, is_short: bool = True, excuse: str | None = None
) -> Recipe:
    def prepare(work: Path) -> Case:
        python = interpreter(module, work)
        return Case(
            [python, "-B", PROGRAMS / "verdicts.py", f"test.{module}"],
            {python.name: processes},
            {"PYTHONMALLOC": allocator},
            limit=900,
            prints=r"(?m)^[1-9]\d+ passed$",
            excuse=excuse,
        )

    return Recipe(f"CPython {module}", [], prepare, is_short)


RECIPES = [
    recipe("test_mmap", processes=1, allocator="malloc"),
    recipe("test_threading", processes=10, allocator="malloc", is_short=False),
    recipe(
        "test_subprocess",
        processes=100,
        # With every object a block, the JSON of hundreds of interpreters takes gigabytes.
        allocator="pymalloc",
        is_short=False,
        # A test of timeouts kills a shell, and leaves its `sleep 3` behind.
        excuse=r"^sleep \(pid \d+\) outlived",
    ),
]
