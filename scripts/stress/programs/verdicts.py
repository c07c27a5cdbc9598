"""Runs a module of CPython's tests, and prints each test's verdict without times or order.

A test that fails on this machine fails with dripline too, so the status is 0 either way.
The tracebacks go to the file `tracebacks`.
"""

import importlib
import sys
import unittest
from pathlib import Path


class Verdicts(unittest.TestResult):
    def __init__(self) -> None:
        super().__init__()
        self.passed: list[str] = []

    def addSuccess(self, test: unittest.TestCase) -> None:
        self.passed.append(test.id())


def main() -> None:
    # The settings of a plain `python -m test`.
    vars(importlib.import_module("test.support")).update(verbose=0, use_resources=[])
    log = Path("tracebacks").resolve()
    result = Verdicts()
    unittest.defaultTestLoader.loadTestsFromName(sys.argv[1]).run(result)
    failed = result.failures + result.errors
    log.write_text("".join(f"{test.id()}\n{traceback}\n" for test, traceback in failed))
    lines = [f"{name} ok" for name in result.passed]
    lines += [f"{test.id()} skipped: {reason}" for test, reason in result.skipped]
    lines += [f"{test.id()} FAILED" for test, _ in failed]
    print(*sorted(lines), f"{len(result.passed)} passed", sep="\n")


if __name__ == "__main__":
    main()
