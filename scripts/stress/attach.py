"""Attaches to a host and leaves it over and over, and checks that the host is none the worse."""

import json
import os
import random
import re
import signal
import subprocess
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import process
import server
from case import Failure, Host

STAY_SECONDS = 0.1
SEED = 1
# How much a host may gain from the second quarter of its rounds to the last.
MOST_GROWTH = {
    "resident KiB": 2048,
    # Two of glibc's arenas.
    "address space KiB": 128 << 10,
    "mappings": 12,
    "descriptors": 4,
    "threads": 4,
}
# And for each attach, since a thread may still be in a hook (see docs/attach.md).
LEFT_BEHIND = {"resident KiB": 64, "address space KiB": 1024, "mappings": 6}


@dataclass(frozen=True)
class Timing:
    """The seconds until `dripline attach` says that it is attached, and from there to its end."""

    arriving: float
    rest: float


@dataclass(frozen=True)
class Visitor:
    dripline: Path
    pid: int
    folder: Path
    options: list[str]

    def start(self) -> process.Process:
        stay = ["--duration", f"{STAY_SECONDS * 1000:.0f}ms", "-o", "attach.drip"]
        (self.folder / "attach.drip").unlink(missing_ok=True)
        return subprocess.Popen(
            [self.dripline, "attach", str(self.pid), *stay, *self.options],
            cwd=self.folder,
            env=process.environment({}),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
        )

    def attach(self, is_early: bool = False, kill_after: float | None = None) -> Timing | None:
        """`None` if it was killed, so long after it had attached or, if early, had started."""
        with self.start() as child:
            assert child.stderr
            start = time.monotonic()
            watchdog = threading.Timer(server.PATIENCE, child.kill)
            watchdog.start()
            said = b"" if is_early else child.stderr.readline()
            arrived = time.monotonic()
            if kill_after is not None:
                time.sleep(kill_after)
                child.kill()
            said += child.stderr.read()
            status, end = child.wait(), time.monotonic()
            watchdog.cancel()
        if end - start >= server.PATIENCE:
            raise Failure(f"HANG: attach took {server.PATIENCE} s\n{process.text(said)}")
        if status == -signal.SIGKILL and kill_after is not None:
            return None
        if status != 0 or b"still pass through the library" in said:
            raise Failure(f"attach ended with status {status}\n{process.text(said)[-2000:]}")
        return Timing(arrived - start, end - arrived)

    def visit(self) -> Timing:
        """An attach that must work, and see the host allocate."""
        timing = self.attach()
        assert timing
        reading = ["report", "attach.drip", "--format", "json", "--samples", "1"]
        report = json.loads(process.tool(self.folder, self.dripline, *reading))
        if not report["complete"]:
            raise Failure("\n".join(["the report is incomplete:", *report["incomplete_reasons"]]))
        processes = report["processes"]
        if findings := [each["message"] for one in processes for each in one["findings"]]:
            raise Failure("\n".join(["a correct program has findings:", *findings]))
        own = [each for each in processes if each["pid"] == self.pid and each.get("attached")]
        if not any(each["totals"].get("heap", {}).get("allocations") for each in own):
            raise Failure(f"the capture has no allocations of process {self.pid}")
        return timing

    def kill(self, turn: int, usual: Timing, chance: random.Random) -> str:
        """Kills an attach on its way in, during its stay or on its way out, and says when."""
        is_early, least, most = (
            (True, 0.0, usual.arriving),
            (False, 0.0, STAY_SECONDS),
            # Leaving takes about as long as arriving, and the report takes the rest.
            (False, STAY_SECONDS, min(STAY_SECONDS + usual.arriving, usual.rest)),
        )[turn % 3]
        delay = chance.uniform(least, most)
        while self.attach(is_early, delay):
            # It was over too soon.
            delay *= 0.9
        return f"a kill {delay * 1e3:.1f} ms after it had {'started' if is_early else 'attached'}"


def holdings(pid: int) -> dict[str, int]:
    folder = Path(f"/proc/{pid}")
    sizes = dict(re.findall(r"(Vm\w+):\s*(\d+)", (folder / "status").read_text()))
    if not sizes:
        raise Failure("the host has ended")
    return {
        "resident KiB": int(sizes["VmRSS"]),
        "address space KiB": int(sizes["VmSize"]),
        "mappings": (folder / "maps").read_bytes().count(b"\n"),
        "descriptors": len(list((folder / "fd").iterdir())),
        "threads": len(list((folder / "task").iterdir())),
    }


def check_growth(history: list[dict[str, int]], attaches: int) -> None:
    """The first quarter warms up. The least of a quarter leaves out what comes and goes."""
    quarter = len(history) // 4
    if quarter < 2:
        return
    for name, most in MOST_GROWTH.items():
        values = [each[name] for each in history]
        before, after = min(values[quarter : 2 * quarter]), min(values[-quarter:])
        if after - before > most + LEFT_BEHIND.get(name, 0) * attaches / 2:
            raise Failure(f"the host's {name} grew from {before} to {after}; by round: {values}")


def rounds(visitor: Visitor, kills: bool, loops: int, goes_on: Callable[[], None]) -> None:
    chance, history = random.Random(SEED), []
    usual = visitor.visit() if kills else None
    for turn in range(loops):
        where = f"round {turn + 1}"
        try:
            if usual:
                where += f", with {visitor.kill(turn, usual, chance)}"
                goes_on()
            timing = visitor.visit()
            usual = timing if kills else None
            goes_on()
            history.append(holdings(visitor.pid))
        except Failure as failure:
            raise Failure(f"{where}: {failure}") from None
    check_growth(history, loops * (2 if kills else 1))


def repeatedly(host: Host, work: Path, dripline: Path, loops: int) -> None:
    """Raises `Failure` unless each attach works, and the host goes on and ends as it should."""

    def client(folder: Path, is_running: Callable[[], bool]) -> None:
        with host.load(folder, is_running) as progress:

            def goes_on() -> None:
                # The next step may be of work that was done already.
                goal = progress() + 2
                server.wait_until(lambda: progress() >= goal, is_running, "more of its work")

            goes_on()
            # What a killed attach leaves behind goes away with the case's folder.
            options = ["--folder", str(folder)] if host.kills_attach else []
            visitor = Visitor(dripline, int((folder / "pid").read_text()), folder, options)
            try:
                rounds(visitor, host.kills_attach, loops, goes_on)
            except Failure as failure:
                # A host that is stuck may not heed SIGTERM.
                if "HANG" in str(failure) and is_running():
                    os.kill(visitor.pid, signal.SIGKILL)
                raise

    outcome = process.run(host.command, work, {}, 300 + 10 * loops, client)
    # From release 21 on, a JVM warns of each agent that is loaded into it.
    said = re.sub(
        r"(?m)^WARNING: .*(agent|serviceability).*\n", "", outcome.stdout + outcome.stderr
    )
    if outcome.status != host.status or said:
        raise Failure(f"the host ended with status {outcome.status}\n{said[:2000]}")
