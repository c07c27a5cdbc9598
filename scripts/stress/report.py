"""Checks from a JSON report that dripline tracked what it should."""

import json
import re
from collections import Counter
from pathlib import Path

from case import Case, Failure


def check(case: Case, document: str, stdout: str, is_scanned: bool) -> None:
    report = json.loads(document)
    reasons: list[str] = report["incomplete_reasons"]
    unexpected = [each for each in reasons if not (case.excuse and re.search(case.excuse, each))]
    if unexpected or not (report["complete"] or reasons):
        raise Failure("\n".join(["the report is incomplete:", *unexpected]))

    processes = report["processes"]
    if findings := [each["message"] for process in processes for each in process["findings"]]:
        raise Failure("\n".join(["a correct program has findings:", *findings]))
    allocations = [each["totals"].get("heap", {}).get("allocations", 0) for each in processes]
    seen = Counter(
        process["command"][0]
        for process, count in zip(processes, allocations, strict=True)
        if count > 0 and process["command"]
    )
    for name, fewest in case.tracked.items():
        if sum(count for program, count in seen.items() if Path(program).name == name) < fewest:
            raise Failure(f"expected allocations in {fewest} of {name}, but saw {dict(seen)}")

    left: Counter[int] = Counter()
    lost: Counter[int] = Counter()
    for process in processes:
        for site in process["sites"]:
            left[site["samples"][0]["bytes"]] += site["blocks"]
            if site["kind"] in ("definite", "indirect"):
                lost[site["samples"][0]["bytes"]] += site["blocks"]
    for size, blocks in case.left.items():
        if left[size] != blocks:
            raise Failure(f"the report has {left[size]} blocks of {size} bytes left, not {blocks}")

    if case.lost is not None and is_scanned:
        if causes := [each["unscanned_reason"] for each in processes if not each["scanned"]]:
            raise Failure(f"a process was not scanned: {causes[0]}")
        if lost != case.lost:
            raise Failure(f"the lost blocks by size are {dict(lost)}, not {case.lost}")

    if case.prints_allocations and allocations[0] != (made := int(stdout.split()[-1])):
        raise Failure(f"the report has {allocations[0]} allocations, but the program made {made}")
    if case.check:
        case.check(report, stdout)
