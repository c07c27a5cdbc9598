"""How long a running host is held up by those who look into it."""

import re
import subprocess
import sys
import time
from pathlib import Path

from measuring import header, row
from workloads import c_program

SECONDS = 3


def ask(command: list[str], work: Path) -> str:
    result = subprocess.run(command, cwd=work, capture_output=True, text=True)
    if result.returncode != 0:
        sys.exit(f"{command} failed:\n{result.stderr}")
    return result.stderr


def watch(dripline: str, host: list[str], question: list[str], work: Path) -> list[str]:
    """The cells for a host of which the question, if any, is asked over and over."""
    pipe, answers = subprocess.PIPE, []
    with subprocess.Popen(host, cwd=work, stdin=pipe, stdout=pipe, stderr=pipe, text=True) as child:
        assert child.stdin and child.stdout
        pid = child.stdout.readline().strip()
        if host[0] == dripline:
            # It returns once the collector has caught up with the host's start.
            ask([dripline, "snapshot", pid], work)
        print(file=child.stdin, flush=True)
        end = time.monotonic() + SECONDS
        while time.monotonic() < end:
            if question:
                answers.append(ask([dripline, *question, pid], work))
            time.sleep(0.02)
        output, errors = child.communicate()
    if child.returncode != 0:
        sys.exit(f"{host} failed:\n{errors}")
    gap, waits = output.split()
    stops = re.findall(r"stood still for (<?([\d.]+) (ms|s))", "".join(answers))
    if "--scan" in question and len(stops) != len(answers):
        sys.exit(f"a dump does not say how long the process stood still:\n{''.join(answers)}")
    stops.sort(key=lambda stop: float(stop[1]) * (1000 if stop[2] == "s" else 1))
    longest = stops[-1][0] if stops else ""
    return [str(len(answers) or ""), f"{float(gap) * 1e3:.1f} ms", waits, longest]


def table(dripline: str, blocks: int, work: Path) -> None:
    """A gap may be the scheduler's doing, but a thread that is stopped also has to wait."""
    host = [c_program("gaps", work), str(blocks)]
    tracked = [dripline, "run", "--", *host]
    title = f"a host with {blocks:,} live blocks, for {SECONDS} s"
    header(title, "times asked", "its longest gap", "its waits", "longest stop, as reported")
    for name, command, question in (
        ("native", host, []),
        ("tracked", tracked, []),
        ("`dripline snapshot`", tracked, ["snapshot"]),
        ("`dripline dump`", tracked, ["dump", "-o", "dump.drip"]),
        ("`dripline dump --scan`", tracked, ["dump", "--scan", "-o", "dump.drip"]),
    ):
        row(name, *watch(dripline, command, question, work))
